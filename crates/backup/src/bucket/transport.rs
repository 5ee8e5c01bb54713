//! The HTTP client under `object_store`.
//!
//! A cluster's owner chooses the server and can read the job's log. So answers are bounded, no
//! redirect is followed, and of a refusal only its code is told. S3's would also quote the token.

use std::error::Error;
use std::time::Duration;

use anyhow::anyhow;
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_runtime::http::client::{Clients, read_body, root_cause};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use url::Url;

use super::PART_BYTES;

const ATTEMPT_LIMIT: Duration = Duration::from_secs(200);
const MAX_CODE_BYTES: usize = 80;

pub const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(250),
        max_backoff: Duration::from_secs(4),
        base: 2.0,
    },
    max_retries: 5,
    // No attempt starts after this, so a call takes ten minutes at most.
    retry_timeout: Duration::from_secs(400),
};

#[derive(Clone, Debug)]
pub struct Transport {
    clients: Clients,
    sends_md5: bool,
}

/// Why a request failed, in words that are fit for a log.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Unanswered(String),
    #[error("{0}")]
    Code(String),
    #[error("HTTP {}", .0.as_u16())]
    Status(StatusCode),
    #[error("the answer is larger than {} MiB", PART_BYTES >> 20)]
    TooLarge,
    #[error("the server's address is not a URL")]
    Address,
}

impl Transport {
    pub async fn new(ca_bundle: Option<String>) -> anyhow::Result<Self> {
        let clients = Clients::new(ca_bundle, |client| client.timeout(ATTEMPT_LIMIT)).await?;
        Ok(Self {
            clients,
            sends_md5: false,
        })
    }

    /// Not every S3 server checks the signed sum, and a bucket with object lock demands this one.
    pub fn with_md5(self) -> Self {
        Self {
            sends_md5: true,
            ..self
        }
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(|_| lasting(Failure::Address))?;
        // A body that is whole goes with its Content-Length, which Google insists on.
        let body = body.collect().await?.to_bytes();
        let needs_md5 = self.sends_md5 && head.method == Method::PUT;
        let mut request = self
            .clients
            .for_url(&url)
            .request(head.method, url)
            .headers(head.headers);
        if needs_md5 {
            request = request.header("content-md5", BASE64_STANDARD.encode(md5::compute(&body).0));
        }

        let mut answer = request.body(body).send().await.map_err(unanswered)?;
        let body = read_body(&mut answer, PART_BYTES as usize).await;
        let body = body
            .map_err(unanswered)?
            .ok_or_else(|| lasting(Failure::TooLarge))?;
        if !answer.status().is_success() {
            return Err(refusal(answer.status(), &body));
        }
        let mut response = HttpResponse::new(body.into());
        *response.status_mut() = answer.status();
        *response.headers_mut() = std::mem::take(answer.headers_mut());
        Ok(response)
    }
}

/// The library retries this kind of error whatever the request. None of ours does harm when sent twice.
fn passing(failure: Failure) -> HttpError {
    HttpError::new(HttpErrorKind::Connect, failure)
}

fn lasting(failure: Failure) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, failure)
}

fn unanswered(error: reqwest::Error) -> HttpError {
    let wrap = if error.is_builder() { lasting } else { passing };
    wrap(Failure::Unanswered(root_cause(error)))
}

/// All three services put a code into the element `Code`.
fn refusal(status: StatusCode, body: &[u8]) -> HttpError {
    let body = String::from_utf8_lossy(body);
    let code = body
        .split_once("<Code>")
        .and_then(|(_, rest)| Some(rest.split_once("</Code>")?.0));
    let code = code.filter(|code| {
        (1..=MAX_CODE_BYTES).contains(&code.len())
            && code
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._".contains(c))
    });
    let may_pass = status.is_server_error()
        || matches!(
            status,
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS
        )
        || code == Some("RequestTimeout");
    let failure = code.map_or(Failure::Status(status), |code| Failure::Code(code.into()));
    if may_pass {
        passing(failure)
    } else {
        lasting(failure)
    }
}

/// The library's own text may quote a URL, an answer or a credential, so only known causes are told.
pub fn explain(error: object_store::Error) -> anyhow::Error {
    let first: &(dyn Error + 'static) = &error;
    let known = std::iter::successors(Some(first), |&cause| cause.source())
        .find(|cause| cause.is::<Failure>() || cause.is::<hostplane_aws::Error>());
    match (known, &error) {
        (Some(cause), _) => anyhow!("{cause}"),
        (None, object_store::Error::NotFound { .. }) => anyhow!("it does not exist"),
        (None, object_store::Error::PermissionDenied { .. }) => anyhow!("access is denied"),
        (None, _) => {
            anyhow!("the credentials are unusable, or the answer is malformed or reports a failure")
        }
    }
}
