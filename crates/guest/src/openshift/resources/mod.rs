//! Keeps the objects of an OpenShift guest as its plan has them.

mod apply;
mod password;
mod recovery;

use std::sync::Arc;
use std::time::Duration;

use hostplane_control_plane::Settings;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Cluster, Live, Reconciler, Subject, Watch, conditions};
use hostplane_profile_openshift::Environment;
use hostplane_profile_openshift::shared::{Config, guest_release, indexes};
use hostplane_runtime::flags::Variables;

use self::apply::Applier;
use self::password::Hasher;
use self::recovery::Recovery;
use super::plan::{self, Facts, Guest, ROUTER_SERVICE};
use crate::context::{Context, Permit};
use crate::controller::{GuestController, OwnCache, whole_guest};
use crate::names::MANAGED_SELECTOR;
use crate::views::ClusterSpec;
use crate::{configured, kinds};

/// Some objects are not watched, and a registry's answers run out.
const RECHECK: Duration = Duration::from_secs(60);
const RECHECK_WHEN_WAITING: Duration = Duration::from_secs(10);

pub struct Resources {
    context: Arc<Context>,
    applier: Applier,
    hasher: Hasher,
    recovery: Recovery,
}

impl GuestController for Resources {
    fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            applier: Applier::default(),
            hasher: Hasher::default(),
            recovery: Recovery::default(),
        }
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        let inputs = [
            kinds::CONTROL_PLANE,
            kinds::CONFIG_MAP,
            kinds::SECRET,
            kinds::SERVICE,
        ];
        whole_guest(inputs.contains(&changed.kind()))
    }

    fn own_cache(context: &Context) -> Option<OwnCache> {
        // Retries of an aggregated API that is down would hold up every later object.
        Some(OwnCache {
            cluster: context
                .guest
                .afresh_through(context.uncached_guest.client()),
            only_namespace: None,
        })
    }
}

impl Reconciler for Resources {
    const NAME: &'static str = "resources";

    fn watches(&self) -> Vec<Watch> {
        let ours = kinds::BUILT_IN
            .iter()
            .map(|kind| Watch::labelled(kind, MANAGED_SELECTOR));
        ours.chain(kinds::INSTALLED.iter().copied().map(Watch::optional))
            .chain([Watch::all(kinds::NAMESPACE)])
            .collect()
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, inside: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.context.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let parts = self.converge(inside, &control_plane).await;
        let parts = parts.unwrap_or_else(|error| vec![configured::error(&error)]);
        let due = if parts.is_empty() {
            RECHECK
        } else {
            RECHECK_WHEN_WAITING
        };
        self.context.status.report_survey(Self::NAME, parts)?;
        Ok(Some(due))
    }
}

impl Resources {
    /// Returns its parts of the condition `GuestConfigured`.
    async fn converge(
        &self,
        inside: &Cluster,
        control_plane: &Live,
    ) -> anyhow::Result<Vec<Finding>> {
        let (context, facts) = (&self.context, self.facts(inside, control_plane).await?);
        let (environment, home) = (Environment::read(&Variables::Own)?, context.home());
        let settings = Settings::new(String::new());
        let mut config = Config::unchecked(control_plane, &settings, &environment, &home)?;
        let status = control_plane
            .view::<hostplane_api::views::ControlPlane>()
            .status;
        config.addresses.api_server = status.control_plane_endpoint.unwrap_or_default();

        // The registry is waited for only briefly. What needs no image is planned without it.
        let registry = &context.openshift.registry;
        let release = guest_release(registry, &config).await;
        let catalogs = match plan::runs_own_catalogs(&config, inside) {
            true => indexes::ask(registry, &config, &facts.release_version).await,
            false => Vec::new(),
        };
        let plan = plan::plan(&Guest {
            config: &config,
            control_plane,
            facts: &facts,
            inside,
            release,
            catalogs,
        });

        let mut parts = plan.obstacles();
        for (name, finding) in plan.conditions {
            context.status.set_condition(name, finding);
        }
        for object in &plan.objects {
            parts.extend(self.applier.apply(context, inside, object).await);
        }
        let recovered = self.recovery.advance(context, inside, control_plane).await;
        parts.extend(recovered.as_ref().err().map(configured::error));
        Ok(parts)
    }

    async fn facts(&self, inside: &Cluster, control_plane: &Live) -> anyhow::Result<Facts> {
        let settings = &self.context.openshift;
        let router_service = match ClusterSpec::of(control_plane).passes_through() {
            true => {
                let (namespace, name) = ROUTER_SERVICE;
                inside
                    .afresh()
                    .namespace(namespace)
                    .fetch(&kinds::SERVICE.named(name))
                    .await?
            }
            false => None,
        };
        Ok(Facts {
            root_ca: settings.root_ca.clone(),
            cluster_signer_ca: settings.cluster_signer_ca.clone(),
            tunnel: settings.konnectivity.clone(),
            oauth: settings.oauth.clone(),
            release_version: settings.release_version.clone(),
            kubernetes_version: settings.kubernetes_version.clone(),
            kubeadmin_hash: self.hasher.hash(self.context.home(), inside).await?,
            router_service: router_service.map(Live::into_view),
            new_client_secret: random_secret()?,
            new_registry_secret: random_secret()?,
            now: conditions::now(),
        })
    }
}

fn random_secret() -> anyhow::Result<String> {
    let bytes = hostplane_pki::random_bytes::<32>()?;
    Ok(bytes.map(|byte| format!("{byte:02x}")).concat())
}
