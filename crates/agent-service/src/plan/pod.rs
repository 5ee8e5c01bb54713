//! What the three workloads' pods have in common.

use hostplane_engine::object::Fields;
use hostplane_engine::{ObjectId, kinds};
use serde_json::{Value, json};

use crate::names::Server;
use crate::settings::Settings;

pub struct Container {
    fields: Value,
    variables: Vec<Value>,
    mounts: Vec<Value>,
    volumes: Vec<Value>,
}

impl Container {
    pub fn new(name: &str, image: &str, ports: &[u16]) -> Self {
        let ports: Value = ports
            .iter()
            .map(|port| json!({ "containerPort": port, "protocol": "TCP" }))
            .collect();
        let fields = json!({ "name": name, "image": image, "ports": ports });
        Self {
            fields,
            variables: Vec::new(),
            mounts: Vec::new(),
            volumes: Vec::new(),
        }
    }

    /// One of the two servers, which on OpenShift serve HTTPS.
    pub fn serving(
        server: Server,
        image: &str,
        settings: &Settings,
        [ready, live]: [&str; 2],
    ) -> Self {
        let mut container = Self::new(server.name, image, &[server.port, server.http_port]);
        let mut liveness = probe(live, server.port, settings.is_openshift);
        liveness["initialDelaySeconds"] = 30.into();
        container.set(
            "readinessProbe",
            probe(ready, server.port, settings.is_openshift),
        );
        container.set("livenessProbe", liveness);
        container
    }

    pub fn set(&mut self, field: &str, value: Value) {
        self.fields[field] = value;
    }

    pub fn request(&mut self, cpu: &str, memory: &str) {
        self.set(
            "resources",
            json!({ "requests": { "cpu": cpu, "memory": memory } }),
        );
    }

    /// The kubelet would expand `$(NAME)` and `$$`, so `$` is escaped.
    pub fn variable(&mut self, name: &str, value: impl ToString) {
        self.variables
            .push(json!({ "name": name, "value": value.to_string().replace('$', "$$") }));
    }

    pub fn secret_variable(&mut self, name: &str, secret: &ObjectId, key: &str) {
        let source = json!({ "secretKeyRef": { "name": secret.name, "key": key } });
        self.variables
            .push(json!({ "name": name, "valueFrom": source }));
    }

    /// `source` is null for the volume of a claim template.
    pub fn mount(&mut self, volume: &str, path: &str, mut source: Value) -> &mut Value {
        if !source.is_null() {
            source["name"] = volume.into();
            self.volumes.push(source);
        }
        self.mounts
            .push_mut(json!({ "name": volume, "mountPath": path }))
    }
}

pub fn probe(path: &str, port: u16, is_https: bool) -> Value {
    json!({ "httpGet": { "path": path, "port": port, "scheme": if is_https { "HTTPS" } else { "HTTP" } } })
}

/// The source of a volume.
pub fn source(id: &ObjectId) -> Value {
    match id.kind {
        kind if kind == kinds::SECRET => json!({ "secret": { "secretName": id.name } }),
        kind if kind == kinds::CLAIM => {
            json!({ "persistentVolumeClaim": { "claimName": id.name } })
        }
        _ => json!({ "configMap": { "name": id.name } }),
    }
}

/// A workload's spec, with one replica.
pub fn workload(
    labels: &Value,
    account: &str,
    settings: &Settings,
    containers: Vec<Container>,
) -> Value {
    let volumes: Value = containers
        .iter()
        .flat_map(|container| container.volumes.clone())
        .collect();
    let containers = containers.into_iter().map(
        |Container {
             mut fields,
             variables,
             mounts,
             ..
         }| {
            if !variables.is_empty() {
                fields["env"] = variables.into();
            }
            fields["volumeMounts"] = mounts.into();
            fields
        },
    );
    let mut pod = json!({ "serviceAccountName": account, "containers": containers.collect::<Value>(), "volumes": volumes });
    // OpenShift gives each service account its own.
    if !settings.is_openshift && !settings.own_pod["imagePullSecrets"].items().is_empty() {
        pod["imagePullSecrets"] = settings.own_pod["imagePullSecrets"].clone();
    }
    json!({
        "replicas": 1,
        "selector": { "matchLabels": labels },
        "template": { "metadata": { "labels": labels }, "spec": pod },
    })
}

/// The spec of a server's workload, which has volumes to write to and runs where the operator may.
pub fn server_workload(
    server: Server,
    account: &str,
    settings: &Settings,
    containers: Vec<Container>,
) -> Value {
    let mut spec = workload(
        &json!({ "app": server.name }),
        account,
        settings,
        containers,
    );
    let pod = &mut spec["template"]["spec"];
    if !settings.is_openshift {
        pod["securityContext"] = json!({ "fsGroup": 0 });
    }
    for field in ["nodeSelector", "tolerations"] {
        if let Some(value) = settings.own_pod.get(field) {
            pod[field] = value.clone();
        }
    }
    spec
}
