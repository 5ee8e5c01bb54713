//! `hostplane install`.

mod manifests;
mod neighbours;
pub mod uninstall;

use anyhow::{Context, ensure};
use hostplane_engine::{Blocked, Live, Patch, Rollout, kinds};
use hostplane_release::Reference;
use hostplane_runtime::yaml;
use serde::Deserialize;

use self::manifests::{Installation, OPERATOR, USUAL_NAMESPACE};
use self::neighbours::{Neighbour, SCOPE_FLAG};
use crate::management::Management;
use crate::options::{Access, dns_label};
use crate::output::{self, tell};
use crate::progress::WaitOptions;

/// On the namespace, from `uninstall` until the next `install`: the operator's arguments.
const LAST_ARGUMENTS: &str = "hostplane.dev/operator-arguments";

/// Install the operator on a management cluster, or upgrade it
#[derive(clap::Args)]
pub struct Flags {
    /// Hostplane's image, in a registry that the cluster can reach
    #[arg(long)]
    image: Reference,
    /// Take only HostedClusters whose annotation hypershift.openshift.io/scope has this value. It is
    /// required beside HyperShift's operator [default: that of the installed operator]
    #[arg(long, value_parser = dns_label)]
    scope: Option<String>,
    /// The operator's namespace
    #[arg(long, short, default_value = USUAL_NAMESPACE, value_parser = dns_label)]
    namespace: String,
    /// Leave out the CRDs of HyperShift's group. HyperShift's own are never replaced, but a dry run cannot see them
    #[arg(long)]
    no_crds: bool,
    /// Print the YAML, and ask no cluster
    #[arg(long)]
    dry_run: bool,
    /// Further flags of `hostplane operator` [default: those of the installed operator]
    #[arg(last = true, value_name = "FLAG")]
    pub operator_flags: Vec<String>,
    /// Drop the further flags of the installed operator
    #[arg(long)]
    reset_flags: bool,
    #[command(flatten)]
    waiting: WaitOptions,
    #[command(flatten)]
    access: Access,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    ensure!(
        neighbours::without_scope(&flags.operator_flags).0.is_none(),
        "{SCOPE_FLAG} goes before `--`"
    );
    if flags.dry_run {
        let objects = flags
            .installation(flags.scope.as_deref().unwrap_or_default(), &[])
            .objects()?;
        return output::print(&yaml::to_stream(&Vec::from_iter(
            objects.into_iter().map(|manifest| manifest.body),
        ))?);
    }
    crate::execute(install(&flags))
}

impl Flags {
    fn installation(&self, scope: &str, installed_flags: &[String]) -> Installation {
        let further = if self.operator_flags.is_empty() && !self.reset_flags {
            installed_flags
        } else {
            &self.operator_flags
        };
        let scope = (!scope.is_empty()).then(|| format!("{SCOPE_FLAG}={scope}"));
        Installation {
            namespace: self.namespace.clone(),
            image: self.image.to_string(),
            arguments: scope.into_iter().chain(further.iter().cloned()).collect(),
            has_crds: !self.no_crds,
        }
    }
}

async fn install(flags: &Flags) -> anyhow::Result<()> {
    let namespace = &flags.namespace;
    let management = Management::connect(flags.access.selection()?, namespace.clone()).await?;
    let deployments = management.list_named(kinds::DEPLOYMENT, OPERATOR).await?;
    let neighbours: Vec<_> = deployments.iter().filter_map(Neighbour::of).collect();
    let installed = neighbours
        .iter()
        .find(|one| one.namespace == *namespace)
        .and_then(Neighbour::settings);
    let home = kinds::NAMESPACE.named(namespace);
    let noted = management.find("", &home).await?.unwrap_or_default();
    let last: Vec<String> = serde_json::from_str(noted.annotation(LAST_ARGUMENTS).unwrap_or("[]"))
        .with_context(|| format!("cannot read the annotation {LAST_ARGUMENTS} of {home}"))?;
    let (last_scope, last_flags) = neighbours::without_scope(&last);
    let (installed_scope, installed_flags) =
        installed.unwrap_or((last_scope.as_deref().unwrap_or_default(), &last_flags));
    let scope = flags.scope.as_deref().unwrap_or(installed_scope);
    let advice: Vec<_> = neighbours
        .iter()
        .map(|one| one.admit(namespace, scope))
        .collect::<Result<_, _>>()?;
    ensure!(
        installed.is_some()
            || deployments
                .iter()
                .all(|deployment| deployment.namespace() != namespace),
        "namespace {namespace} has a Deployment {OPERATOR} that is not ours; choose another with --namespace"
    );
    if installed.is_some() && scope != installed_scope {
        let abandoned = management.list("", kinds::HOSTED_CLUSTER).await?;
        let is_its = |hosted: &&Live| crate::state::scope(hosted) == installed_scope;
        if let Some(hosted) = abandoned.iter().find(is_its) {
            anyhow::bail!(
                "with another scope, the installed operator would abandon HostedCluster {}/{}; for a second operator, pass --namespace",
                hosted.namespace(),
                hosted.name()
            );
        }
    }

    let installation = flags.installation(scope, installed_flags);
    let binding = kinds::CLUSTER_ROLE_BINDING.named(installation.role());
    let bound = management
        .find(namespace, &binding)
        .await?
        .unwrap_or_default();
    for subject in bound.view::<Binding>().subjects {
        ensure!(
            subject.namespace == *namespace,
            "{binding} is in use by {:?} of namespace {:?}; choose another --namespace",
            subject.name,
            subject.namespace
        );
    }
    for manifest in installation.objects()? {
        let id = &manifest.id;
        if management
            .find(namespace, id)
            .await?
            .is_some_and(|live| is_left_alone(&live))
        {
            tell(&format!("Kept {id}"));
        } else {
            management.apply(&manifest).await?;
            tell(&format!("Applied {id}"));
        }
    }
    if noted.annotation(LAST_ARGUMENTS).is_some() {
        let done = Patch::new().annotation(LAST_ARGUMENTS, None);
        management.change("", &home, done).await?;
    }
    advice.iter().flatten().for_each(|advice| tell(advice));
    if !flags.waiting.no_wait {
        flags
            .waiting
            .wait_for("the operator", async || rollout(&management).await)
            .await?;
        tell("The operator runs. To make a cluster: hostplane create cluster NAME");
    }
    Ok(())
}

/// HyperShift's CRDs, which unlike ours drop unknown fields of a status; and what an administrator may have set otherwise.
fn is_left_alone(live: &Live) -> bool {
    let keeps_unknown = "/spec/versions/0/schema/openAPIV3Schema/properties/status/x-kubernetes-preserve-unknown-fields";
    match live.kind() {
        kinds::DEFINITION => live
            .json()
            .pointer(keeps_unknown)
            .is_none_or(|keeps| keeps != true),
        kind => [kinds::PRIORITY_CLASS, kinds::NAMESPACE].contains(&kind),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Binding {
    subjects: Vec<Grantee>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Grantee {
    name: String,
    namespace: String,
}

async fn rollout(management: &Management) -> Result<(), Blocked> {
    let id = kinds::DEPLOYMENT.named(OPERATOR);
    let deployment = management.get(&id).await.context("the operator has gone")?;
    if Rollout::of(&deployment).is_complete() {
        return Ok(());
    }
    let pods = management.list(&management.namespace, kinds::POD).await?;
    let pods: Vec<_> = pods.into_iter().map(Live::with_view).collect();
    let why = Rollout::explain_among(management.home(), &deployment.with_view(), &pods).await;
    Err(Blocked::waiting(why))
}
