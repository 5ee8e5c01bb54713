//! Single requests to an API server.

use std::time::Duration;

use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::Value;

use crate::Metrics;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("the API server gave no answer within {TIMEOUT:?}")]
    Timeout,
    #[error("{0:?} cannot be the name of an object")]
    Name(String),
    #[error("the request is malformed")]
    Malformed(#[from] http::Error),
    #[error("the API server's answer is not JSON")]
    NotJson,
    #[error("cannot reach the API server")]
    Transport(#[source] Box<kube::Error>),
}

impl RequestError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code: 404, .. })
    }

    /// The object exists already, or has changed since it was read.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { code: 409, .. })
    }
}

/// As [`RequestError::is_conflict`], for an error that may be of any type.
pub fn is_conflict(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(RequestError::is_conflict)
        || error
            .downcast_ref()
            .is_some_and(crate::Blocked::is_conflict)
}

/// Whether a schema, a webhook or a policy has turned a write down, so that it would again.
pub fn is_denial(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(RequestError::Refused {
            code: 400 | 403 | 422,
            ..
        })
    )
}

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Get,
    Create(&'a Value),
    Replace(&'a Value),
    Apply(&'a Value),
    Merge(&'a Value),
    Delete(&'a Value),
    Evict(&'a Value),
}

pub async fn send(
    client: &kube::Client,
    metrics: &Metrics,
    path: &str,
    request: Request<'_>,
) -> Result<Value, RequestError> {
    let (method, content_type, body) = match request {
        Request::Get => (Method::GET, "application/json", None),
        Request::Create(body) | Request::Evict(body) => {
            (Method::POST, "application/json", Some(body))
        }
        Request::Replace(body) => (Method::PUT, "application/json", Some(body)),
        Request::Apply(body) => (Method::PATCH, "application/apply-patch+yaml", Some(body)),
        Request::Merge(body) => (Method::PATCH, "application/merge-patch+json", Some(body)),
        Request::Delete(body) => (Method::DELETE, "application/json", Some(body)),
    };
    let is_eviction = matches!(request, Request::Evict(_));
    let request = http::Request::builder()
        .method(&method)
        .uri(path)
        .header(CONTENT_TYPE, content_type)
        .body(
            body.map(|body| body.to_string().into_bytes())
                .unwrap_or_default(),
        )?;
    let answer = match tokio::time::timeout(TIMEOUT, client.request_text(request)).await {
        Ok(Ok(text)) => hostplane_runtime::json::answer(&text).map_err(|_| RequestError::NotJson),
        Ok(Err(kube::Error::Api(status))) => {
            // Only the cause names the disruption budget that stands in an eviction's way.
            let mut causes = status
                .details
                .into_iter()
                .flat_map(|details| details.causes);
            let cause = causes.next().filter(|_| is_eviction);
            Err(RequestError::Refused {
                code: status.code,
                message: cause.map_or(status.message, |cause| cause.message),
            })
        }
        Ok(Err(error)) => Err(RequestError::Transport(error.into())),
        Err(_) => Err(RequestError::Timeout),
    };
    let code = match &answer {
        Ok(_) if method == Method::POST => "201".into(),
        Ok(_) => "200".into(),
        Err(RequestError::Refused { code, .. }) => code.to_string(),
        Err(_) => "<error>".into(),
    };
    metrics
        .requests
        .with_label_values(&[code.as_str(), method.as_str()])
        .inc();
    answer
}
