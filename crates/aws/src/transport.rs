//! Sending a request: limits, retries, and what an error's answer says.

use std::time::Duration;

use hostplane_runtime::{describe, trust};
use jiff::Timestamp;
use reqwest::{RequestBuilder, redirect};
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};
use url::{Host, Url};

use crate::credentials::Credentials;
use crate::request::Request;
use crate::service::Service;
use crate::sign::Signer;
use crate::xml::Element;
use crate::{Error, Kind, Result, Variables};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const ATTEMPT_LIMIT: Duration = Duration::from_secs(20);
const CALL_LIMIT: Duration = Duration::from_secs(60);
/// S3's requests carry megabytes, so they may take this many times as long.
const TRANSFER_FACTOR: u32 = 10;
const MAX_ANSWER_MIB: usize = 8;
const RETRIES: u32 = 5;
/// The longest pause before the first retry. It doubles with each.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub struct Transport {
    pub variables: Variables,
    clients: OnceCell<Clients>,
}

pub struct Answer {
    pub headers: reqwest::header::HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }
}

pub struct Clients {
    /// Follows the proxy variables.
    remote: reqwest::Client,
    pub direct: reqwest::Client,
}

impl Transport {
    pub fn new(variables: Variables) -> Self {
        Self {
            variables,
            clients: OnceCell::new(),
        }
    }

    pub async fn clients(&self) -> Result<&Clients> {
        let failed = |error: &(dyn std::error::Error + 'static)| {
            Error::other("setting up TLS", describe(error))
        };
        let make = || async {
            let bundle = self
                .variables
                .get("AWS_CA_BUNDLE")
                .unwrap_or(trust::POD_BUNDLE)
                .to_owned();
            let tls =
                tokio::task::spawn_blocking(move || trust::client(&[trust::POD_BUNDLE, &bundle]))
                    .await;
            let tls = tls
                .map_err(|error| failed(&error))?
                .map_err(|error| failed(&error))?;
            let builder = || {
                reqwest::Client::builder()
                    .tls_backend_preconfigured(tls.clone())
                    .user_agent("hostplane")
                    .redirect(redirect::Policy::none())
                    .connect_timeout(CONNECT_LIMIT)
                    .timeout(ATTEMPT_LIMIT)
            };
            let build =
                |builder: reqwest::ClientBuilder| builder.build().map_err(|error| failed(&error));
            Ok(Clients {
                remote: build(builder())?,
                direct: build(builder().no_proxy())?,
            })
        };
        self.clients.get_or_try_init(make).await
    }

    /// Each action that we use does no harm when it is sent twice.
    pub async fn send(
        &self,
        request: &Request,
        region: &str,
        credentials: Option<&Credentials>,
    ) -> Result<Answer> {
        let Request {
            action, service, ..
        } = *request;
        let (mut url, region) = service
            .locate(region, &self.variables)
            .map_err(|problem| Error::other(action, problem))?;
        url.set_path(&format!(
            "{}/{}",
            url.path().trim_end_matches('/'),
            request.path
        ));
        url.set_query(
            Some(request.query.encode())
                .filter(|query| !query.is_empty())
                .as_deref(),
        );
        let clients = self.clients().await?;
        let client = if is_loopback(&url) {
            &clients.direct
        } else {
            &clients.remote
        };

        let factor = if service == Service::S3 {
            TRANSFER_FACTOR
        } else {
            1
        };
        let attempt = || {
            let signer = |credentials| Signer {
                credentials,
                service: service.name(),
                region,
                now: Timestamp::now(),
            };
            let headers = credentials.map_or_else(
                || request.headers.clone(),
                |known| signer(known).headers(request, &url),
            );
            let bare = client
                .request(request.method.clone(), url.clone())
                .body(request.body.clone())
                .timeout(ATTEMPT_LIMIT * factor);
            answer_to(
                action,
                headers
                    .into_iter()
                    .fold(bare, |http, (name, value)| http.header(name, value)),
            )
        };
        let attempts = async {
            for retry in 0..RETRIES {
                match attempt().await {
                    Err(error) if error.is_passing() => sleep(pause(retry)).await,
                    outcome => return outcome,
                }
            }
            attempt().await
        };
        timeout(CALL_LIMIT * factor, attempts)
            .await
            .unwrap_or_else(|_| Err(Error::new(Kind::Unavailable, action, "timed out")))
    }
}

/// Random, so that the operators of one account do not come back together.
fn pause(retry: u32) -> Duration {
    let mut share = [u8::MAX];
    let _ = aws_lc_rs::rand::fill(&mut share);
    FIRST_PAUSE * (1 << retry) * share[0].into() / u8::MAX.into()
}

/// One attempt.
pub async fn exchange(action: &'static str, request: RequestBuilder) -> Result<String> {
    Ok(answer_to(action, request).await?.text())
}

async fn answer_to(action: &'static str, request: RequestBuilder) -> Result<Answer> {
    let failed = |error: reqwest::Error| {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| {
            cause.source()
        });
        let cause = causes
            .last()
            .filter(|_| !error.is_timeout())
            .map_or("timed out".into(), describe);
        Error::new(
            if error.is_builder() {
                Kind::Other
            } else {
                Kind::Unavailable
            },
            action,
            cause,
        )
    };
    let (mut answer, mut body) = (request.send().await.map_err(failed)?, Vec::new());
    while let Some(chunk) = answer.chunk().await.map_err(failed)? {
        if body.len() + chunk.len() > MAX_ANSWER_MIB << 20 {
            return Err(Error::other(
                action,
                format!("the answer is larger than {MAX_ANSWER_MIB} MiB"),
            ));
        }
        body.extend(chunk);
    }
    if answer.status().is_success() {
        return Ok(Answer {
            headers: answer.headers().clone(),
            body,
        });
    }
    let (code, message) = complaint(&String::from_utf8_lossy(&body));
    // Only these messages say more than their code. Others may quote a token.
    if code.starts_with("InvalidParameter") || code == "InvalidChangeBatch" {
        tracing::warn!(action, code, "{message:.500}");
    }
    Err(Error::refused(action, answer.status().as_u16(), &code))
}

/// The code and the message, in any of the services' forms.
fn complaint(body: &str) -> (String, String) {
    if let Ok(error) = serde_json::from_str::<Value>(body) {
        let name = error["__type"]
            .as_str()
            .and_then(|name| name.rsplit('#').next());
        return (name.unwrap_or_default().into(), String::new());
    }
    let root = Element::parse(body).unwrap_or_default();
    if root.name() == "InvalidChangeBatch" {
        return (root.name().into(), root.text_at("Messages/Message"));
    }
    let error = [root.at("Errors/Error"), root.at("Error"), &root]
        .into_iter()
        .find(|error| !error.at("Code").text.is_empty());
    error
        .map(|error| (error.text_at("Code"), error.text_at("Message")))
        .unwrap_or_default()
}

/// A portal's page must not pass for an empty list, after which we would make everything again.
pub fn document(action: &'static str, body: &str) -> Result<Element> {
    let root = Element::parse(body).filter(|root| root.name().ends_with("Response"));
    root.ok_or_else(|| Error::other(action, "the answer is not AWS's XML"))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_service_words_its_errors_in_its_own_way() {
        let cases = [
            (
                "<Response><Errors><Error><Code>A.B</Code></Error></Errors></Response>",
                "A.B",
            ),
            (
                "<ErrorResponse><Error><Type>Sender</Type><Code>C</Code></Error></ErrorResponse>",
                "C",
            ),
            (
                "<InvalidChangeBatch><Messages/></InvalidChangeBatch>",
                "InvalidChangeBatch",
            ),
            (
                r#"{"__type":"com.amazonaws.kms#DisabledException"}"#,
                "DisabledException",
            ),
            ("<html>Bad Gateway", ""),
        ];
        for (body, code) in cases {
            assert_eq!(complaint(body).0, code);
        }
        assert!(document("List", "<html><body>Sign in</body></html>").is_err());
    }

    #[test]
    fn pauses_differ_and_stay_within_their_limit() {
        let pauses: Vec<_> = (0..50).map(|_| pause(3)).collect();
        assert!(pauses.iter().all(|pause| *pause <= FIRST_PAUSE * 8));
        assert!(pauses.iter().any(|pause| *pause != pauses[0]));
    }
}
