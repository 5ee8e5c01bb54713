//! The metrics that both ends keep.

use prometheus::core::Collector;
use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts, Registry};

#[derive(Clone)]
pub struct Metrics {
    pub connections: IntGauge,
    pub(super) reserved: IntGauge,
    pub(super) sent: IntCounter,
    pub(super) received: IntCounter,
    pub(super) stalled: IntCounter,
}

impl Metrics {
    /// Upstream's two programs name their gauge of open `connections` differently.
    pub fn new(registry: &Registry, connections: &str) -> prometheus::Result<Self> {
        let bytes = Opts::new(
            "hostplane_tunnel_bytes_total",
            "Data sent to and received from the other end",
        );
        let bytes = register(registry, IntCounterVec::new(bytes, &["direction"]))?;
        let reserved = IntGauge::new(
            "hostplane_tunnel_reserved_bytes",
            "Room promised to connections beyond the least",
        );
        let stalled = IntCounter::new(
            "hostplane_tunnel_stalled_connections_total",
            "Connections closed because their reader held up an upstream peer",
        );
        Ok(Self {
            connections: register(
                registry,
                IntGauge::new(connections, "Open connections in the tunnel"),
            )?,
            reserved: register(registry, reserved)?,
            sent: bytes.get_metric_with_label_values(&["sent"])?,
            received: bytes.get_metric_with_label_values(&["received"])?,
            stalled: register(registry, stalled)?,
        })
    }
}

pub fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> prometheus::Result<M> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

/// Counts one in a gauge for as long as it lives.
pub struct Counted(IntGauge);

impl Counted {
    pub fn new(gauge: &IntGauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
