//! Secrets and ConfigMaps that the plan declares and the engine generates.

pub mod encryption;

pub mod kubeconfig;
pub mod signing_key;
pub mod succession;
pub mod x509;

use anyhow::Context;
use hostplane_engine::{Data, Derived, Inputs, Live, Marks, ObjectId, Recipe, Supply, hash};
use hostplane_pki::Style;

use crate::hypershift;

/// A copy of some entries of another Secret.
pub fn copy(id: ObjectId, source: ObjectId, entries: &'static [&'static str]) -> Derived {
    derived(id, Copied { source, entries })
}

struct Copied {
    source: ObjectId,
    entries: &'static [&'static str],
}

impl Recipe for Copied {
    fn derive(&self, _: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        self.entries
            .iter()
            .map(|&key| Ok((key.into(), inputs.entry(&self.source, key)?)))
            .collect()
    }
}

/// With the hash annotation that HyperShift puts on every manifest of a component.
pub fn stamped(derived: Derived) -> Derived {
    Derived {
        recipe: Box::new(Stamped(derived.recipe)),
        ..derived
    }
}

struct Stamped(Box<dyn Recipe>);

impl Recipe for Stamped {
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        self.0.derive(current, inputs)
    }

    fn marks(&self, entries: &Data, inputs: &Inputs) -> anyhow::Result<Marks> {
        Ok(stamp(self.0.marks(entries, inputs)?, entries))
    }

    fn supersedes(&self, live: &Live) -> bool {
        self.0.supersedes(live)
    }

    fn supply(&self) -> Option<Supply> {
        self.0.supply()
    }
}

pub fn stamp(mut marks: Marks, entries: &Data) -> Marks {
    let hashes: String = entries.values().map(hash::of_text).collect();
    marks
        .annotations
        .insert(hypershift!("desired-state-hash"), hash::of_text(hashes));
    marks
}

fn key_supply(style: Style) -> Option<Supply> {
    (style == Style::HyperShift).then_some(Supply {
        order: hostplane_pki::order_keys,
        is_pending: hostplane_pki::is_key_pending,
    })
}

pub fn derived(id: ObjectId, recipe: impl Recipe + 'static) -> Derived {
    Derived {
        id,
        labels: Default::default(),
        outlives_owner: false,
        recipe: Box::new(recipe),
    }
}

pub fn text(data: &Data, key: &str) -> anyhow::Result<String> {
    let bytes = data
        .get(key)
        .with_context(|| format!("it has no entry {key}"))?;
    Ok(String::from_utf8_lossy(bytes).into_owned())
}

pub fn input_text(inputs: &Inputs, id: &ObjectId, key: &str) -> anyhow::Result<String> {
    Ok(String::from_utf8_lossy(&inputs.entry(id, key)?).into_owned())
}

pub fn entries<const N: usize>(pairs: [(&str, &str); N]) -> Data {
    pairs
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// Joins PEM texts, which need not end in a line break.
pub fn join_pem(texts: impl IntoIterator<Item = anyhow::Result<String>>) -> anyhow::Result<String> {
    texts
        .into_iter()
        .map(|text| Ok(format!("{}\n", text?.trim_end())))
        .collect()
}
