//! `hostplane uninstall`.

use anyhow::ensure;
use hostplane_api::upkeep::CONFIRM_DELETION;
use hostplane_api::views::Workload;
use hostplane_engine::{Kind, Live, Manifest, Patch, kinds};

use super::manifests::{Installation, OPERATOR, USUAL_NAMESPACE};
use super::neighbours::Neighbour;
use super::{LAST_ARGUMENTS, helm, is_left_alone};
use crate::management::Management;
use crate::options::{Access, dns_label};
use crate::output::tell;

/// Each installation has its own. The rest is shared, and clusters rely on it.
const OWN: [&Kind; 5] = [
    kinds::DISRUPTION_BUDGET,
    kinds::DEPLOYMENT,
    kinds::CLUSTER_ROLE_BINDING,
    kinds::CLUSTER_ROLE,
    kinds::SERVICE_ACCOUNT,
];

/// Remove the operator, and leave every cluster running
#[derive(clap::Args)]
pub struct Flags {
    /// The operator's namespace, which stays
    #[arg(long, short, default_value = USUAL_NAMESPACE, value_parser = dns_label)]
    namespace: String,
    #[command(flatten)]
    access: Access,
}

pub fn run(Flags { namespace, access }: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let management = Management::connect(access.selection()?, namespace.clone()).await?;
        let deployments = management.list_named(kinds::DEPLOYMENT, OPERATOR).await?;
        let (here, elsewhere): (Vec<_>, Vec<_>) = deployments
            .iter()
            .partition(|one| one.namespace() == namespace);
        let is_ours = |deployment: &&Live| {
            Neighbour::of(deployment).is_some_and(|one| one.arguments().is_some())
        };
        ensure!(
            here.iter().all(is_ours),
            "the Deployment {OPERATOR} of namespace {namespace} is not ours"
        );
        here.iter().copied().try_for_each(helm::check_not_managed)?;
        if let Some(other) = elsewhere
            .iter()
            .copied()
            .find(is_ours)
            .filter(|_| here.is_empty())
        {
            anyhow::bail!(
                "namespace {namespace} has no operator; there is one in namespace {}",
                other.namespace()
            );
        }
        // An absent kind has no objects.
        let everywhere = management.place("");
        for restore in everywhere.fetch_all::<()>(kinds::RESTORE).await? {
            let status: hostplane_api::restore::Status =
                hostplane_api::parse(restore.json(), "status")?;
            let has_begun = status.since.is_some() && !status.phase.has_ended();
            ensure!(
                here.is_empty() || !has_begun,
                "a restore is under way in namespace {}, and needs the operator",
                restore.namespace()
            );
        }
        let mut clusters = 0;
        for kind in [
            kinds::HOSTED_CLUSTER,
            kinds::CONTROL_PLANE,
            kinds::NODE_POOL,
        ] {
            clusters += everywhere.fetch_all::<()>(kind).await?.len();
        }
        let is_last = clusters == 0
            && elsewhere
                .iter()
                .all(|deployment| Neighbour::of(deployment).is_none());

        if let Some(deployment) = here.first() {
            let mut containers = deployment
                .view::<Workload>()
                .spec
                .template
                .spec
                .containers
                .into_iter();
            let arguments = serde_json::to_string(&containers.next().unwrap_or_default().args)?;
            let note = Patch::new().annotation(LAST_ARGUMENTS, arguments.as_str());
            management
                .change("", &kinds::NAMESPACE.named(&namespace), note)
                .await?;
        }

        let installation = Installation::whole(&namespace);
        for Manifest { id, .. } in installation.objects()?.into_iter().rev() {
            let kind = id.kind;
            let is_own =
                OWN.contains(&kind) && (kind.is_namespaced || id.name == installation.role());

            let live = management
                .find(&namespace, &id)
                .await?
                .filter(|live| is_own || is_last && !is_left_alone(live));
            let Some(live) = live else { continue };
            if kind == kinds::DEFINITION {
                // The API server may not have noticed yet that the policy is gone.
                management
                    .change(
                        "",
                        &id,
                        Patch::new().annotation(CONFIRM_DELETION, id.name.as_str()),
                    )
                    .await?;
            }
            management.delete(&live).await?;
            tell(&format!("Deleted {id}"));
        }
        tell(match is_last {
            true => "Hostplane is removed, but for its namespace and the PriorityClasses.",
            false => {
                "The CRDs and the admission policies stay, and every cluster runs on. Until `hostplane install`, nobody renews their certificates."
            }
        });
        Ok(())
    })
}
