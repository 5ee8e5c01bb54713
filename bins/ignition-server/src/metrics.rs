use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry};

/// Named as HyperShift names them.
#[derive(Clone)]
pub struct Metrics {
    pub served: IntCounterVec,
    pub rotations: IntCounter,
    pub misses: IntCounter,
    pub cached: IntGauge,
    pub seconds: Histogram,
}

impl Metrics {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        let seconds = HistogramOpts::new(
            "ign_server_payload_generation_seconds",
            "Time to build a payload",
        );
        let metrics = Self {
            served: IntCounterVec::new(
                Opts::new("ign_server_get_request", "Payloads served"),
                &["nodePool"],
            )?,
            rotations: IntCounter::new(
                "ign_server_token_rotation_total",
                "Tokens that this replica rotated",
            )?,
            misses: IntCounter::new(
                "ign_server_payload_cache_miss_total",
                "Attempts to build a payload",
            )?,
            cached: IntGauge::new(
                "ign_server_payload_cache_total",
                "Tokens that have a payload",
            )?,
            seconds: Histogram::with_opts(seconds.buckets(vec![5.0, 15.0, 30.0, 45.0, 60.0]))?,
        };
        registry.register(Box::new(metrics.served.clone()))?;
        registry.register(Box::new(metrics.rotations.clone()))?;
        registry.register(Box::new(metrics.misses.clone()))?;
        registry.register(Box::new(metrics.cached.clone()))?;
        registry.register(Box::new(metrics.seconds.clone()))?;
        Ok(metrics)
    }
}
