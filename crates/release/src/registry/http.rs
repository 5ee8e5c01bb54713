//! GET, with the rules on where a request and its credentials may go.

use std::error::Error;
use std::time::Duration;

use hostplane_runtime::trust;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue, LOCATION};
use reqwest::{Client, Response, redirect};
use url::{Host, Url};

use crate::registry::Cause;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const SILENCE_LIMIT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;

/// Made for each image, so that an idle process holds no authorities and a changed bundle counts.
#[derive(Clone)]
pub struct Http {
    /// Follows the proxy variables.
    remote: Client,
    loopback: Client,
}

impl Http {
    pub async fn new() -> Result<Self, Cause> {
        let tls = tokio::task::spawn_blocking(|| trust::client(&[trust::POD_BUNDLE])).await;
        let tls = tls
            .map_err(|error| unavailable(&error))?
            .map_err(|error| unavailable(&error))?;
        let builder = || {
            Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .user_agent("hostplane")
                .redirect(redirect::Policy::none())
                .connect_timeout(CONNECT_LIMIT)
                .read_timeout(SILENCE_LIMIT)
        };
        Ok(Self {
            remote: builder().build()?,
            loopback: builder().no_proxy().build()?,
        })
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
            let client = if is_loopback(&next) {
                &self.loopback
            } else {
                &self.remote
            };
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

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

pub async fn body(mut response: Response, max_mib: usize, what: &str) -> Result<Vec<u8>, Cause> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_mib << 20 {
            return Err(Cause::Invalid(format!(
                "{what} is larger than {max_mib} MiB"
            )));
        }
        body.extend(chunk);
    }
    Ok(body)
}

/// A URL may hold a signature, so it is left out.
impl From<reqwest::Error> for Cause {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            Self::Unavailable("timed out".into())
        } else {
            unavailable(&error.without_url())
        }
    }
}

fn unavailable(error: &(dyn Error + 'static)) -> Cause {
    let root = std::iter::successors(Some(error), |&error| error.source())
        .last()
        .unwrap_or(error);
    Cause::Unavailable(hostplane_runtime::describe(root))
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
