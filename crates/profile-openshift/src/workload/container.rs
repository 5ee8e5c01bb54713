use std::collections::BTreeSet;
use std::fmt::Display;

use hostplane_runtime::links;
use serde_json::{Value, json};

use super::{Probe, Volume, push};

/// The flags with which a leader outlasts a minute without the API server.
pub const PATIENT_ELECTION: &str = "--leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s --leader-elect-retry-period=26s";

/// A user's text as a variable's value or an argument, where the kubelet would expand `$(NAME)` and `$$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// Methods that take `&'static str` split it at white space, so that no user's text is ever split.
#[derive(Clone)]
pub struct Container {
    pub(super) body: Value,
    pub(super) volumes: Vec<Volume>,
}

impl Container {
    pub fn new(name: &str, image: String) -> Self {
        Self {
            body: json!({ "name": name, "image": image }),
            volumes: Vec::new(),
        }
    }

    /// A pod's `containers` and `volumes`, for one outside the control plane.
    pub fn with_volumes(containers: &[Self]) -> (Value, Value) {
        let mut names = BTreeSet::new();
        let volumes = containers.iter().flat_map(|container| &container.volumes);
        let volumes = volumes
            .filter(|volume| names.insert(&volume.name))
            .map(Volume::to_json);
        (
            containers
                .iter()
                .map(|container| container.body.clone())
                .collect(),
            volumes.collect(),
        )
    }

    /// Adds to the command.
    pub fn command(self, words: &'static str) -> Self {
        words.split_whitespace().fold(self, Self::command_word)
    }

    pub fn command_word(self, word: &str) -> Self {
        self.with_item("command", word.into())
    }

    /// A subcommand of our own binary.
    pub fn own_command(self, words: &'static str) -> Self {
        self.command_word(&links::path(links::CONTROL_PLANE_OPERATOR))
            .command(words)
    }

    /// Runs it with bash. Hand it a user's text by [`Self::env`], and never in the script itself.
    pub fn script(self, script: &str) -> Self {
        self.command("/bin/bash").args("-c").arg(script)
    }

    pub fn args(self, words: &'static str) -> Self {
        words.split_whitespace().fold(self, Self::arg)
    }

    pub fn arg(self, word: &str) -> Self {
        self.with_item("args", word.into())
    }

    pub fn arg_list(self, words: Vec<String>) -> Self {
        words
            .iter()
            .fold(self, |container, word| container.arg(word))
    }

    /// `--name=value`
    pub fn flag(self, name: &str, value: impl Display) -> Self {
        self.arg(&format!("--{name}={value}"))
    }

    /// `--name value`, as two arguments.
    pub fn option(self, name: &str, value: impl Display) -> Self {
        self.arg(&format!("--{name}")).arg(&value.to_string())
    }

    /// Replaces an earlier value.
    pub fn env(self, name: &str, value: impl Display) -> Self {
        self.variable(name, "value", value.to_string().into())
    }

    pub fn env_list(self, variables: Vec<(&str, String)>) -> Self {
        variables
            .into_iter()
            .fold(self, |container, (name, value)| container.env(name, value))
    }

    /// A field of the pod, such as `metadata.namespace`.
    pub fn env_field(self, name: &str, path: &str) -> Self {
        self.env_from(
            name,
            json!({ "fieldRef": { "apiVersion": "v1", "fieldPath": path } }),
        )
    }

    pub fn env_from(self, name: &str, source: Value) -> Self {
        self.variable(name, "valueFrom", source)
    }

    /// The name may be empty.
    pub fn port(self, name: &str, number: u16) -> Self {
        let mut port = json!({ "containerPort": number, "protocol": "TCP" });
        if !name.is_empty() {
            port["name"] = name.into();
        }
        self.with_item("ports", port)
    }

    pub fn requests(self, cpu: &str, memory: &str) -> Self {
        self.set(
            "resources",
            json!({ "requests": { "cpu": cpu, "memory": memory } }),
        )
    }

    pub fn mount(self, volume: Volume, path: &str) -> Self {
        self.mounted(volume, path, None)
    }

    pub fn mount_read_only(self, volume: Volume, path: &str) -> Self {
        self.mounted(volume, path, Some(("readOnly", true.into())))
    }

    /// What the container mounts below the path, the node sees too.
    pub fn mount_shared(self, volume: Volume, path: &str) -> Self {
        self.mounted(
            volume,
            path,
            Some(("mountPropagation", "Bidirectional".into())),
        )
    }

    /// One file or folder of the volume.
    pub fn mount_part(self, volume: Volume, part: &str, path: &str) -> Self {
        self.mounted(volume, path, Some(("subPath", part.into())))
    }

    /// The management cluster's authorities, where it has put them into the namespace, replace the image's.
    pub fn trusts_management(self) -> Self {
        let bundle = Volume::config_map("openshift-config-managed-trusted-ca-bundle").optional();
        self.mount_read_only(
            bundle.item("ca-bundle.crt", "tls-ca-bundle.pem"),
            "/etc/pki/ca-trust/extracted/pem",
        )
    }

    pub fn liveness(self, probe: Probe) -> Self {
        self.set("livenessProbe", probe.0)
    }

    pub fn readiness(self, probe: Probe) -> Self {
        self.set("readinessProbe", probe.0)
    }

    pub fn startup(self, probe: Probe) -> Self {
        self.set("startupProbe", probe.0)
    }

    pub fn working_dir(self, path: &str) -> Self {
        self.set("workingDir", path.into())
    }

    /// No capabilities, and no way to gain any.
    pub fn unprivileged(self) -> Self {
        self.set(
            "securityContext",
            json!({ "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } }),
        )
    }

    /// For a field that has no method.
    pub fn set(mut self, field: &str, value: Value) -> Self {
        self.body[field] = value;
        self
    }

    pub fn when(self, holds: bool, change: impl FnOnce(Self) -> Self) -> Self {
        if holds { change(self) } else { self }
    }

    pub fn with<T>(self, value: Option<T>, change: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => change(self, value),
            None => self,
        }
    }

    fn variable(mut self, name: &str, field: &str, value: Value) -> Self {
        let variable = json!({ "name": name, field: value });
        let mut earlier = self
            .body
            .get_mut("env")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        match earlier.find(|earlier| earlier["name"] == name) {
            Some(earlier) => *earlier = variable,
            None => push(&mut self.body["env"], variable),
        }
        self
    }

    fn mounted(mut self, volume: Volume, path: &str, more: Option<(&str, Value)>) -> Self {
        let fields = [
            ("name", volume.name.as_str().into()),
            ("mountPath", path.into()),
        ];
        self.volumes.push(volume);
        self.with_item("volumeMounts", fields.into_iter().chain(more).collect())
    }

    fn with_item(mut self, list: &str, item: Value) -> Self {
        push(&mut self.body[list], item);
        self
    }
}
