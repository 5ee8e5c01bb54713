//! Deleting the objects for which the guest's controllers hold something in the cloud.

use std::collections::BTreeMap;

use anyhow::Context as _;
use hostplane_api::control_plane::PlatformKind;
use hostplane_api::views::{Service, ServiceType};
use hostplane_engine::{Desired, Kind, Live, Namespace, Patch, RequestError};

use super::views::{Pod, PodVolume, RegistryStatus, Volume};
use crate::context::Context;
use crate::kinds;
use crate::names::MANAGED;
use crate::openshift::api::admission::{ClientConfig, Rule, ServiceReference, Webhook, Webhooks};
use crate::openshift::api::{ManagementState, OperatorSpec, set_fields};
use crate::openshift::messages::full_name;
use crate::views::{ClusterSpec, WithStatus};

const BLOCKER: &str = "hosted-cluster-resource-cleanup";
/// As a label or an annotation. The ingress operator removes such a Service after its DNS records.
const OF_INGRESS: &str = "ingresscontroller.operator.openshift.io/owning-ingresscontroller";
/// On Azure it forbids removing the registry.
const REGISTRY_POLICY: &str = "deny-removed-managementstate";

/// The names of what is still there, by group.
pub type Left = BTreeMap<&'static str, Vec<String>>;
type Remaining = anyhow::Result<Vec<Live>>;

pub struct Steps<'a> {
    pub context: &'a Context,
    pub spec: ClusterSpec,
}

impl Steps<'_> {
    /// A step that fails keeps none of the others from its work.
    pub async fn run(&self) -> anyhow::Result<Left> {
        self.block_creation()
            .await
            .context("cannot block new objects")?;
        let groups = [
            ("image-registry", self.registry().await),
            ("ingress-controllers", self.ingress().await),
            ("loadbalancers", self.load_balancers().await),
            ("persistent-volumes", self.volumes().await),
            (
                "volume-snapshots",
                self.delete_all(kinds::VOLUME_SNAPSHOT).await,
            ),
        ];
        let mut left = Left::new();
        for (group, remaining) in groups {
            left.insert(
                group,
                remaining.context(group)?.iter().map(full_name).collect(),
            );
        }
        left.retain(|_, names| !names.is_empty());
        Ok(left)
    }

    /// A webhook that nobody answers.
    async fn block_creation(&self) -> anyhow::Result<()> {
        let core = [kinds::POD, kinds::CLAIM, kinds::VOLUME, kinds::SERVICE];
        let service = ServiceReference {
            namespace: "default",
            name: "xxx-invalid-service-xxx",
            port: None,
        };
        let webhook = Webhook {
            name: "block-resources.hypershift.openshift.io",
            admission_review_versions: &["v1"],
            client_config: ClientConfig {
                service: Some(service),
                ..Default::default()
            },
            failure_policy: "Fail",
            side_effects: "None",
            rules: vec![
                Rule::creation_of(&core),
                Rule::creation_of(&[kinds::INGRESS_CONTROLLER]),
            ],
            ..Default::default()
        };
        let fields = Patch::of(&set_fields(&Webhooks {
            webhooks: [webhook],
        }))
        .label(MANAGED, "true");
        let desired = Desired::new(kinds::VALIDATING_WEBHOOKS.named(BLOCKER)).always(fields);
        let root = self.context.guest.root();
        let live = root.fetch(&desired.id).await?;
        root.ensure_from(live, &desired).await.map(drop)
    }

    async fn registry(&self) -> Remaining {
        if !self.spec.has("ImageRegistry") {
            return Ok(Vec::new());
        }
        let root = self.context.guest.root();
        if self.context.openshift.platform == PlatformKind::Azure {
            delete_named(
                root,
                kinds::POLICY_BINDING,
                &format!("{REGISTRY_POLICY}-binding"),
            )
            .await?;
            delete_named(root, kinds::POLICY, REGISTRY_POLICY).await?;
        }
        let config = root.fetch(&kinds::REGISTRY_CONFIG.named("cluster")).await?;
        // Storage that the registry's operator did not make stays.
        let is_managed = |config: &Live| {
            config
                .view::<WithStatus<RegistryStatus>>()
                .status
                .storage
                .management_state
                == "Managed"
        };
        let Some(mut config) = config.filter(is_managed) else {
            return Ok(Vec::new());
        };
        let removed = OperatorSpec::in_state(ManagementState::Removed);
        root.update(&mut config, &Patch::new().spec(&set_fields(&removed)))
            .await?;
        Ok(vec![config])
    }

    async fn ingress(&self) -> Remaining {
        if !self.spec.has("Ingress") {
            return Ok(Vec::new());
        }
        let controllers = self.delete_all(kinds::INGRESS_CONTROLLER).await?;
        if !controllers.is_empty() {
            // Their finalizers stay until the routers are gone.
            self.end_pods("metadata.namespace=openshift-ingress", |_| true)
                .await?;
        }
        // In the management cluster these go with the namespace.
        if let Some(infra) = &self.context.openshift.kubevirt_infra
            && self.spec.passes_through()
        {
            for (kind, what) in [(kinds::ROUTE, "route"), (kinds::SERVICE, "service")] {
                let place = infra.namespace(&self.context.openshift.kubevirt_namespace);
                delete_named(place, kind, &self.spec.passthrough(what)).await?;
            }
        }
        Ok(controllers)
    }

    async fn load_balancers(&self) -> Remaining {
        let services = self
            .list(kinds::SERVICE, "", |service| {
                service.view::<Service>().spec.exposure == ServiceType::LoadBalancer
            })
            .await?;
        let is_free = |service: &&Live| {
            service
                .label(OF_INGRESS)
                .or(service.annotation(OF_INGRESS))
                .is_none()
        };
        self.delete(services.iter().filter(is_free).collect())
            .await?;
        Ok(services)
    }

    /// Nothing ever deletes a volume that is to be retained, so that is waited for only while it is in use.
    async fn volumes(&self) -> Remaining {
        let will_change = |volume: &Live| {
            let Volume { spec, status } = volume.view();
            spec.persistent_volume_reclaim_policy != "Retain" || status.phase == "Bound"
        };
        let volumes = self.list(kinds::VOLUME, "", will_change).await?;
        if !volumes.is_empty() {
            self.delete_all(kinds::CLAIM).await?;
            self.end_pods("", |pod| {
                let is_claim = |volume: &PodVolume| {
                    volume
                        .persistent_volume_claim
                        .or(volume.ephemeral)
                        .is_some()
                };
                pod.view::<Pod>().spec.volumes.iter().any(is_claim)
            })
            .await?;
        }
        Ok(volumes)
    }

    async fn list(
        &self,
        kind: &'static Kind,
        selector: &str,
        keep: fn(&Live) -> bool,
    ) -> Remaining {
        let listed = self
            .context
            .uncached_guest
            .root()
            .fetch_where(kind, selector, &keep)
            .await;
        listed.with_context(|| format!("cannot list {}", kind.plural))
    }

    async fn delete_all(&self, kind: &'static Kind) -> Remaining {
        let objects = self.list(kind, "", |_| true).await?;
        self.delete(objects.iter().collect()).await?;
        Ok(objects)
    }

    async fn delete(&self, objects: Vec<&Live>) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for object in objects {
            let namespace = self.context.guest.namespace(object.namespace());
            outcome = outcome.and(namespace.delete(object).await);
            if outcome.as_ref().is_err_and(is_outage) {
                break;
            }
        }
        outcome
    }

    async fn end_pods(&self, selector: &str, which: fn(&Live) -> bool) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for pod in self.list(kinds::POD, selector, which).await? {
            if pod.view::<Pod>().metadata.deletion_grace_period_seconds != Some(0)
                && !outcome.as_ref().is_err_and(is_outage)
            {
                let namespace = self.context.uncached_guest.namespace(pod.namespace());
                let deleted = namespace.delete_at_once(&pod).await;
                outcome = outcome
                    .and(deleted.with_context(|| format!("cannot delete pod {}", full_name(&pod))));
            }
        }
        outcome
    }
}

async fn delete_named(place: Namespace<'_>, kind: &'static Kind, name: &str) -> anyhow::Result<()> {
    match place.fetch::<()>(&kind.named(name)).await? {
        Some(live) => place.delete(&live).await,
        None => Ok(()),
    }
}

/// Whether the API server has given no answer at all.
pub fn is_outage(error: &anyhow::Error) -> bool {
    use RequestError::{Refused, Timeout, Transport};
    matches!(
        error.downcast_ref(),
        Some(
            Timeout
                | Transport(_)
                | Refused {
                    code: 503 | 504,
                    ..
                }
        )
    )
}
