//! The finalizer that HyperShift puts on each of its kinds.

use hostplane_api::hypershift;
use serde_json::{Value, json};

use crate::object::Fields;
use crate::{Kind, Namespace, RequestError};

pub const FINALIZER: &str = hypershift!("finalizer");

pub fn is_on(object: &Value) -> bool {
    object["metadata"]["finalizers"].items().iter().any(|name| name == FINALIZER)
}

pub async fn add(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    object: Value,
) -> Result<Value, RequestError> {
    if is_on(&object) {
        return Ok(object);
    }
    let finalizers = [object["metadata"]["finalizers"].items(), &[FINALIZER.into()]].concat();
    namespace.patch(kind, &object, json!({ "metadata": { "finalizers": finalizers } })).await
}

pub async fn remove(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    object: &Value,
) -> Result<(), RequestError> {
    if !is_on(object) {
        return Ok(());
    }
    let others: Vec<_> =
        object["metadata"]["finalizers"].items().iter().filter(|name| *name != FINALIZER).collect();
    match namespace.patch(kind, object, json!({ "metadata": { "finalizers": others } })).await {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}
