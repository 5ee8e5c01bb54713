//! KubeVirt: leads the Services that pass traffic into the guest to its virtual machines.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use hostplane_api::views::Labels;
use hostplane_engine::{Cluster, Desired, Live, Namespace, Patch, Reconciler, Subject, Watch};
use serde::Deserialize;

use crate::context::{Context, Permit};
use crate::controller::{GuestController, OwnCache, whole_guest};
use crate::endpoints::{self, Port, Readiness, SERVICE_NAME, Slice, SliceEndpoint};
use crate::kinds;
use crate::names::MANAGED;
use crate::views::{ClusterSpec, Machine, WithSpec};

const OURS: &str =
    "endpointslice.kubernetes.io/managed-by=control-plane-operator.hypershift.openshift.io";
/// KubeVirt's cloud controller puts both on the Service that stands for one in the guest.
const TENANT_SERVICE: &str = "cluster.x-k8s.io/tenant-service-name";
const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

type Service = Live<WithSpec<ServiceSpec>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServiceSpec {
    selector: Option<Labels>,
    ip_families: Vec<String>,
    ports: Vec<ServicePort>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServicePort {
    name: String,
    protocol: String,
    /// Zero if it is a name.
    target_port: u16,
}

pub struct MachineEndpoints(Arc<Context>);

impl GuestController for MachineEndpoints {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() == kinds::CONTROL_PLANE || changed.kind() == kinds::MACHINE)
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

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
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
            .status
            .report_outcome(Self::NAME, outcome)
            .map(|()| None)
    }
}

impl MachineEndpoints {
    /// One bad Service or Machine does not keep the others from their endpoints.
    async fn converge(&self, infra: Namespace<'_>, control_plane: &Live) -> anyhow::Result<()> {
        let kind = kinds::ENDPOINT_SLICE;
        let mut services: Vec<Service> = infra.list(kinds::SERVICE);
        services.retain(|service| is_ours(service, control_plane));
        let (mut wanted, mut outcome) = (BTreeSet::new(), Ok(()));
        for machine in self.0.home().list::<Machine>(kinds::MACHINE) {
            let owner =
                infra.get(&kinds::VIRTUAL_MACHINE.named(&machine.spec.infrastructure_ref.name));
            for service in services
                .iter()
                .filter(|service| service.spec.selector.is_none())
            {
                for family in &service.spec.ip_families {
                    let name = format!(
                        "{}-{}-{}",
                        service.name(),
                        machine.name(),
                        family.to_lowercase()
                    );
                    wanted.insert(name.clone());
                    let Some(owner) = &owner else { continue };
                    let written = async {
                        let fields = slice(service, &machine, owner, family)?;
                        infra
                            .ensure::<()>(&Desired::new(kind.named(name)).always(fields))
                            .await
                    };
                    outcome = outcome.and(written.await.map(drop));
                }
            }
        }
        // Other hosted clusters may have their Services in this namespace.
        let is_others = |name: &str| {
            infra.has(&kinds::SERVICE.named(name))
                && !services.iter().any(|ours| ours.name() == name)
        };
        for slice in infra.list::<()>(kind) {
            if !wanted.contains(slice.name())
                && slice
                    .label(SERVICE_NAME)
                    .is_some_and(|name| !is_others(name))
            {
                outcome = outcome.and(infra.delete(&slice).await);
            }
        }
        outcome
    }
}

fn is_ours(service: &Service, control_plane: &Live) -> bool {
    let cluster = control_plane.label(CLUSTER_NAME).unwrap_or_default();
    let spec = ClusterSpec::of(control_plane);
    (service.label(TENANT_SERVICE).is_some() && service.label(CLUSTER_NAME) == Some(cluster))
        || (spec.has("Ingress") && service.name() == spec.passthrough("service"))
}

fn slice(
    service: &Service,
    machine: &Live<Machine>,
    owner: &Live,
    family: &str,
) -> anyhow::Result<Patch> {
    let mut addresses = Vec::new();
    for entry in machine
        .status
        .addresses
        .iter()
        .filter(|entry| entry.kind == "InternalIP")
    {
        let text = &entry.address;
        let address: IpAddr = text
            .parse()
            .with_context(|| format!("Machine {}: {text:?}", machine.name()))?;
        if family == endpoints::family(address.is_ipv4()) && !endpoints::is_link_local(&address) {
            addresses.push(text.clone());
        }
    }
    let is_running = machine.status.phase == "Running";
    let conditions = Readiness {
        ready: is_running,
        serving: Some(is_running),
        terminating: Some(false),
    };
    let endpoint = (!addresses.is_empty()).then_some(SliceEndpoint {
        addresses,
        conditions,
    });
    let mut ports = Vec::new();
    for ServicePort {
        name,
        protocol,
        target_port,
    } in &service.spec.ports
    {
        ensure!(
            *target_port > 0,
            "Service {}: a targetPort is no number",
            service.name()
        );
        ports.push(Port {
            name,
            protocol,
            port: *target_port,
        });
    }
    let slice = Slice {
        address_type: family,
        endpoints: Vec::from_iter(endpoint),
        ports,
    };
    let (manager, us) = OURS.split_once('=').unwrap_or_default();
    Ok(Patch::of(&slice)
        .label(SERVICE_NAME, service.name())
        .label(manager, us)
        .label(MANAGED, "true")
        .owners(&[owner.as_controller()]))
}
