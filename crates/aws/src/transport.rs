//! Sending a request: limits, retries, and what an error's answer says.

use std::time::Duration;

use hostplane_runtime::describe;
use hostplane_runtime::http::client::{Clients, read_body, root_cause};
use jiff::Timestamp;
use reqwest::RequestBuilder;
use serde::Deserialize;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

use crate::credentials::Credentials;
use crate::request::Request;
use crate::sign::Signer;
use crate::xml::Element;
use crate::{Error, Kind, Result, Variables};

const ATTEMPT_LIMIT: Duration = Duration::from_secs(20);
const CALL_LIMIT: Duration = Duration::from_secs(60);
const MAX_ANSWER_MIB: usize = 8;
const RETRIES: u32 = 5;
/// The longest pause before the first retry. It doubles with each.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub struct Transport {
    pub variables: Variables,
    clients: OnceCell<Clients>,
}

impl Transport {
    pub fn new(variables: Variables) -> Self {
        Self {
            variables,
            clients: OnceCell::new(),
        }
    }

    pub async fn clients(&self) -> Result<&Clients> {
        let make = || {
            let bundle = self.variables.ca_bundle().map(String::from);
            Clients::new(bundle, |client| client.timeout(ATTEMPT_LIMIT))
        };
        let clients = self.clients.get_or_try_init(make).await;
        clients.map_err(|error| Error::other("setting up TLS", describe(&*error)))
    }

    /// Each action that we use does no harm when it is sent twice.
    pub async fn send(
        &self,
        request: &Request,
        region: &str,
        credentials: Option<&Credentials>,
    ) -> Result<String> {
        let Request {
            action, service, ..
        } = *request;
        let (mut url, region) = service
            .locate(region, &self.variables)
            .map_err(|problem| Error::other(action, problem.to_string()))?;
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
        let client = self.clients().await?.for_url(&url);
        let attempt = || async {
            let headers = match credentials {
                Some(credentials) => {
                    let signer = Signer {
                        credentials,
                        service: service.name(),
                        region,
                        now: Timestamp::now(),
                    };
                    signer.headers(request, &url)?
                }
                None => request.headers.clone(),
            };
            let bare = client
                .request(request.method.clone(), url.clone())
                .body(request.body.clone());
            let whole = headers
                .into_iter()
                .fold(bare, |http, (name, value)| http.header(name, value));
            exchange(action, whole).await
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
        timeout(CALL_LIMIT, attempts)
            .await
            .unwrap_or_else(|_| Err(Error::new(Kind::Unavailable, action, "timed out")))
    }
}

/// Random, so that the operators of one account do not come back together.
fn pause(retry: u32) -> Duration {
    let mut share = [u8::MAX];
    let _ = aws_lc_rs::rand::fill(&mut share);
    FIRST_PAUSE * (1 << retry) * u32::from(share[0]) / u32::from(u8::MAX)
}

/// One attempt.
pub async fn exchange(action: &'static str, request: RequestBuilder) -> Result<String> {
    let failed = |error: reqwest::Error| {
        let kind = if error.is_builder() {
            Kind::Other
        } else {
            Kind::Unavailable
        };
        Error::new(kind, action, root_cause(error))
    };
    let too_large = || {
        Error::other(
            action,
            format!("the answer is larger than {MAX_ANSWER_MIB} MiB"),
        )
    };
    let mut answer = request.send().await.map_err(failed)?;
    let body = read_body(&mut answer, MAX_ANSWER_MIB << 20).await;
    let body = body.map_err(failed)?.ok_or_else(too_large)?;
    let body = String::from_utf8_lossy(&body);
    if answer.status().is_success() {
        return Ok(body.into());
    }
    let (code, message) = complaint(&body);
    // Only these messages say more than their code. Others may quote a token.
    if code.starts_with("InvalidParameter") || code == "InvalidChangeBatch" {
        tracing::warn!(action, code, "{message:.500}");
    }
    Err(Error::refused(action, answer.status().as_u16(), &code))
}

#[derive(Deserialize)]
struct JsonError {
    #[serde(rename = "__type")]
    name: String,
}

/// The code and the message, in any of the services' forms.
fn complaint(body: &str) -> (String, String) {
    if let Ok(JsonError { name }) = serde_json::from_str(body) {
        let name = name.rsplit('#').next();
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
