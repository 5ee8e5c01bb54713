//! ignition-server, and the short-lived credential that it hands to new workers.

use hostplane_api::FieldError;
use hostplane_api::join::{KUBECONFIG as BOOTSTRAP_KUBECONFIG, kubeconfig_of};
use hostplane_control_plane::certificates::{BOOTSTRAP_CLIENT, IGNITION_SERVER, IGNITION_SIGNER};
use hostplane_control_plane::recipes::kubeconfig::{Kubeconfig, Scope};
use hostplane_control_plane::recipes::x509;
use hostplane_engine::{Component, ComponentName, kinds};
use hostplane_release::Image;

use super::infrastructure::{self, Entrance};
use super::{Observed, pki};
use crate::Config;
use crate::recipes::join;
use crate::workload::{Check, Files, Flags, Port, Priority, Requests, Right, Workload, service};

pub const NAME: ComponentName = ComponentName("ignition-server");
pub const PORT: Port = Port {
    name: "https",
    number: hostplane_control_plane::IGNITION_PORT,
};
const METRICS: Port = Port {
    name: "metrics",
    number: 8080,
};

const RIGHTS: &[Right] = &[
    ("", "secrets", "get list watch patch delete"),
    ("", "configmaps", "get list watch"),
    ("", "events", "create patch"),
];

pub fn plan(config: &Config, observed: &Observed) -> Result<Component, FieldError> {
    let mut component = Component {
        needs: vec![infrastructure::NAME, pki::NAME],
        ..Component::new(NAME)
    };
    // `plan` strikes out those of pools that exist.
    component.unwanted.extend(
        observed
            .pools_with_credentials
            .iter()
            .map(|pool| kinds::SECRET.named(kubeconfig_of(pool))),
    );
    if config.ignition.is_none() {
        let own = [
            kinds::DEPLOYMENT,
            kinds::DISRUPTION_BUDGET,
            kinds::ROLE_BINDING,
            kinds::ROLE,
            kinds::SERVICE_ACCOUNT,
        ];
        component
            .unwanted
            .extend(own.map(|kind| kind.named(NAME.0)));
        component
            .unwanted
            .push(kinds::SECRET.named(BOOTSTRAP_KUBECONFIG));
        if !config.annotations.user_manages_pki {
            component
                .unwanted
                .extend([BOOTSTRAP_CLIENT.id(), IGNITION_SERVER.id()]);
        }
        return Ok(component);
    }
    let api_server = Entrance::ApiServer.awaited_by(&mut component, observed);
    if !config.annotations.user_manages_pki {
        let mut names = service::names(NAME.0, &config.namespace);
        names.extend(Entrance::Ignition.hosts(&mut component, observed));
        component.add(x509::authority(IGNITION_SIGNER));
        component.add(crate::recipes::leaf(config, IGNITION_SERVER, names));
        component.add(join::certificate(config, None).in_secret());
    }
    let kubeconfig = || {
        let also_trusted = config
            .named_certificates()
            .map(|(secret, _)| secret)
            .collect();
        Kubeconfig {
            also_trusted,
            ..Kubeconfig::new(api_server.url(), BOOTSTRAP_CLIENT)
        }
    };
    component
        .add(kubeconfig().in_secret(kinds::SECRET.named(BOOTSTRAP_KUBECONFIG), Scope::Bootstrap));
    for pool in observed
        .pools
        .iter()
        .filter(|_| !config.annotations.user_manages_pki)
    {
        component.add(join::of_pool(config, pool, kubeconfig()));
    }

    let (mut flags, mut files) = (Flags::default(), Files::default());
    flags.fix("addr", format!(":{}", PORT.number));
    flags.fix("metrics-addr", format!(":{}", METRICS.number));
    flags.fix_pair(["cert-file", "key-file"], files.pair(IGNITION_SERVER));
    flags.fix("work-dir", "/tmp");
    let workload = Workload {
        name: NAME,
        image: Image::IgnitionServer,
        flags,
        files,
        ports: vec![PORT, METRICS],
        // Not on the published port, where anybody can crowd the probes.
        alive: Check::Http(METRICS, "/healthz"),
        ready: Check::Http(METRICS, "/readyz"),
        requests: Requests {
            cpu: "5m",
            memory: "16Mi",
        },
        priority: Priority::ControlPlane,
        highly_available_replicas: 2,
        serves_requests: true,
        waits_for_url: None,
        volume: None,
        sidecars: Vec::new(),
        kms_plugins: Vec::new(),
        rights: RIGHTS,
        launcher: None,
        annotations: observed.offer().into_iter().collect(),
    };
    workload.add_to(&mut component, config, observed)?;
    Ok(component)
}
