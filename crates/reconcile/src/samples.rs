//! Gauges about the controllers' subjects. Each pass replaces its own, so none outlives its subject.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{IntGaugeVec, Opts};

use crate::Subject;

pub struct Sample {
    pub name: &'static str,
    pub help: &'static str,
    /// All samples of a name have the same labels, in the same order.
    pub labels: Vec<(&'static str, String)>,
    pub value: i64,
}

type ByTopic = BTreeMap<(&'static str, Subject), Vec<Sample>>;

#[derive(Clone, Default)]
pub(crate) struct Samples(Arc<Mutex<ByTopic>>);

impl Samples {
    pub(crate) fn replace(&self, topic: &'static str, subject: Subject, samples: Vec<Sample>) {
        let mut all = self.0.lock();
        if samples.is_empty() {
            all.remove(&(topic, subject));
        } else {
            all.insert((topic, subject), samples);
        }
    }
}

impl Collector for Samples {
    fn desc(&self) -> Vec<&Desc> {
        Vec::new()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let mut families = BTreeMap::new();
        for Sample { name, help, labels, value } in self.0.lock().values().flatten() {
            let (keys, values): (Vec<_>, Vec<_>) =
                labels.iter().map(|(key, value)| (*key, value.as_str())).unzip();
            let family =
                families.entry(*name).or_insert_with(|| IntGaugeVec::new(Opts::new(*name, *help), &keys));
            if let Ok(Ok(gauge)) = family.as_ref().map(|family| family.get_metric_with_label_values(&values))
            {
                gauge.set(*value);
            }
        }
        families.values().flatten().flat_map(Collector::collect).collect()
    }
}
