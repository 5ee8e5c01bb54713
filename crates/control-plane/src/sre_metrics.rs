//! The metrics set that an administrator writes into a ConfigMap.

use std::collections::BTreeMap;

use anyhow::Context;
use hostplane_api::views;
use hostplane_engine::{ObjectId, kinds};
use hostplane_runtime::yaml;
use serde_json::Value;

pub const ENTRY: &str = "config";

pub fn config_map() -> ObjectId {
    kinds::CONFIG_MAP.named("sre-metric-set")
}

/// The relabelings of each component. They are passed on unread.
#[derive(Default)]
pub struct Set(BTreeMap<String, Vec<Value>>);

impl Set {
    /// An empty text has none.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let documents = yaml::documents(text).with_context(|| config_map().to_string())?;
        Ok(Self(documents.first().map(views::read).unwrap_or_default()))
    }

    pub fn rules(&self, component: &str) -> Vec<Value> {
        self.0.get(component).cloned().unwrap_or_default()
    }
}
