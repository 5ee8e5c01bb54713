//! The guest's configuration, as OpenShift's telemetry expects it.

use std::sync::Arc;
use std::time::Duration;

use hostplane_engine::{Cluster, Kind, Live, Reconciler, Subject, Watch};
use parking_lot::Mutex;
use prometheus::{IntGaugeVec, Opts};
use serde::Deserialize;

use super::api::ProxyFields;
use crate::context::Context;
use crate::controller::{GuestController, whole_guest};
use crate::kinds;
use crate::views::{WithSpec, WithStatus};

/// Each with the values of its labels.
type Series = Vec<(Vec<String>, bool)>;

struct Gauge {
    name: &'static str,
    help: &'static str,
    labels: &'static [&'static str],
    /// Its object is called `cluster`.
    kind: &'static Kind,
    series: fn(&Live) -> Series,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InfrastructureStatus {
    platform_status: PlatformStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PlatformStatus {
    #[serde(rename = "type")]
    kind: Option<String>,
    aws: Cloud,
    gcp: Cloud,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cloud {
    region: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FeatureGateSpec {
    feature_set: String,
}

const GAUGES: &[Gauge] = &[
    Gauge {
        name: "cluster_infrastructure_provider",
        help: "1 if the cluster has a platform",
        labels: &["type", "region"],
        kind: kinds::INFRASTRUCTURE,
        series: |infrastructure| {
            let status = infrastructure
                .view::<WithStatus<InfrastructureStatus>>()
                .status;
            let PlatformStatus { kind, aws, gcp } = status.platform_status;
            let region = aws.region.or(gcp.region).unwrap_or_default();
            Vec::from_iter(kind.map(|platform| {
                let is_on = platform != "None";
                (vec![platform, region], is_on)
            }))
        },
    },
    Gauge {
        name: "cluster_feature_set",
        help: "1 if the cluster has the default feature set",
        labels: &["name"],
        kind: kinds::FEATURE_GATE,
        series: |gate| {
            let name = gate.view::<WithSpec<FeatureGateSpec>>().spec.feature_set;
            let is_default = name.is_empty();
            vec![(vec![name], is_default)]
        },
    },
    Gauge {
        name: "cluster_proxy_enabled",
        help: "1 for each part of the proxy's configuration that is set",
        labels: &["type"],
        kind: kinds::PROXY,
        series: |proxy| {
            let spec = proxy.view::<WithSpec<ProxyFields>>().spec;
            let parts = [
                ("http", spec.http_proxy),
                ("https", spec.https_proxy),
                ("trusted_ca", spec.trusted_ca.name),
            ];
            parts
                .map(|(part, value)| (vec![part.into()], !value.is_empty()))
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

    fn affected_from_outside(_: &Context, _: &Live) -> Vec<Subject> {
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

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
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
