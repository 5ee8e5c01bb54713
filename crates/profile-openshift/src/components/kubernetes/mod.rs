//! Kubernetes' own controllers.

pub mod controller_manager;
pub mod scheduler;
#[cfg(test)]
mod tests;

use hostplane_objects::{Container, Volume};

use crate::context::Context;

const CERTIFICATE_FOLDER: &str = "/var/run/kubernetes";
const CONFIG_FOLDER: &str = "/etc/kubernetes/config";
const CONFIG_ENTRY: &str = "config.json";

/// What the two have in common. `kubeconfig` is the folder for the program's own.
fn program(
    cx: &Context,
    name: &'static str,
    port: u16,
    kubeconfig: &str,
) -> anyhow::Result<Container> {
    let gates = cx
        .feature_gates()?
        .into_iter()
        .map(|gate| format!("--feature-gates={gate}"));
    Ok(Container::new(name, cx.image("hyperkube"))
        .command("hyperkube")
        .command(name)
        .flag("secure-port", port)
        .flag("cert-dir", CERTIFICATE_FOLDER)
        .arg_list(cx.tls.flags())
        .arg_list(gates)
        .when(!cx.allows_profiling(name), |program| {
            program.flag("profiling", false)
        })
        .flag(
            "authentication-kubeconfig",
            format!("{kubeconfig}/kubeconfig"),
        )
        .flag(
            "authorization-kubeconfig",
            format!("{kubeconfig}/kubeconfig"),
        )
        .mount(
            Volume::secret(&format!("{name}-kubeconfig")).named("kubeconfig"),
            kubeconfig,
        ))
}
