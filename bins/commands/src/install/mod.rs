//! `hostplane install`.

mod arguments;
pub mod helm;
mod manifests;
mod neighbours;
pub mod uninstall;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use hostplane_api::views::Scale;
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Blocked, Live, Manifest, Patch, Rollout, kinds};
use hostplane_release::Reference;
use hostplane_runtime::yaml;
use serde::Deserialize;

use self::arguments::{Arguments, PULL_SECRET_FLAG, SCOPE_FLAG};
use self::manifests::{Installation, OPERATOR, USUAL_NAMESPACE};
use self::neighbours::Neighbour;
use crate::create::pull_secret;
use crate::management::Management;
use crate::options::{Access, dns_label};
use crate::output::{self, tell};
use crate::progress::WaitOptions;

/// On the namespace, from `uninstall` until the next `install`: the operator's arguments.
const LAST_ARGUMENTS: &str = "hostplane.dev/operator-arguments";
/// The Secret that `--pull-secret` makes.
const PULL_SECRET: &str = "pull-secret";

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
    /// A Docker config.json with the credentials for that image, for the operator and the control planes' pods
    #[arg(long, value_name = "FILE")]
    pull_secret: Option<PathBuf>,
    /// The same as a Secret of yours in the operator's namespace; "" for none [default: that of the installed operator]
    #[arg(long, value_name = "NAME", value_parser = secret_name, conflicts_with = "pull_secret")]
    pull_secret_name: Option<String>,
    /// How many pods to run; one leads, and the others stand by [default: as many as are installed, or 1]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..=9))]
    replicas: Option<u64>,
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

fn secret_name(text: &str) -> anyhow::Result<String> {
    ensure!(
        text.is_empty() || is_dns_name(text),
        "expected the name of a Secret"
    );
    Ok(text.into())
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    ensure!(
        Arguments::parse(&flags.operator_flags).further == flags.operator_flags,
        "{SCOPE_FLAG} or {PULL_SECRET_FLAG} goes before `--`"
    );
    let path = flags.pull_secret.as_deref();
    let secret = path.map(|path| pull_secret(&flags.namespace, PULL_SECRET, path));
    let secret = secret.transpose()?;
    if flags.dry_run {
        let installation = flags.installation(&Arguments::default(), 0);
        let objects = with_secret(&installation, secret)?;
        return output::print(&yaml::to_stream(&Vec::from_iter(
            objects.into_iter().map(|manifest| manifest.body),
        ))?);
    }
    crate::execute(install(&flags, secret))
}

/// The Secret comes between its namespace and the pods that need it.
fn with_secret(
    installation: &Installation,
    secret: Option<Manifest>,
) -> anyhow::Result<Vec<Manifest>> {
    let mut objects = installation.objects()?;
    let place = objects
        .iter()
        .take_while(|one| one.id.kind != kinds::DEPLOYMENT)
        .count();
    objects.splice(place..place, secret);
    Ok(objects)
}

impl Flags {
    /// What the flags leave open stays as it is `installed`.
    fn installation(&self, installed: &Arguments, replicas: u64) -> Installation {
        let installed = installed.clone();
        let keeps_flags = self.operator_flags.is_empty() && !self.reset_flags;
        let made = self.pull_secret.as_ref().map(|_| PULL_SECRET.into());
        Installation {
            namespace: self.namespace.clone(),
            image: self.image.to_string(),
            arguments: Arguments {
                scope: self.scope.clone().unwrap_or(installed.scope),
                pull_secret: (made.or(self.pull_secret_name.clone()))
                    .unwrap_or(installed.pull_secret),
                further: match keeps_flags {
                    true => installed.further,
                    false => self.operator_flags.clone(),
                },
            },
            replicas: self.replicas.unwrap_or(replicas.max(1)),
            has_crds: !self.no_crds,
        }
    }
}

async fn install(flags: &Flags, secret: Option<Manifest>) -> anyhow::Result<()> {
    let namespace = &flags.namespace;
    let management = Management::connect(flags.access.selection()?, namespace.clone()).await?;
    let deployments = management.list_named(kinds::DEPLOYMENT, OPERATOR).await?;
    let neighbours: Vec<_> = deployments.iter().filter_map(Neighbour::of).collect();
    let installed = neighbours
        .iter()
        .find(|one| one.namespace == *namespace)
        .and_then(Neighbour::arguments);
    let here = deployments.iter().find(|one| one.namespace() == namespace);
    let home = kinds::NAMESPACE.named(namespace);
    let noted = management.find("", &home).await?.unwrap_or_default();
    let last: Vec<String> = serde_json::from_str(noted.annotation(LAST_ARGUMENTS).unwrap_or("[]"))
        .with_context(|| format!("cannot read the annotation {LAST_ARGUMENTS} of {home}"))?;
    let last = Arguments::parse(&last);
    let former = installed.unwrap_or(&last);
    let replicas = here.map_or(0, |one| one.view::<Scale>().spec.replicas);
    let installation = flags.installation(former, replicas);
    let (scope, installed_scope) = (&installation.arguments.scope, &former.scope);
    let advice: Vec<_> = neighbours
        .iter()
        .map(|one| one.admit(namespace, scope))
        .collect::<Result<_, _>>()?;
    ensure!(
        installed.is_some() || here.is_none(),
        "namespace {namespace} has a Deployment {OPERATOR} that is not ours; choose another with --namespace"
    );
    here.map_or(Ok(()), helm::check_not_managed)?;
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
    // What a Helm release shares with this installation is that release's to upgrade.
    let releases: Vec<_> = deployments.iter().filter_map(helm::release_of).collect();
    let is_helms = |live: &Live| helm::release_of(live).is_some_and(|one| releases.contains(&one));
    for manifest in with_secret(&installation, secret)? {
        let id = &manifest.id;
        if management
            .find(namespace, id)
            .await?
            .is_some_and(|live| is_left_alone(&live) || is_helms(&live))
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
        let scope = match installation.arguments.scope.as_str() {
            "" => String::new(),
            scope => format!(" --scope {scope}"),
        };
        tell(&format!(
            "The operator runs. To make a cluster: hostplane create cluster NAME{scope}"
        ));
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
