//! The metrics set that an administrator writes into a ConfigMap.

use anyhow::Context;
use hostplane_engine::{ObjectId, kinds};
use serde_json::Value;

pub const ENTRY: &str = "config";

pub fn config_map() -> ObjectId {
    kinds::CONFIG_MAP.named("sre-metric-set")
}

/// A list of relabelings for each component. An empty text has none.
pub fn parse(text: &str) -> anyhow::Result<Value> {
    let documents =
        hostplane_runtime::yaml::documents(text).with_context(|| config_map().to_string())?;
    Ok(documents.into_iter().next().unwrap_or_default())
}
