//! Each platform's cloud controller manager, and what else only one platform has.

pub mod aws;
pub mod azure;
pub mod credential_operator;
mod health_probe;
mod ini;
pub mod kms;
pub mod kubevirt;
pub mod kubevirt_csi;
pub mod openstack;
pub mod powervs;
#[cfg(test)]
mod tests;

use hostplane_objects::{Container, Volume};

use crate::context::Context;
use crate::pki::SERVICE_KUBECONFIG;
use crate::workload::PATIENT_ELECTION;

/// The container's name, and on most platforms the pods' label.
const MANAGER: &str = "cloud-controller-manager";

const KUBECONFIG_FOLDER: &str = "/etc/kubernetes/kubeconfig";
const KUBECONFIG: &str = "/etc/kubernetes/kubeconfig/kubeconfig";

fn kubeconfig() -> Volume {
    Volume::secret(SERVICE_KUBECONFIG).named("kubeconfig")
}

/// It reads `config`, a file of `/etc/cloud`, where `volume` is mounted.
fn manager(cx: &Context, provider: &str, volume: Volume, config: &str) -> Container {
    let program = format!("{provider}-{MANAGER}");
    Container::new(MANAGER, cx.image(&program))
        .command_word(&format!("/bin/{program}"))
        .flag("cloud-provider", provider)
        .flag("cloud-config", format!("/etc/cloud/{config}"))
        .mount(volume.named("cloud-config"), "/etc/cloud")
        .flag("kubeconfig", KUBECONFIG)
        .mount(kubeconfig(), KUBECONFIG_FOLDER)
        .requests("75m", "60Mi")
}

/// As OpenShift runs it: the network operator does the routing, and the lease has a namespace of its own.
fn with_openshift_flags(manager: Container) -> Container {
    manager
        .args("--configure-cloud-routes=false --leader-elect=true")
        .args("--leader-elect-resource-namespace=openshift-cloud-controller-manager")
        .args(PATIENT_ELECTION)
}
