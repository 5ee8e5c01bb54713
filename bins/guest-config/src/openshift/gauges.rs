//! The guest's configuration, as OpenShift's telemetry expects it.

use std::sync::Arc;
use std::time::Duration;

use hostplane_engine::object::Fields;
use hostplane_engine::{Cluster, Kind, Reconciler, Subject, Watch};
use parking_lot::Mutex;
use prometheus::{IntGaugeVec, Opts};
use serde_json::Value;

use super::kinds;
use crate::context::Context;
use crate::controllers::{GuestController, whole_guest};

/// Each with the values of its labels.
type Series<'a> = Vec<(Vec<&'a str>, bool)>;

struct Gauge {
    name: &'static str,
    help: &'static str,
    labels: &'static [&'static str],
    /// Its object is called `cluster`.
    kind: &'static Kind,
    series: fn(&Value) -> Series<'_>,
}

const GAUGES: &[Gauge] = &[
    Gauge {
        name: "cluster_infrastructure_provider",
        help: "1 if the cluster has a platform",
        labels: &["type", "region"],
        kind: kinds::INFRASTRUCTURE,
        series: |infrastructure| {
            let status = &infrastructure["status"]["platformStatus"];
            let region = status["aws"]["region"]
                .as_str()
                .unwrap_or(status["gcp"]["region"].text());
            Vec::from_iter(
                status["type"]
                    .as_str()
                    .map(|platform| (vec![platform, region], platform != "None")),
            )
        },
    },
    Gauge {
        name: "cluster_feature_set",
        help: "1 if the cluster has the default feature set",
        labels: &["name"],
        kind: kinds::FEATURE_GATE,
        series: |gate| {
            let name = gate["spec"]["featureSet"].text();
            vec![(vec![name], name.is_empty())]
        },
    },
    Gauge {
        name: "cluster_proxy_enabled",
        help: "1 for each part of the proxy's configuration that is set",
        labels: &["type"],
        kind: kinds::PROXY,
        series: |proxy| {
            let spec = &proxy["spec"];
            let parts = [
                ("http", &spec["httpProxy"]),
                ("https", &spec["httpsProxy"]),
                ("trusted_ca", &spec["trustedCA"]["name"]),
            ];
            parts
                .map(|(part, value)| (vec![part], !value.text().is_empty()))
                .into()
        },
    },
];

pub struct Gauges {
    context: Arc<Context>,
    registered: Mutex<Vec<IntGaugeVec>>,
}

impl GuestController for Gauges {
    fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            registered: Mutex::default(),
        }
    }

    fn affected_from_outside(_: &Context, _: &'static Kind, _: &Value) -> Vec<Subject> {
        Vec::new()
    }
}

impl Reconciler for Gauges {
    const NAME: &'static str = "gauges";

    fn watches(&self) -> Vec<Watch> {
        GAUGES
            .iter()
            .map(|gauge| Watch::optional(gauge.kind))
            .collect()
    }

    fn affected(&self, _: &Cluster, _: &hostplane_engine::Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        self.withdraw();
        for Gauge {
            name,
            help,
            labels,
            kind,
            series,
        } in GAUGES
        {
            let Some(object) = guest.root().get(&kind.named("cluster")) else {
                continue;
            };
            let gauge = IntGaugeVec::new(Opts::new(*name, *help), labels)?;
            for (values, is_on) in series(&object) {
                gauge
                    .get_metric_with_label_values(&values)?
                    .set(is_on.into());
            }
            self.context.metrics.register(Box::new(gauge.clone()))?;
            self.registered.lock().push(gauge);
        }
        Ok(None)
    }
}

impl Gauges {
    fn withdraw(&self) {
        for gauge in self.registered.lock().drain(..) {
            let _ = self.context.metrics.unregister(Box::new(gauge));
        }
    }
}

/// The registry outlives a change of profile.
impl Drop for Gauges {
    fn drop(&mut self) {
        self.withdraw();
    }
}
