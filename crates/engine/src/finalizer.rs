//! Finalizers. The free functions are about the one that HyperShift puts on each of its kinds.

use hostplane_api::hypershift;
use serde_json::{Value, json};

use crate::object::Fields;
use crate::{Kind, Namespace, RequestError};

pub const FINALIZER: &str = hypershift!("finalizer");

#[derive(Clone, Copy)]
pub struct Finalizer(pub &'static str);

impl Finalizer {
    pub fn is_on(self, object: &Value) -> bool {
        object["metadata"]["finalizers"]
            .items()
            .iter()
            .any(|name| name == self.0)
    }

    pub async fn add(
        self,
        namespace: Namespace<'_>,
        kind: &'static Kind,
        object: Value,
    ) -> Result<Value, RequestError> {
        if self.is_on(&object) {
            return Ok(object);
        }
        let finalizers = [object["metadata"]["finalizers"].items(), &[self.0.into()]].concat();
        namespace
            .patch(
                kind,
                &object,
                json!({ "metadata": { "finalizers": finalizers } }),
            )
            .await
    }

    pub async fn remove(
        self,
        namespace: Namespace<'_>,
        kind: &'static Kind,
        object: &Value,
    ) -> Result<(), RequestError> {
        if !self.is_on(object) {
            return Ok(());
        }
        let others: Vec<_> = object["metadata"]["finalizers"]
            .items()
            .iter()
            .filter(|name| *name != self.0)
            .collect();
        match namespace
            .patch(
                kind,
                object,
                json!({ "metadata": { "finalizers": others } }),
            )
            .await
        {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }
}

pub fn is_on(object: &Value) -> bool {
    Finalizer(FINALIZER).is_on(object)
}

pub async fn add(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    object: Value,
) -> Result<Value, RequestError> {
    Finalizer(FINALIZER).add(namespace, kind, object).await
}

pub async fn remove(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    object: &Value,
) -> Result<(), RequestError> {
    Finalizer(FINALIZER).remove(namespace, kind, object).await
}
