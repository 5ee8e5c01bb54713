//! ServiceMonitors, PodMonitors and rules, where the management cluster has those kinds.

use hostplane_control_plane::{MetricsSet, sre_metrics};
use hostplane_engine::{Kind, Manifest, kinds};
use serde_json::{Value, json};

use crate::component::Parts;
use crate::config::Config;

/// Which of a target's series are kept, in each metrics set.
#[derive(Clone, Copy, Default)]
pub struct Series {
    /// A regular expression of the names to keep. Without one, Telemetry drops them all.
    pub telemetry: Option<&'static str>,
    /// Its list of rules in the SRE set.
    pub sre_key: &'static str,
    /// The rules of the set All: the source labels with spaces between them, and what to drop.
    pub dropped: &'static [(&'static str, &'static str)],
}

impl Series {
    /// The rules of the set All.
    pub fn of_all(&self) -> Vec<Value> {
        self.dropped
            .iter()
            .map(|(labels, regex)| rule("drop", labels, regex))
            .collect()
    }
}

pub struct Monitor {
    selects_pods: bool,
    selector: Value,
    endpoint: Value,
    series: Option<Series>,
}

impl Monitor {
    /// For the Services with this label. The port is the pods', by name.
    pub fn of_services(key: &str, value: &str, target_port: &str) -> Self {
        let endpoint = json!({ "targetPort": target_port });
        Self {
            selects_pods: false,
            selector: json!({ key: value }),
            endpoint,
            series: None,
        }
    }

    pub fn of_pods(key: &str, value: &str, port: &str) -> Self {
        let endpoint = json!({ "port": port, "bearerTokenSecret": { "key": "" } });
        Self {
            selects_pods: true,
            selector: json!({ key: value }),
            endpoint,
            series: None,
        }
    }

    /// A further label that they must have.
    pub fn select(mut self, key: &str, value: &str) -> Self {
        self.selector[key] = value.into();
        self
    }

    /// Scrapes over TLS, and trusts the root authority.
    pub fn https(self, server_name: &str) -> Self {
        let ca = json!({ "configMap": { "name": "root-ca", "key": "ca.crt" } });
        self.set("scheme", "https".into()).set(
            "tlsConfig",
            json!({ "serverName": server_name, "ca": ca, "cert": {} }),
        )
    }

    /// As [`Self::https`], and shows the certificate `metrics-client`.
    pub fn mutual_tls(self, server_name: &str) -> Self {
        let mut monitor = self.https(server_name);
        let entry = |key: &str| json!({ "name": "metrics-client", "key": key });
        monitor.endpoint["tlsConfig"]["cert"]["secret"] = entry("tls.crt");
        monitor.endpoint["tlsConfig"]["keySecret"] = entry("tls.key");
        monitor
    }

    /// Without this, all are kept.
    pub fn series(self, series: Series) -> Self {
        Self {
            series: Some(series),
            ..self
        }
    }

    /// A field of the endpoint. Null removes it.
    pub fn set(mut self, field: &str, value: Value) -> Self {
        self.endpoint[field] = value;
        self
    }
}

impl Parts {
    /// It has the component's name. Fails if the SRE set cannot be read.
    pub fn monitor(&mut self, config: &Config, monitor: Monitor) -> anyhow::Result<()> {
        let Monitor {
            selects_pods,
            selector,
            mut endpoint,
            series,
        } = monitor;
        let (kinds, list) = match selects_pods {
            true => (
                [kinds::POD_MONITOR, kinds::RHOBS_POD_MONITOR],
                "podMetricsEndpoints",
            ),
            false => (
                [kinds::SERVICE_MONITOR, kinds::RHOBS_SERVICE_MONITOR],
                "endpoints",
            ),
        };
        let Some(kind) = served(config, kinds) else {
            return Ok(());
        };
        let cluster = json!({ "action": "replace", "targetLabel": "_id", "replacement": config.cluster_id() });
        let mut rules = series
            .map(|series| relabelings(config, series))
            .transpose()?
            .unwrap_or_default();
        rules.push(cluster.clone());
        endpoint["metricRelabelings"] = rules.into();
        endpoint["relabelings"] = vec![cluster].into();
        hostplane_api::drop_nulls(&mut endpoint);
        let spec = json!({
            "selector": { "matchLabels": selector },
            "namespaceSelector": { "matchNames": [config.namespace] },
            list: [endpoint],
        });
        self.add(Manifest::new(kind, self.name.0, json!({ "spec": spec })));
        Ok(())
    }

    pub fn prometheus_rule(&mut self, config: &Config, name: &str, spec: Value) {
        if let Some(kind) = served(
            config,
            [kinds::PROMETHEUS_RULE, kinds::RHOBS_PROMETHEUS_RULE],
        ) {
            self.add(Manifest::new(kind, name, json!({ "spec": spec })));
        }
    }
}

/// The controller watches one of the two API groups at most.
fn served(config: &Config, kinds: [&'static Kind; 2]) -> Option<&'static Kind> {
    kinds.into_iter().find(|kind| config.live.serves(kind))
}

fn rule(action: &str, labels: &str, regex: &str) -> Value {
    json!({ "action": action, "sourceLabels": labels.split(' ').collect::<Value>(), "regex": regex })
}

fn relabelings(config: &Config, series: Series) -> anyhow::Result<Vec<Value>> {
    Ok(
        match (
            config
                .settings
                .monitoring
                .map(|monitoring| monitoring.set)
                .unwrap_or_default(),
            series.telemetry,
        ) {
            (MetricsSet::Telemetry, Some(names)) => vec![rule("keep", "__name__", names)],
            (MetricsSet::Telemetry, None) => vec![rule("drop", "__name__", "(.*)")],
            (MetricsSet::All, _) => series.of_all(),
            (MetricsSet::Sre, _) => {
                let text = config
                    .live
                    .text(&sre_metrics::config_map(), sre_metrics::ENTRY)
                    .unwrap_or_default();
                sre_metrics::Set::parse(&text)?.rules(series.sre_key)
            }
        },
    )
}
