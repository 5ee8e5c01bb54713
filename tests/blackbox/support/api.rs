//! A blocking client of an API server.

use std::path::Path;
use std::time::Duration;

use hostplane_engine::Kind;
use http::Method;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub struct Api {
    client: kube::Client,
    runtime: Runtime,
}

#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

impl Api {
    pub fn new(kubeconfig: &Path) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        Self {
            client: runtime
                .block_on(hostplane_runtime::kube_client::from_file(
                    kubeconfig, "test",
                ))
                .unwrap(),
            runtime,
        }
    }

    pub fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value, Refusal> {
        let content_type = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type);
        match self
            .runtime
            .block_on(self.client.request_text(request.body(body).unwrap()))
        {
            Ok(text) => Ok(hostplane_runtime::json::answer(&text).unwrap_or(text.into())),
            Err(kube::Error::Api(status)) => Err(Refusal {
                code: status.code,
                message: status.message,
            }),
            Err(error) => Err(Refusal {
                code: 0,
                message: error.to_string(),
            }),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        match self.send(Method::GET, path, &Value::Null) {
            Err(Refusal { code: 404, .. }) => None,
            answer => Some(answer.unwrap()),
        }
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: &Value) -> Value {
        self.send(Method::POST, collection, object).unwrap()
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.send(Method::PATCH, path, patch).unwrap()
    }

    /// A stand-in for another project's kind.
    pub fn define_without_schema(&self, kind: &Kind) {
        self.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &schemaless_crd(kind),
        );
    }

    /// As [`Self::is_ready`], where a connection may hang.
    #[allow(dead_code, reason = "for `make bench`")]
    pub fn answers_within(&self, limit: Duration) -> bool {
        let request = http::Request::get("/readyz").body(Vec::new()).unwrap();
        let answer = async { tokio::time::timeout(limit, self.client.request_text(request)).await };
        matches!(self.runtime.block_on(answer), Ok(Ok(_)))
    }

    pub fn is_ready(&self) -> bool {
        self.send(Method::GET, "/readyz", &Value::Null).is_ok()
    }
}

pub fn schemaless_crd(kind: &Kind) -> Value {
    let Kind {
        name: kind,
        group,
        version,
        plural,
        is_namespaced,
    } = *kind;
    let scope = if is_namespaced {
        "Namespaced"
    } else {
        "Cluster"
    };
    let version = json!({
        "name": version,
        "served": true,
        "storage": true,
        "schema": { "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } },
        "subresources": { "status": {} },
    });
    let names = json!({ "kind": kind, "plural": plural });
    let spec = json!({ "group": group, "scope": scope, "names": names, "versions": [version] });
    // Groups under k8s.io need this.
    let approval = json!({ "api-approved.kubernetes.io": "unapproved, a stand-in for tests" });
    json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": format!("{plural}.{group}"), "annotations": approval }, "spec": spec })
}
