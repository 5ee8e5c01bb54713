//! The server's metrics, under upstream's names.

use prometheus::{Histogram, HistogramOpts, IntCounterVec, IntGauge, Opts, Registry};

use crate::link;
use crate::link::metrics::register;

const DIAL_BUCKETS: &[f64] = &[0.005, 0.025, 0.1, 0.5, 2.5, 10.0];

pub struct Metrics {
    pub link: link::metrics::Metrics,
    pub agents: IntGauge,
    pub api_connections: IntGauge,
    pub pending_dials: IntGauge,
    pub dial_seconds: Histogram,
    pub dial_failures: IntCounterVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let name = |name| format!("konnectivity_network_proxy_server_{name}");
        let gauge = |suffix, help| register(registry, IntGauge::new(name(suffix), help));
        let seconds = HistogramOpts::new(
            name("dial_duration_seconds"),
            "How long successful dials took",
        );
        let failures = Opts::new(name("dial_failure_count"), "Dials that failed");
        Ok(Self {
            link: link::metrics::Metrics::new(registry, &name("established_connections"))?,
            agents: gauge("ready_backend_connections", "Links to agents")?,
            api_connections: register(
                registry,
                IntGauge::new(
                    "hostplane_tunnel_apiserver_connections",
                    "Connections from pods to the API server",
                ),
            )?,
            pending_dials: gauge(
                "pending_backend_dials",
                "Dials that wait for an agent's answer",
            )?,
            dial_seconds: register(
                registry,
                Histogram::with_opts(seconds.buckets(DIAL_BUCKETS.into())),
            )?,
            dial_failures: register(registry, IntCounterVec::new(failures, &["reason"]))?,
        })
    }
}
