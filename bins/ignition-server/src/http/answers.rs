//! What a request gets.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hostplane_engine::{Subject, Waker};
use hostplane_ignition::user_data::{SCRIPT_PATH, SUPERSEDED};
use http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use jiff::Timestamp;
use prometheus::IntCounterVec;

use crate::events::{Events, Outcome};
use crate::table::{Grant, Table};

const JSON: &str = "application/json; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";

pub struct Answers {
    pub namespace: String,
    pub table: Arc<Table>,
    /// Of the controller that marks a Secret as reached.
    pub tokens: Waker,
    pub events: Arc<Events>,
    pub served: IntCounterVec,
}

type Answer = Response<Full<Bytes>>;

impl Answers {
    /// Also tells whether the answer is a payload.
    pub fn to(&self, request: &Parts) -> (Answer, bool) {
        let path = request.uri.path();
        let (status, text) = if path == "/healthz" {
            (StatusCode::OK, "")
        } else if path != SCRIPT_PATH
            && path
                .strip_prefix("/ignition")
                .is_none_or(|rest| rest.contains('/') || rest.contains("%20"))
        {
            (StatusCode::NOT_FOUND, "404 page not found\n")
        } else {
            match self.authorize(request) {
                Ok(Grant {
                    body: Some(body),
                    secret,
                    pool,
                    is_first,
                    is_superseded,
                }) => {
                    if is_first {
                        self.tokens.wake(Subject::new(&self.namespace, &secret));
                    }
                    let (content_type, body) = match body.script {
                        _ if path != SCRIPT_PATH => (JSON, body.ignition),
                        Ok(script) => (TEXT, script),
                        Err(why) => {
                            let status = StatusCode::UNPROCESSABLE_ENTITY;
                            return (answer(status, TEXT, format!("{why}\n").into()), false);
                        }
                    };
                    self.served.with_label_values(&[pool]).inc();
                    self.events.count(Some(secret), Outcome::Served);
                    let mut answer = answer(StatusCode::OK, content_type, body);
                    if is_superseded && path == SCRIPT_PATH {
                        let yes = HeaderValue::from_static("true");
                        answer.headers_mut().insert(SUPERSEDED, yes);
                    }
                    return (answer, true);
                }
                Ok(_) => (
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "Invalid ignition payload\n",
                ),
                Err(outcome) => {
                    self.events.count(self.claimed_secret(request), outcome);
                    match outcome {
                        // Ignition gives up at a 4xx, and the payload may be only moments away.
                        Outcome::UnknownToken => (
                            StatusCode::NETWORK_AUTHENTICATION_REQUIRED,
                            "Token not found\n",
                        ),
                        _ => (StatusCode::UNAUTHORIZED, "Unauthorized\n"),
                    }
                }
            }
        };
        (answer(status, TEXT, text.into()), false)
    }

    fn authorize(&self, request: &Parts) -> Result<Grant, Outcome> {
        let header = request
            .headers
            .get(AUTHORIZATION)
            .map(HeaderValue::as_bytes);
        let encoded = header
            .and_then(|header| header.strip_prefix(b"Bearer "))
            .ok_or(Outcome::BadHeader)?;
        let token = BASE64_STANDARD
            .decode(encoded)
            .map_err(|_| Outcome::BadEncoding)?;
        self.table
            .redeem(&token, Timestamp::now())
            .ok_or(Outcome::UnknownToken)
    }

    /// Anybody can send these headers, so they count only if they name a token Secret.
    fn claimed_secret(&self, request: &Parts) -> Option<String> {
        let header = |name| request.headers.get(name)?.to_str().ok();
        let pool = header("nodepool")?.rsplit('/').next()?;
        Some(format!(
            "token-{pool}-{}",
            header("targetconfigversionhash")?
        ))
        .filter(|name| self.table.knows(name))
    }
}

fn answer(status: StatusCode, content_type: &'static str, body: Bytes) -> Answer {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
        .headers_mut()
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
