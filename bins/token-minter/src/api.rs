//! Requests with a deadline. No error quotes a successful answer, which may hold a secret.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{Method, Request};
use kube::Client;
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Refused(String),
    #[error("the API server gave no answer within {TIMEOUT:?}")]
    Timeout,
    #[error("the API server's answer is not JSON")]
    NotJson,
    #[error("the request is malformed")]
    Malformed(#[from] http::Error),
    #[error("cannot reach the API server")]
    Transport(#[source] Box<kube::Error>),
}

pub async fn get(client: &Client, path: &str) -> Result<Value, Error> {
    send(client, Method::GET, path, Vec::new()).await
}

pub async fn post(client: &Client, path: &str, body: &Value) -> Result<Value, Error> {
    send(client, Method::POST, path, body.to_string().into_bytes()).await
}

async fn send(client: &Client, method: Method, path: &str, body: Vec<u8>) -> Result<Value, Error> {
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header(CONTENT_TYPE, "application/json");
    let answer = tokio::time::timeout(TIMEOUT, client.request_text(request.body(body)?));
    match answer.await.map_err(|_| Error::Timeout)? {
        Ok(text) => serde_json::from_str(&text).map_err(|_| Error::NotJson),
        Err(kube::Error::Api(status)) => Err(match status.code {
            404 => Error::NotFound(status.message),
            409 => Error::Conflict(status.message),
            _ => Error::Refused(status.message),
        }),
        Err(error) => Err(Error::Transport(error.into())),
    }
}
