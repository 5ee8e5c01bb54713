//! Requests for objects of kinds that only a file names.

use std::time::Duration;

use anyhow::{Context, anyhow};
use hostplane_runtime::kube_client;
use http::Method;
use serde_json::Value;

const REQUEST_LIMIT: Duration = Duration::from_secs(15);

pub struct Api(kube::Client);

impl Api {
    pub async fn connect(user_agent: &'static str) -> anyhow::Result<Self> {
        kube_client::ambient(user_agent).await.map(Self)
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Option<Value>> {
        match self.send(Method::GET, path, &Value::Null).await? {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            answer => Ok(Some(
                answer
                    .map_err(plainly)
                    .with_context(|| format!("GET {path}"))?,
            )),
        }
    }

    /// A `PATCH` is a merge patch.
    pub async fn write(&self, method: Method, path: &str, body: &Value) -> anyhow::Result<()> {
        let answer = self.send(method.clone(), path, body).await?;
        answer
            .map(drop)
            .map_err(plainly)
            .with_context(|| format!("{method} {path}"))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> anyhow::Result<kube::Result<Value>> {
        let format = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into()
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", format)
            .body(body)?;
        let answer = tokio::time::timeout(REQUEST_LIMIT, self.0.request(request)).await;
        answer
            .ok()
            .with_context(|| format!("{path}: no answer within {REQUEST_LIMIT:?}"))
    }
}

fn plainly(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow!(status.message),
        other => other.into(),
    }
}
