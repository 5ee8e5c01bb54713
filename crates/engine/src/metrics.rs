use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry};

use crate::samples::Samples;

/// Named as controller-runtime names them, so that existing dashboards keep working.
#[derive(Clone)]
pub struct Metrics {
    pub(crate) passes: IntCounterVec,
    pub(crate) errors: IntCounterVec,
    pub(crate) seconds: HistogramVec,
    pub(crate) requests: IntCounterVec,
    pub(crate) writes: IntCounterVec,
    pub(crate) leading: IntGaugeVec,
    pub(crate) samples: Samples,
}

impl Metrics {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(
            registry: &Registry,
            collector: C,
        ) -> prometheus::Result<C> {
            registry
                .register(Box::new(collector.clone()))
                .map(|()| collector)
        }
        let counter =
            |name, help, labels| add(registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let seconds = HistogramOpts::new(
            "controller_runtime_reconcile_time_seconds",
            "Length of a pass",
        );
        let leading = Opts::new(
            "leader_election_master_status",
            "1 while this process holds the lease",
        );
        Ok(Self {
            passes: counter(
                "controller_runtime_reconcile_total",
                "Passes",
                &["controller", "result"],
            )?,
            errors: counter(
                "controller_runtime_reconcile_errors_total",
                "Failed passes",
                &["controller"],
            )?,
            requests: counter(
                "rest_client_requests_total",
                "Requests, except watches",
                &["code", "method"],
            )?,
            writes: counter(
                "hostplane_writes_total",
                "Requests that may change an object",
                &["kind"],
            )?,
            seconds: add(registry, HistogramVec::new(seconds, &["controller"])?)?,
            leading: add(registry, IntGaugeVec::new(leading, &["name"])?)?,
            samples: add(registry, Samples::default())?,
        })
    }
}
