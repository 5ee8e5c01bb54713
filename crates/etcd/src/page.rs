//! What a member tells only over HTTP.

use anyhow::{anyhow, ensure};
use bytes::Bytes;
use http::Request;
use http::header::HOST;
use http_body_util::{BodyExt, Empty, Limited};

use crate::{Dialer, Endpoint, Protocol, REQUEST_TIMEOUT};

const MAX_BYTES: usize = 4 << 20;

/// Such as `/metrics` or `/version`.
pub async fn page(dialer: &Dialer, endpoint: &Endpoint, path: &str) -> anyhow::Result<Bytes> {
    let read = async {
        let stream = dialer.dial(endpoint, Protocol::Http1).await?;
        let request = Request::get(path)
            .header(HOST, endpoint.to_string())
            .body(Empty::<Bytes>::new())?;
        let answer = hostplane_runtime::http::client::send_over(stream, request).await?;
        ensure!(
            answer.status().is_success(),
            "it answers {}",
            answer.status()
        );
        let body = Limited::new(answer.into_body(), MAX_BYTES).collect().await;
        Ok(body.map_err(anyhow::Error::from_boxed)?.to_bytes())
    };
    tokio::time::timeout(REQUEST_TIMEOUT, read)
        .await
        .map_err(|_| anyhow!("no answer within {REQUEST_TIMEOUT:?}"))?
}
