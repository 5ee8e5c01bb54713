//! One repository of one registry: its address, and logging in to it.

use hostplane_runtime::http::client::is_loopback;
use parking_lot::Mutex;
use reqwest::header::{HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use url::Url;

use crate::registry::Cause;
use crate::registry::challenge::Challenge;
use crate::registry::credentials::{self, DOCKER_HUB, PullSecret};
use crate::registry::error::parse_json;
use crate::registry::http::{self, Http};
use crate::{Reference, ReferenceError};

pub struct Repository {
    pub reference: Reference,
    http: Http,
    path: String,
    basic: Option<HeaderValue>,
    session: Mutex<Session>,
}

#[derive(Clone)]
struct Session {
    /// `SCHEME://HOST/v2/PATH/`.
    base: Url,
    /// What the last challenge asked for.
    authorization: Option<HeaderValue>,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

impl Repository {
    pub fn new(http: &Http, name: &str, secret: &PullSecret) -> Result<Self, Cause> {
        let reference: Reference = name.parse()?;
        let (host, path) = locate(&reference);
        let mut base = Url::parse(&format!("https://{host}/v2/{path}/"))
            .map_err(|_| ReferenceError::Registry)?;
        if is_loopback(&base) {
            base = Url::parse(&format!("http://{host}/v2/{path}/"))
                .map_err(|_| ReferenceError::Registry)?;
        }
        let basic = secret.basic(host, &path)?;
        let session = Mutex::new(Session {
            base,
            authorization: None,
        });
        Ok(Self {
            http: http.clone(),
            path,
            basic,
            session,
            reference,
        })
    }

    /// A successful answer. It logs in when asked to, also when a token has run out.
    pub async fn get(&self, resource: &str, accept: &str) -> Result<Response, Cause> {
        let mut session = self.session.lock().clone();
        let mut answer = self.send(&session, resource, accept).await;
        // A TLS server answers plain HTTP with 400, or hangs up.
        let may_speak_tls = !answer
            .as_ref()
            .is_ok_and(|response| response.status() != StatusCode::BAD_REQUEST);
        if may_speak_tls && session.base.scheme() == "http" && session.authorization.is_none() {
            let port = session.base.port();
            let _ = session
                .base
                .set_scheme("https")
                .and_then(|()| session.base.set_port(port));
            let secure = self.send(&session, resource, accept).await;
            if secure.is_ok() || answer.is_ok() {
                answer = secure;
            }
        }
        let mut response = answer?;
        // A host that a redirect led to has no claim to the credentials.
        if response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() == session.base.origin()
        {
            session.authorization = Some(self.log_in(&response).await?);
            response = self.send(&session, resource, accept).await?;
        }
        *self.session.lock() = session;
        self.successful(response)
    }

    async fn send(
        &self,
        session: &Session,
        resource: &str,
        accept: &str,
    ) -> Result<Response, Cause> {
        let mut url = session.base.clone();
        url.set_path(&format!("{}{resource}", session.base.path()));
        self.http
            .get(&url, accept, session.authorization.as_ref())
            .await
    }

    async fn log_in(&self, refusal: &Response) -> Result<HeaderValue, Cause> {
        let mut headers = refusal.headers().get_all(WWW_AUTHENTICATE).into_iter();
        let (realm, service) =
            match headers.find_map(|header| Challenge::parse(header.to_str().ok()?)) {
                Some(Challenge::Bearer { realm, service }) => (realm, service),
                Some(Challenge::Basic) => return self.basic.clone().ok_or(Cause::NoCredentials),
                None => {
                    return Err(Cause::invalid(
                        "the registry asks for neither a password nor a token",
                    ));
                }
            };
        let mut url = http::follow(refusal.url(), &realm)?;
        url.query_pairs_mut()
            .extend_pairs(service.map(|service| ("service", service)))
            .append_pair("scope", &format!("repository:{}:pull", self.path));
        let response = self.successful(
            self.http
                .get(&url, "application/json", self.basic.as_ref())
                .await?,
        )?;
        let what = "the registry's token";
        let grant: Grant = parse_json(&http::body(response, 1, what).await?, what)?;
        let token = grant
            .token
            .into_iter()
            .chain(grant.access_token)
            .find(|token| !token.is_empty());
        let header = token.and_then(|token| credentials::header("Bearer", &token));
        header.ok_or_else(|| Cause::invalid("the registry grants no usable token"))
    }

    fn successful(&self, response: Response) -> Result<Response, Cause> {
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::NOT_FOUND => Err(Cause::NotFound),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if self.basic.is_some() => {
                Err(Cause::Denied)
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Cause::NoCredentials),
            status => Err(Cause::Unavailable(format!("it answers {status}"))),
        }
    }
}

/// The host and the path, with Docker's rules for short names.
fn locate(reference: &Reference) -> (&str, String) {
    let name = reference.name();
    let (host, path) = match reference.registry() {
        Some(registry) => (credentials::host_of(registry), &name[registry.len() + 1..]),
        None => (DOCKER_HUB, name),
    };
    let folder = if host == DOCKER_HUB && !path.contains('/') {
        "library/"
    } else {
        ""
    };
    (host, format!("{folder}{path}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_is_on_docker_hub() {
        let cases = [
            ("etcd:1", DOCKER_HUB, "library/etcd"),
            ("docker.io/team/etcd", DOCKER_HUB, "team/etcd"),
            ("a.io:5000/etcd", "a.io:5000", "etcd"),
        ];
        for (name, host, path) in cases {
            assert_eq!(locate(&name.parse().unwrap()), (host, path.into()));
        }
    }
}
