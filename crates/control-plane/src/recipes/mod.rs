//! Secrets and ConfigMaps that the plan declares and the engine generates.

pub mod encryption;
pub mod kubeconfig;
pub mod signing_key;
pub mod x509;

use anyhow::Context;
use hostplane_reconcile::{Data, Derived, Inputs, ObjectId, Recipe};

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
        self.entries.iter().map(|&key| Ok((key.into(), inputs.entry(&self.source, key)?))).collect()
    }
}

fn derived(id: ObjectId, recipe: impl Recipe + 'static) -> Derived {
    Derived { id, labels: Default::default(), outlives_owner: false, recipe: Box::new(recipe) }
}

fn text(data: &Data, key: &str) -> anyhow::Result<String> {
    let bytes = data.get(key).with_context(|| format!("it has no entry {key}"))?;
    Ok(String::from_utf8_lossy(bytes).into_owned())
}

fn input_text(inputs: &Inputs, id: &ObjectId, key: &str) -> anyhow::Result<String> {
    Ok(String::from_utf8_lossy(&inputs.entry(id, key)?).into_owned())
}

fn entries<const N: usize>(pairs: [(&str, &str); N]) -> Data {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// Joins PEM texts, which need not end in a line break.
fn join_pem(texts: impl IntoIterator<Item = anyhow::Result<String>>) -> anyhow::Result<String> {
    texts.into_iter().map(|text| Ok(format!("{}\n", text?.trim_end()))).collect()
}
