//! Labelled counters and histograms that take no lock, as the library's own do.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, &'static str)>;

/// A counter for each combination of label values. All are there from the start, so that a rate
/// sees the first increase.
pub struct Counters<const LABELS: usize> {
    values: [&'static [&'static str]; LABELS],
    counters: Vec<Counter>,
}

impl<const LABELS: usize> Counters<LABELS> {
    pub fn new(
        registry: &mut Registry,
        (name, help): (&str, &str),
        labels: [(&'static str, &'static [&'static str]); LABELS],
    ) -> Self {
        let combinations = labels.iter().fold(vec![Labels::new()], |starts, (label, values)| {
            let longer = |start: Labels| {
                values.iter().map(move |value| [start.as_slice(), &[(*label, *value)]].concat())
            };
            starts.into_iter().flat_map(longer).collect()
        });
        let family = Family::<Labels, Counter>::default();
        let counters = combinations.iter().map(|set| family.get_or_create_owned(set)).collect();
        registry.register(name, help, family);
        Self { values: labels.map(|(_, values)| values), counters }
    }

    pub fn count(&self, labels: [&str; LABELS]) {
        let index = self.values.iter().zip(labels).try_fold(0, |index, (values, label)| {
            Some(index * values.len() + values.iter().position(|value| *value == label)?)
        });
        if let Some(counter) = index.and_then(|index| self.counters.get(index)) {
            counter.inc();
        }
    }
}

#[derive(Clone, Debug)]
pub struct Histogram {
    /// Each upper bound, and how many values fell between it and the one before.
    buckets: Arc<[(f64, AtomicU64)]>,
    sum: Counter<f64, AtomicU64>,
}

impl Histogram {
    pub fn new(registry: &mut Registry, (name, help): (&str, &str), bounds: &[f64]) -> Self {
        let bounds = bounds.iter().chain([&f64::INFINITY]);
        let buckets = bounds.map(|bound| (*bound, AtomicU64::new(0))).collect();
        let histogram = Self { buckets, sum: Counter::default() };
        registry.register(name, help, histogram.clone());
        histogram
    }

    pub fn observe(&self, value: f64) {
        if let Some((_, count)) = self.buckets.iter().find(|(bound, _)| value <= *bound) {
            count.fetch_add(1, Ordering::Relaxed);
            self.sum.inc_by(value);
        }
    }
}

impl EncodeMetric for Histogram {
    fn encode(&self, mut encoder: MetricEncoder) -> std::fmt::Result {
        let read = |(bound, count): &(f64, AtomicU64)| (*bound, count.load(Ordering::Relaxed));
        let buckets: Vec<_> = self.buckets.iter().map(read).collect();
        let count = buckets.iter().map(|(_, count)| count).sum();
        encoder.encode_histogram::<NoLabelSet>(self.sum.get(), count, &buckets, None)
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}
