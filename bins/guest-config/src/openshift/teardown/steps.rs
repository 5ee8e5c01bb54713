//! Deleting the objects for which the guest's controllers hold something in the cloud.

use std::collections::BTreeMap;

use anyhow::Context as _;
use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, Namespace, patch};
use serde_json::{Value, json};

use crate::context::{Context, MANAGED};
use crate::openshift::machine_endpoints::passthrough;
use crate::openshift::requests::{self, full_name};
use crate::openshift::{has_capability, kinds};

const BLOCKER: &str = "hosted-cluster-resource-cleanup";
/// As a label or an annotation. The ingress operator removes such a Service after its DNS records.
const OF_INGRESS: &str = "ingresscontroller.operator.openshift.io/owning-ingresscontroller";
/// On Azure it forbids removing the registry.
const REGISTRY_POLICY: &str = "deny-removed-managementstate";

/// The names of what is still there, by group.
pub type Left = BTreeMap<&'static str, Vec<String>>;
type Remaining = anyhow::Result<Vec<Value>>;

pub struct Steps<'a> {
    pub context: &'a Context,
    pub control_plane: &'a Value,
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
        let rule = |group, resources: &[&str]| json!({ "operations": ["CREATE"], "apiGroups": [group], "apiVersions": ["v1"], "resources": resources });
        let core =
            [kinds::POD, kinds::CLAIM, kinds::VOLUME, kinds::SERVICE].map(|kind| kind.plural);
        let webhook = json!({
            "name": "block-resources.hypershift.openshift.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": { "service": { "namespace": "default", "name": "xxx-invalid-service-xxx" } },
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "rules": [rule("", &core), rule(kinds::INGRESS_CONTROLLER.group, &[kinds::INGRESS_CONTROLLER.plural])],
        });
        let wanted =
            json!({ "metadata": { "labels": { MANAGED: "true" } }, "webhooks": [webhook] });
        let (root, kind) = (self.context.guest.root(), kinds::VALIDATING_WEBHOOKS);
        let live = root.fetch(&kind.named(BLOCKER)).await?;
        patch::ensure(root, kind, BLOCKER, live.as_ref(), &wanted)
            .await
            .map(drop)
    }

    async fn registry(&self) -> Remaining {
        if !has_capability(self.control_plane, "ImageRegistry") {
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
        let Some(config) =
            config.filter(|config| config["status"]["storage"]["managementState"] == "Managed")
        else {
            return Ok(Vec::new());
        };
        let removed = json!({ "spec": { "managementState": "Removed" } });
        Ok(vec![
            patch::converge(root, kinds::REGISTRY_CONFIG, &config, &removed).await?,
        ])
    }

    async fn ingress(&self) -> Remaining {
        if !has_capability(self.control_plane, "Ingress") {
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
            && self.control_plane["spec"]["platform"]["kubevirt"]["baseDomainPassthrough"] == true
        {
            for (kind, what) in [(kinds::ROUTE, "route"), (kinds::SERVICE, "service")] {
                let place = infra.namespace(&self.context.openshift.kubevirt_namespace);
                delete_named(place, kind, &passthrough(self.control_plane, what)).await?;
            }
        }
        Ok(controllers)
    }

    async fn load_balancers(&self) -> Remaining {
        let services = self
            .list(kinds::SERVICE, "", |service| {
                service["spec"]["type"] == "LoadBalancer"
            })
            .await?;
        let is_free = |service: &&Value| {
            service
                .label(OF_INGRESS)
                .or(service.annotation(OF_INGRESS))
                .is_none()
        };
        self.delete(kinds::SERVICE, services.iter().filter(is_free).collect())
            .await?;
        Ok(services)
    }

    /// Nothing ever deletes a volume that is to be retained, so that is waited for only while it is in use.
    async fn volumes(&self) -> Remaining {
        let will_change = |volume: &Value| {
            volume["spec"]["persistentVolumeReclaimPolicy"] != "Retain"
                || volume["status"]["phase"] == "Bound"
        };
        let volumes = self.list(kinds::VOLUME, "", will_change).await?;
        if !volumes.is_empty() {
            self.delete_all(kinds::CLAIM).await?;
            self.end_pods("", |pod| {
                let is_claim = |volume: &Value| {
                    volume
                        .get("persistentVolumeClaim")
                        .or(volume.get("ephemeral"))
                        .is_some()
                };
                pod["spec"]["volumes"].items().iter().any(is_claim)
            })
            .await?;
        }
        Ok(volumes)
    }

    async fn list(&self, kind: &Kind, selector: &str, keep: fn(&Value) -> bool) -> Remaining {
        let listed = requests::list(&self.context.guest_client, kind, selector, &keep).await;
        listed.with_context(|| format!("cannot list {}", kind.plural))
    }

    async fn delete_all(&self, kind: &'static Kind) -> Remaining {
        let objects = self.list(kind, "", |_| true).await?;
        self.delete(kind, objects.iter().collect()).await?;
        Ok(objects)
    }

    async fn delete(&self, kind: &'static Kind, objects: Vec<&Value>) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for object in objects {
            outcome = outcome.and(
                patch::delete(
                    self.context.guest.namespace(object.namespace()),
                    kind,
                    object,
                )
                .await,
            );
            if outcome.as_ref().is_err_and(super::is_outage) {
                break;
            }
        }
        outcome
    }

    async fn end_pods(&self, selector: &str, which: fn(&Value) -> bool) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for pod in self.list(kinds::POD, selector, which).await? {
            if pod["metadata"]["deletionGracePeriodSeconds"] != 0
                && !outcome.as_ref().is_err_and(super::is_outage)
            {
                let deleted = requests::delete_at_once(&self.context.guest_client, &pod).await;
                outcome = outcome
                    .and(deleted.with_context(|| format!("cannot delete pod {}", full_name(&pod))));
            }
        }
        outcome
    }
}

async fn delete_named(place: Namespace<'_>, kind: &'static Kind, name: &str) -> anyhow::Result<()> {
    match place.fetch(&kind.named(name)).await? {
        Some(live) => patch::delete(place, kind, &live).await,
        None => Ok(()),
    }
}
