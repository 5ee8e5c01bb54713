//! The record of what was applied. It is in the guest, so that a restore brings back both or neither.

use std::collections::BTreeMap;

use anyhow::Context;
use hostplane_engine::given::Address;
use hostplane_engine::{Data, Live, Manifest, Namespace, kinds};
use serde::{Deserialize, Serialize};

use crate::names::MANAGED;

const CONFIG_MAP: &str = "hostplane-manifests";
const ENTRY: &str = "applied.json";

#[derive(Clone, Deserialize, Serialize)]
pub struct Record {
    pub address: Address,
    pub uid: String,
    pub fingerprint: String,
}

pub struct Inventory<'a> {
    /// By the identity of each address.
    pub records: BTreeMap<[String; 4], Record>,
    namespace: Namespace<'a>,
    stored: Option<Live>,
}

impl<'a> Inventory<'a> {
    /// A damaged one counts as empty: all is then applied again, and nothing is deleted.
    pub async fn fetch(namespace: Namespace<'a>) -> anyhow::Result<Self> {
        let id = kinds::CONFIG_MAP.named(CONFIG_MAP);
        let stored: Option<Live> = namespace
            .fetch(&id)
            .await
            .with_context(|| format!("cannot read {id}"))?;
        let text = stored.as_ref().and_then(|live| live.entry(ENTRY));
        let records: Vec<Record> =
            serde_json::from_slice(&text.unwrap_or_default()).unwrap_or_default();
        let records = records
            .into_iter()
            .map(|record| (record.address.identity(), record));
        Ok(Self {
            records: records.collect(),
            namespace,
            stored,
        })
    }

    /// Sends nothing if the records are as they were.
    pub async fn store(self) -> anyhow::Result<()> {
        if self.records.is_empty() {
            return match &self.stored {
                Some(stored) => self.namespace.delete(stored).await,
                None => Ok(()),
            };
        }
        let text = serde_json::to_vec(&Vec::from_iter(self.records.values()))?;
        if self.stored.and_then(|live| live.entry(ENTRY)).as_ref() == Some(&text) {
            return Ok(());
        }
        let data = Data::from([(ENTRY.into(), text)]);
        let manifest =
            Manifest::with_data(kinds::CONFIG_MAP, CONFIG_MAP, &data).label(MANAGED, "true");
        let written = self.namespace.direct().apply(&manifest).await;
        written.with_context(|| format!("cannot write {}", manifest.id))
    }
}
