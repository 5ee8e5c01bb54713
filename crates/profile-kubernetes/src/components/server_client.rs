//! What the controller manager and the scheduler share: each is a client of the API server that
//! elects a leader and serves its health and metrics over TLS.

use hostplane_api::FieldError;
use hostplane_control_plane::certificates::Certificate;
use hostplane_control_plane::recipes::kubeconfig;
use hostplane_control_plane::recipes::kubeconfig::{Kubeconfig, Scope};
use hostplane_engine::{Component, ComponentName, kinds};
use hostplane_release::Image;

use super::{Observed, api_server, infrastructure};
use crate::Config;
use crate::workload::{Check, Files, Flags, Port, Priority, Requests, Workload, service};

pub const PORT_NAME: &str = "client";

/// Renewals are the only writes of an idle cluster. A single replica keeps its lease, since a pod on
/// a lost node may still run, and renews it less often. The three only make sense together.
const LONE_LEASE: [(&str, &str); 3] = [
    ("leader-elect-retry-period", "5s"),
    ("leader-elect-renew-deadline", "12s"),
    ("leader-elect-lease-duration", "18s"),
];

pub struct ServerClient {
    pub name: ComponentName,
    pub image: Image,
    pub port: u16,
    pub client: Certificate,
    pub server: Certificate,
    pub requests: Requests,
    pub flags: Flags,
    pub files: Files,
}

impl ServerClient {
    pub fn plan(self, config: &Config, observed: &Observed) -> Result<Component, FieldError> {
        let Self {
            name,
            image,
            port,
            client,
            server,
            requests,
            mut flags,
            mut files,
        } = self;
        // Neither may be newer than the API server, so both move only once all its pods have.
        let mut component = Component {
            needs: vec![api_server::NAME],
            ..Component::new(name)
        };
        let secret = kinds::SECRET.named(format!("{name}-kubeconfig"));
        for flag in [
            "kubeconfig",
            "authentication-kubeconfig",
            "authorization-kubeconfig",
        ] {
            flags.fix(flag, files.read_once(&secret, kubeconfig::ENTRY));
        }
        component.add(
            Kubeconfig::new(infrastructure::internal_url(), client)
                .in_secret(secret, Scope::Service),
        );

        flags.fix("secure-port", port);
        flags.fix_pair(
            ["tls-cert-file", "tls-private-key-file"],
            files.pair(server),
        );
        flags.fix("leader-elect", true);
        let is_tuned = |(flag, _): &(&str, _)| config.annotations.has_flag(name, flag);
        if !config.is_highly_available() && !LONE_LEASE.iter().any(is_tuned) {
            for (flag, value) in LONE_LEASE {
                flags.prefer(flag, value);
            }
        }
        flags.prefer("profiling", false);
        config.servers.add_to(&mut flags);
        let port = Port {
            name: PORT_NAME,
            number: port,
        };
        component.add(service::of(name.0, name, &[port]).headless());
        let workload = Workload {
            name,
            image,
            flags,
            files,
            ports: vec![port],
            alive: Check::Https(port, "/healthz"),
            ready: Check::Https(port, "/healthz"),
            requests,
            priority: Priority::ControlPlane,
            highly_available_replicas: 2,
            serves_requests: false,
            waits_for_url: Some(format!("{}/readyz", infrastructure::internal_url())),
            volume: None,
            sidecars: Vec::new(),
            kms_plugins: Vec::new(),
            rights: &[],
            launcher: None,
            annotations: Vec::new(),
        };
        workload.add_to(&mut component, config, observed)?;
        Ok(component)
    }
}
