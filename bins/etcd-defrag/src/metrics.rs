use prometheus::{IntCounter, IntCounterVec, Opts, Registry};

pub struct Metrics {
    pub passes_done: IntCounter,
    pub passes_skipped: IntCounter,
    pub passes_failed: IntCounter,
    pub defragmentations: IntCounter,
    pub reclaimed_bytes: IntCounter,
    pub alarms_cleared: IntCounter,
}

impl Metrics {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        let options =
            |name: &str, help: &str| Opts::new(name, help).namespace("hostplane_etcd_defrag");
        let counter = |name, help| {
            let counter = IntCounter::with_opts(options(name, help))?;
            registry
                .register(Box::new(counter.clone()))
                .map(|()| counter)
        };
        let passes = IntCounterVec::new(
            options("passes_total", "Passes over the members"),
            &["result"],
        )?;
        registry.register(Box::new(passes.clone()))?;
        Ok(Self {
            passes_done: passes.get_metric_with_label_values(&["success"])?,
            passes_skipped: passes.get_metric_with_label_values(&["skipped"])?,
            passes_failed: passes.get_metric_with_label_values(&["error"])?,
            defragmentations: counter("members_total", "Times that a member was defragmented")?,
            reclaimed_bytes: counter("reclaimed_bytes_total", "By how much the databases shrank")?,
            alarms_cleared: counter("alarms_cleared_total", "Times that NOSPACE was cleared")?,
        })
    }
}
