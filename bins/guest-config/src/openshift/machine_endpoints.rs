//! KubeVirt: leads the Services that pass traffic into the guest to its virtual machines.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use hostplane_engine::object::{Fields, controller_reference};
use hostplane_engine::{Cluster, Kind, Namespace, Reconciler, Subject, Watch, patch};
use serde_json::{Value, json};

use super::{has_capability, kinds};
use crate::context::{Context, MANAGED, Permit};
use crate::controllers::{GuestController, OwnCache, whole_guest};

const OURS: &str =
    "endpointslice.kubernetes.io/managed-by=control-plane-operator.hypershift.openshift.io";
const SERVICE_NAME: &str = "kubernetes.io/service-name";
/// KubeVirt's cloud controller puts both on the Service that stands for one in the guest.
const TENANT_SERVICE: &str = "cluster.x-k8s.io/tenant-service-name";
const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

/// The name of the `service` or the `route` for the default ingress.
pub fn passthrough(control_plane: &Value, what: &str) -> String {
    let id = control_plane["spec"]["platform"]["kubevirt"]["generateID"].text();
    format!("default-ingress-passthrough-{what}-{id}")
}

pub struct MachineEndpoints(Arc<Context>);

impl GuestController for MachineEndpoints {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, kind: &'static Kind, _: &Value) -> Vec<Subject> {
        whole_guest(kind == kinds::CONTROL_PLANE || kind == kinds::MACHINE)
    }

    fn own_cache(context: &Context) -> Option<OwnCache> {
        let cluster = context
            .openshift
            .kubevirt_infra
            .as_ref()
            .unwrap_or(&context.management)
            .afresh();
        Some(OwnCache {
            cluster,
            only_namespace: Some(context.openshift.kubevirt_namespace.clone()),
        })
    }
}

impl Reconciler for MachineEndpoints {
    const NAME: &'static str = "machine";

    fn watches(&self) -> Vec<Watch> {
        let slices = Watch::labelled(kinds::ENDPOINT_SLICE, OURS);
        vec![
            Watch::all(kinds::SERVICE),
            slices,
            Watch::optional(kinds::VIRTUAL_MACHINE),
        ]
    }

    fn affected(&self, _: &Cluster, _: &hostplane_engine::Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, infra: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.0.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let outcome = self
            .converge(
                infra.namespace(&self.0.openshift.kubevirt_namespace),
                &control_plane,
            )
            .await;
        self.0
            .board
            .post_outcome(Self::NAME, outcome)
            .map(|()| None)
    }
}

impl MachineEndpoints {
    /// One bad Service or Machine does not keep the others from their endpoints.
    async fn converge(&self, infra: Namespace<'_>, control_plane: &Value) -> anyhow::Result<()> {
        let kind = kinds::ENDPOINT_SLICE;
        let mut services = infra.list(kinds::SERVICE);
        services.retain(|service| is_ours(service, control_plane));
        let (mut wanted, mut outcome) = (BTreeSet::new(), Ok(()));
        for machine in self.0.home().list(kinds::MACHINE) {
            let owner = infra.get(
                &kinds::VIRTUAL_MACHINE.named(machine["spec"]["infrastructureRef"]["name"].text()),
            );
            for service in services
                .iter()
                .filter(|service| service["spec"]["selector"].is_null())
            {
                for family in service["spec"]["ipFamilies"]
                    .items()
                    .iter()
                    .map(Value::text)
                {
                    let name = format!(
                        "{}-{}-{}",
                        service.name(),
                        machine.name(),
                        family.to_lowercase()
                    );
                    wanted.insert(name.clone());
                    let Some(owner) = &owner else { continue };
                    let written = match slice(service, &machine, owner, family) {
                        Ok(slice) => {
                            let live = infra.get(&kind.named(&name));
                            patch::ensure(infra, kind, &name, live.as_ref(), &slice)
                                .await
                                .map(drop)
                        }
                        Err(error) => Err(error),
                    };
                    outcome = outcome.and(written);
                }
            }
        }
        // Other hosted clusters may have their Services in this namespace.
        let is_others = |name: &str| {
            infra.get(&kinds::SERVICE.named(name)).is_some()
                && !services.iter().any(|ours| ours.name() == name)
        };
        for slice in infra.list(kind) {
            if !wanted.contains(slice.name())
                && slice
                    .label(SERVICE_NAME)
                    .is_some_and(|name| !is_others(name))
            {
                outcome = outcome.and(patch::delete(infra, kind, &slice).await);
            }
        }
        outcome
    }
}

fn is_ours(service: &Value, control_plane: &Value) -> bool {
    let cluster = control_plane.label(CLUSTER_NAME).unwrap_or_default();
    (service.label(TENANT_SERVICE).is_some() && service.label(CLUSTER_NAME) == Some(cluster))
        || (has_capability(control_plane, "Ingress")
            && service.name() == passthrough(control_plane, "service"))
}

fn slice(service: &Value, machine: &Value, owner: &Value, family: &str) -> anyhow::Result<Value> {
    let mut addresses = Vec::new();
    for entry in machine["status"]["addresses"]
        .items()
        .iter()
        .filter(|entry| entry["type"] == "InternalIP")
    {
        let text = entry["address"].text();
        let is_usable = match text
            .parse()
            .with_context(|| format!("Machine {}: {text:?}", machine.name()))?
        {
            IpAddr::V4(address) => family == "IPv4" && !address.is_link_local(),
            IpAddr::V6(address) => family == "IPv6" && !address.is_unicast_link_local(),
        };
        addresses.extend(is_usable.then_some(text));
    }
    let is_running = machine["status"]["phase"] == "Running";
    let conditions = json!({ "ready": is_running, "serving": is_running, "terminating": false });
    let endpoint = (!addresses.is_empty())
        .then(|| json!({ "addresses": addresses, "conditions": conditions }));
    let port = |port: &Value| {
        let number = port["targetPort"].as_u64();
        let number = number
            .with_context(|| format!("Service {}: a targetPort is no number", service.name()))?;
        Ok(json!({ "name": port["name"].text(), "protocol": port["protocol"], "port": number }))
    };
    let (manager, us) = OURS.split_once('=').unwrap_or_default();
    Ok(json!({
        "metadata": {
            "labels": { SERVICE_NAME: service.name(), manager: us, MANAGED: "true" },
            "ownerReferences": [controller_reference(kinds::VIRTUAL_MACHINE, owner)],
        },
        "addressType": family,
        "endpoints": Vec::from_iter(endpoint),
        "ports": service["spec"]["ports"].items().iter().map(port).collect::<anyhow::Result<Value>>()?,
    }))
}
