//! ServiceMonitors, PodMonitors and rules, where the management cluster has those kinds.

use hostplane_api::without_nulls;
use hostplane_control_plane::{MetricsSet, sre_metrics};
use hostplane_engine::{Kind, Manifest, kinds};
use hostplane_objects::monitor::{Endpoint, Entry, Relabeling, Source, Tls};
use hostplane_objects::{LabelSelector, Monitor, selector};
use serde::Serialize;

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
    pub fn of_all(&self) -> Vec<Relabeling> {
        self.dropped
            .iter()
            .map(|(labels, regex)| Relabeling::drop(labels, regex))
            .collect()
    }

    /// The rules of the set that the operator was told to use.
    fn rules(&self, config: &Config) -> anyhow::Result<Vec<Relabeling>> {
        let set = config.settings.monitoring.map(|monitoring| monitoring.set);
        Ok(match (set.unwrap_or_default(), self.telemetry) {
            (MetricsSet::Telemetry, Some(names)) => vec![Relabeling::keep("__name__", names)],
            (MetricsSet::Telemetry, None) => vec![Relabeling::drop("__name__", "(.*)")],
            (MetricsSet::All, _) => self.of_all(),
            (MetricsSet::Sre, _) => {
                let text = config
                    .live
                    .text(&sre_metrics::config_map(), sre_metrics::ENTRY);
                let rules = sre_metrics::Set::parse(&text.unwrap_or_default())?.rules(self.sre_key);
                rules
                    .into_iter()
                    .map(without_nulls)
                    .map(Relabeling::Given)
                    .collect()
            }
        })
    }
}

/// What Prometheus should scrape. [`Parts::monitor`] makes a monitor of it.
pub struct Scrape {
    /// The kind of monitor, in each API group.
    kinds: [&'static Kind; 2],
    selector: LabelSelector,
    endpoint: Endpoint,
    series: Option<Series>,
}

impl Scrape {
    /// The Services with this label. The port is the pods', by name.
    pub fn of_services(key: &str, value: &str, target_port: &str) -> Self {
        Self {
            kinds: [kinds::SERVICE_MONITOR, kinds::RHOBS_SERVICE_MONITOR],
            selector: selector(key, value),
            endpoint: Endpoint {
                target_port: Some(target_port.into()),
                ..Default::default()
            },
            series: None,
        }
    }

    pub fn of_pods(key: &str, value: &str, port: &str) -> Self {
        Self {
            kinds: [kinds::POD_MONITOR, kinds::RHOBS_POD_MONITOR],
            selector: selector(key, value),
            endpoint: Endpoint {
                port: Some(port.into()),
                // Go writes this field even where it is not set.
                bearer_token_secret: Some(Entry::default()),
                ..Default::default()
            },
            series: None,
        }
    }

    /// A further label that they must have.
    pub fn select(mut self, key: &str, value: &str) -> Self {
        self.selector
            .match_labels
            .get_or_insert_default()
            .insert(key.into(), value.into());
        self
    }

    /// Scrapes over TLS, and trusts the root authority.
    pub fn https(self, server_name: &str) -> Self {
        // Go writes this field even where it is not set.
        let cert = Some(Source::default());
        self.tls(Tls {
            cert,
            ..trusting_root(server_name)
        })
    }

    /// As [`Self::https`], and shows the certificate `metrics-client`.
    pub fn mutual_tls(self, server_name: &str) -> Self {
        self.tls(trusting_root(server_name).client("metrics-client", "tls.crt", "tls.key"))
    }

    pub fn tls(self, tls: Tls) -> Self {
        self.endpoint(|endpoint| {
            endpoint.scheme = Some("https");
            endpoint.tls_config = Some(tls);
        })
    }

    /// Without this, all are kept.
    pub fn series(self, series: Series) -> Self {
        Self {
            series: Some(series),
            ..self
        }
    }

    /// For a field of the endpoint that has no method.
    pub fn endpoint(mut self, change: impl FnOnce(&mut Endpoint)) -> Self {
        change(&mut self.endpoint);
        self
    }
}

fn trusting_root(server_name: &str) -> Tls {
    Tls::trusting(server_name, "root-ca", "ca.crt")
}

impl Parts {
    /// It has the component's name. Fails if the SRE set cannot be read.
    pub fn monitor(&mut self, config: &Config, scrape: Scrape) -> anyhow::Result<()> {
        let Some(kind) = served(config, scrape.kinds) else {
            return Ok(());
        };
        let cluster = Relabeling::set("_id", config.cluster_id());
        let mut rules = scrape
            .series
            .map_or(Ok(Vec::new()), |series| series.rules(config))?;
        rules.push(cluster.clone());
        let endpoint = Endpoint {
            metric_relabelings: Some(rules),
            relabelings: Some(vec![cluster]),
            ..scrape.endpoint
        };
        self.add(
            Monitor::new(kind, self.name.0, scrape.selector, endpoint)
                .in_namespace(config.namespace),
        );
        Ok(())
    }

    pub fn prometheus_rule(&mut self, config: &Config, name: &str, spec: &impl Serialize) {
        if let Some(kind) = served(
            config,
            [kinds::PROMETHEUS_RULE, kinds::RHOBS_PROMETHEUS_RULE],
        ) {
            self.add(Manifest::with_spec(kind, name, spec));
        }
    }
}

/// The controller watches one of the two API groups at most.
fn served(config: &Config, kinds: [&'static Kind; 2]) -> Option<&'static Kind> {
    kinds.into_iter().find(|kind| config.live.serves(kind))
}
