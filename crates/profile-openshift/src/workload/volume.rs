use hostplane_engine::object::Fields;
use hostplane_engine::{ObjectId, kinds};
use serde_json::{Value, json};

/// Mounting it in a container adds it to the pod. Of two with one name, the first counts.
#[derive(Clone)]
pub struct Volume {
    pub(super) name: String,
    /// Such as `secret`, and its settings.
    source: Option<(&'static str, Value)>,
}

impl Volume {
    pub fn secret(name: &str) -> Self {
        Self::of_kind(
            name,
            "secret",
            json!({ "secretName": name, "defaultMode": 0o640 }),
        )
    }

    pub fn config_map(name: &str) -> Self {
        Self::of_kind(
            name,
            "configMap",
            json!({ "name": name, "defaultMode": 0o644 }),
        )
    }

    pub fn empty(name: &str) -> Self {
        Self::of_kind(name, "emptyDir", json!({}))
    }

    pub fn in_memory(name: &str) -> Self {
        Self::of_kind(name, "emptyDir", json!({ "medium": "Memory" }))
    }

    /// One that another container, or a StatefulSet's claim, brings.
    pub fn existing(name: &str) -> Self {
        Self {
            name: name.into(),
            source: None,
        }
    }

    /// Any other, such as `projected` or `csi`.
    pub fn of_kind(name: &str, kind: &'static str, settings: Value) -> Self {
        Self {
            name: name.into(),
            source: Some((kind, settings)),
        }
    }

    /// Without this, it has the name of its Secret or ConfigMap.
    pub fn named(self, name: &str) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }

    /// Shows this entry under that name, and none that is not asked for.
    pub fn item(mut self, key: &str, path: &str) -> Self {
        if let Some((_, settings)) = &mut self.source {
            super::push(&mut settings["items"], json!({ "key": key, "path": path }));
        }
        self
    }

    pub fn optional(mut self) -> Self {
        if let Some((_, settings)) = &mut self.source {
            settings["optional"] = true.into();
        }
        self
    }

    pub(super) fn is_local(&self) -> bool {
        matches!(self.source, Some(("emptyDir" | "hostPath", _)))
    }

    pub(super) fn is_defined(&self) -> bool {
        self.source.is_some()
    }

    pub(super) fn to_json(&self) -> Value {
        let source = self
            .source
            .iter()
            .map(|(kind, settings)| (*kind, settings.clone()));
        source
            .chain([("name", self.name.as_str().into())])
            .collect()
    }

    /// The Secrets and ConfigMaps that it shows.
    pub(super) fn sources(&self) -> Vec<ObjectId> {
        let projected = |source: &Value| {
            let secret = source["secret"]["name"]
                .as_str()
                .map(|name| kinds::SECRET.named(name));
            secret.or(source["configMap"]["name"]
                .as_str()
                .map(|name| kinds::CONFIG_MAP.named(name)))
        };
        match &self.source {
            Some(("secret", settings)) => vec![kinds::SECRET.named(settings["secretName"].text())],
            Some(("configMap", settings)) => vec![kinds::CONFIG_MAP.named(settings["name"].text())],
            Some(("projected", settings)) => settings["sources"]
                .items()
                .iter()
                .filter_map(projected)
                .collect(),
            _ => Vec::new(),
        }
    }
}
