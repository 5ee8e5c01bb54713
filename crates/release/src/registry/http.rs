//! GET, with the rules on where a request and its credentials may go.

use std::time::Duration;

use hostplane_runtime::describe;
use hostplane_runtime::http::client::{Clients, is_loopback, read_body, root_cause};
use reqwest::Response;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue, LOCATION};
use url::Url;

use crate::registry::Cause;

const SILENCE_LIMIT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;

/// Made for each image, so that an idle process holds no authorities and a changed bundle counts.
#[derive(Clone)]
pub struct Http(Clients);

impl Http {
    pub async fn new() -> Result<Self, Cause> {
        let clients = Clients::new(None, |client| client.read_timeout(SILENCE_LIMIT)).await;
        clients
            .map(Self)
            .map_err(|error| Cause::Unavailable(describe(error.root_cause())))
    }

    /// Follows redirects. `authorization` goes to the scheme, host and port of `url` alone.
    pub async fn get(
        &self,
        url: &Url,
        accept: &str,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response, Cause> {
        let mut next = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let client = self.0.for_url(&next);
            let mut request = client.get(next.clone()).header(ACCEPT, accept);
            if let Some(authorization) = authorization.filter(|_| next.origin() == url.origin()) {
                request = request.header(AUTHORIZATION, authorization);
            }
            let response = request.send().await?;
            let location = response
                .headers()
                .get(LOCATION)
                .filter(|_| response.status().is_redirection());
            let Some(location) = location else {
                return Ok(response);
            };
            next = follow(&next, location.to_str().unwrap_or_default())?;
        }
        Err(Cause::Invalid(format!(
            "the registry redirects more than {MAX_REDIRECTS} times"
        )))
    }
}

/// The address that the server at `from` has pointed to, if it may.
pub fn follow(from: &Url, to: &str) -> Result<Url, Cause> {
    match from.join(to) {
        Ok(to) if is_loopback(&to) && !is_loopback(from) => {
            Err(Cause::invalid("the registry points to a loopback address"))
        }
        Ok(to) if to.scheme() == "https" || to.scheme() == "http" && is_loopback(&to) => Ok(to),
        _ => Err(Cause::invalid(
            "the registry points to an address that is not HTTPS",
        )),
    }
}

pub async fn body(mut response: Response, max_mib: usize, what: &str) -> Result<Vec<u8>, Cause> {
    let body = read_body(&mut response, max_mib << 20).await?;
    body.ok_or_else(|| Cause::Invalid(format!("{what} is larger than {max_mib} MiB")))
}

impl From<reqwest::Error> for Cause {
    fn from(error: reqwest::Error) -> Self {
        Self::Unavailable(root_cause(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_server_may_point_to_loopback_and_only_there_without_tls() {
        let cases = [
            ("https://a.example", "/other", true),
            ("https://a.example", "https://b.example/x", true),
            ("https://a.example", "http://a.example/x", false),
            ("https://a.example", "https://localhost/x", false),
            ("https://a.example", "http://[::ffff:127.0.0.1]/x", false),
            ("https://a.example", "file:///x", false),
            ("http://127.0.0.1:5000", "http://[::1]:5001/x", true),
            ("http://127.0.0.1:5000", "http://b.example/x", false),
        ];
        for (from, to, allowed) in cases {
            assert_eq!(
                follow(&from.parse().unwrap(), to).is_ok(),
                allowed,
                "{from} to {to}"
            );
        }
    }
}
