//! The agent's metrics, under upstream's names where it has one.

use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts, Registry};

use crate::link;
use crate::link::metrics::register;

pub struct Metrics {
    pub link: link::metrics::Metrics,
    pub servers: IntGauge,
    pub known_servers: IntGauge,
    pub failed_calls: IntCounter,
    pub dial_failures: IntCounterVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let name = |name| format!("konnectivity_network_proxy_agent_{name}");
        let gauge = |suffix, help| register(registry, IntGauge::new(name(suffix), help));
        let calls = IntCounter::new(
            "hostplane_tunnel_link_failures_total",
            "Failed attempts to reach a server",
        );
        let dials = Opts::new(
            name("endpoint_dial_failure_total"),
            "Dials of a target that failed",
        );
        Ok(Self {
            link: link::metrics::Metrics::new(registry, &name("open_endpoint_connections"))?,
            servers: gauge("open_server_connections", "Links to servers")?,
            known_servers: gauge(
                "known_server_count",
                "How many servers there are said to be",
            )?,
            failed_calls: register(registry, calls)?,
            dial_failures: register(registry, IntCounterVec::new(dials, &["reason"]))?,
        })
    }
}
