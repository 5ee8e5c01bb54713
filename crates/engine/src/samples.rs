//! Gauges about the controllers' subjects. Each pass replaces its own, so none outlives its subject.

use std::collections::BTreeMap;
use std::sync::Arc;

use hostplane_runtime::heap;
use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType};

use crate::Subject;

#[derive(Clone, PartialEq, Eq)]
pub struct Sample {
    pub name: &'static str,
    pub help: &'static str,
    /// No two samples of a name have the same values for them.
    pub labels: Vec<(&'static str, String)>,
    pub value: i64,
}

type ByTopic = BTreeMap<(&'static str, Subject), Vec<Sample>>;

#[derive(Clone, Default)]
pub(crate) struct Samples(Arc<Mutex<ByTopic>>);

impl Samples {
    pub(crate) fn replace(&self, topic: &'static str, subject: Subject, samples: Vec<Sample>) {
        let mut all = self.0.lock();
        let key = (topic, subject);
        if samples.is_empty() {
            all.remove(&key);
        } else if all.get(&key) != Some(&samples) {
            all.insert(key, samples);
        }
    }

    /// Takes them out of the heap that passes use. They stay out until they change.
    pub(crate) fn move_apart(&self) {
        let mut all = self.0.lock();
        if let Some(copy) = heap::apart(|| all.clone()) {
            *all = copy;
        }
    }
}

impl Collector for Samples {
    fn desc(&self) -> Vec<&Desc> {
        Vec::new()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let mut families = BTreeMap::new();
        for sample in self.0.lock().values().flatten() {
            families
                .entry(sample.name)
                .or_insert_with(|| sample.family())
                .mut_metric()
                .push(sample.metric());
        }
        families.into_values().collect()
    }
}

// A fleet has ten thousand of them, and a `GaugeVec` takes several times as long for each.
impl Sample {
    fn family(&self) -> MetricFamily {
        let mut family = MetricFamily::default();
        family.set_name(self.name.into());
        family.set_help(self.help.into());
        family.set_field_type(MetricType::GAUGE);
        family
    }

    fn metric(&self) -> Metric {
        let pair = |(name, value): &(&str, String)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).into());
            pair.set_value(value.clone());
            pair
        };
        let mut labels: Vec<_> = self.labels.iter().map(pair).collect();
        labels.sort();
        let (mut metric, mut gauge) = (Metric::from_label(labels), Gauge::default());
        gauge.set_value(self.value as f64);
        metric.set_gauge(gauge);
        metric
    }
}
