//! What the three workloads' pods have in common.

use hostplane_objects::{Container, Pod, Probe};

use crate::names::Server;
use crate::settings::Settings;

/// One of the two servers, which on OpenShift serve HTTPS.
pub fn serving(
    server: Server,
    image: &str,
    settings: &Settings,
    [ready, live]: [&str; 2],
) -> Container {
    let probe = |path| match settings.is_openshift {
        true => Probe::https(server.port, path),
        false => Probe::http(server.port, path),
    };
    Container::new(server.name, image)
        .port("", server.port)
        .port("", server.http_port)
        .readiness(probe(ready))
        .liveness(probe(live).after(30))
}

pub fn pod(main: Container, account: &str, settings: &Settings) -> Pod {
    // OpenShift gives each service account its own.
    let secrets = settings
        .own_pod
        .image_pull_secrets
        .iter()
        .filter(|_| !settings.is_openshift);
    Pod::new(main)
        .service_account(account)
        .with(secrets, |pod, secret| pod.pull_secret(&secret.name))
}

/// A server's pod has volumes to write to, and runs where the operator may.
pub fn server_pod(main: Container, account: &str, settings: &Settings) -> Pod {
    pod(main, account, settings)
        .when(!settings.is_openshift, |pod| {
            pod.security(|context| context.fs_group = Some(0))
        })
        .change(|spec| {
            spec.node_selector = settings.own_pod.node_selector.clone();
            spec.tolerations = settings.own_pod.tolerations.clone();
        })
}
