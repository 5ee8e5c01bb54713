//! The two requests to a provider. No error quotes an answer, which may repeat the client's secret.

use anyhow::{Context, anyhow, ensure};
use hostplane_api::views;
use hostplane_net::Address;
use http::header::{ACCEPT, CONTENT_TYPE, HOST, USER_AGENT};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use url::{Position, Url, form_urlencoded};

use super::route::Route;

const MAX_ANSWER_MIB: usize = 1;

/// In the names of the OAuth server's configuration.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Urls {
    pub authorize: String,
    pub token: String,
    #[serde(default, rename = "userInfo", alias = "userinfo")]
    pub user_info: String,
}

impl Urls {
    /// The OAuth server does not start with others.
    pub fn check(&self) -> anyhow::Result<()> {
        https_url(&self.authorize).context("the authorization endpoint")?;
        https_url(&self.token).context("the token endpoint")?;
        if !self.user_info.is_empty() {
            https_url(&self.user_info).context("the user info endpoint")?;
        }
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Discovery {
    authorization_endpoint: String,
    token_endpoint: String,
    userinfo_endpoint: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenAnswer {
    error: Option<String>,
    access_token: Option<IgnoredAny>,
}

pub async fn discover(route: &Route, issuer: &str) -> anyhow::Result<Urls> {
    let url = format!(
        "{}/.well-known/openid-configuration",
        issuer.trim_end_matches('/')
    );
    let url = https_url(&url).context("the issuer")?;
    let read = async {
        let (status, document) = exchange(route, &url, None).await?;
        ensure!(status == StatusCode::OK, "the answer is {status}");
        ensure!(document.is_object(), "the answer is no JSON object");
        let endpoints: Discovery = views::read(&document);
        let urls = Urls {
            authorize: endpoints.authorization_endpoint,
            token: endpoints.token_endpoint,
            user_info: endpoints.userinfo_endpoint,
        };
        urls.check().map(|()| urls)
    };
    read.await.with_context(|| format!("cannot read {url}"))
}

/// Whether `oc login` can use a password. A provider that allows it calls a made-up one wrong, and
/// any other objects to the request. `None` if the provider is in no state to tell.
pub async fn probe(
    route: &Route,
    token_url: &str,
    id: &str,
    secret: &str,
) -> anyhow::Result<Option<bool>> {
    let login = [
        ("grant_type", "password"),
        ("scope", "openid"),
        ("username", "test"),
        ("password", "test"),
    ];
    let client = [("client_id", id), ("client_secret", secret)];
    let form = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(login)
        .extend_pairs(client)
        .finish();
    let url = https_url(token_url).context("the token endpoint")?;
    let answer = exchange(route, &url, Some(form)).await;
    let (status, answer) =
        answer.with_context(|| format!("cannot try the password grant at {url}"))?;
    let answer: TokenAnswer = views::read(&answer);
    let allows = answer.error.map_or(answer.access_token.is_some(), |error| {
        error == "invalid_grant"
    });
    let is_failing = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
    Ok((allows || !is_failing).then_some(allows))
}

fn https_url(text: &str) -> anyhow::Result<Url> {
    let is_plain = |url: &Url| {
        url.fragment().is_none() && url.username().is_empty() && url.password().is_none()
    };
    let url = Url::parse(text)
        .ok()
        .filter(|url| url.scheme() == "https" && is_plain(url));
    url.context("expected an https URL without credentials or a fragment")
}

/// A GET, or the POST of a form. No redirect is followed. A body that is not JSON reads as null.
async fn exchange(
    route: &Route,
    url: &Url,
    form: Option<String>,
) -> anyhow::Result<(StatusCode, Value)> {
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let mut request = Request::get(&url[Position::BeforePath..])
        .header(HOST, host)
        .header(USER_AGENT, "hostplane")
        .header(ACCEPT, "application/json");
    if form.is_some() {
        request = request
            .method(Method::POST)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    }
    let stream = route.open(&Address::with_default_port(host, 443)?).await?;
    let request = request.body(form.unwrap_or_default())?;
    let (head, body) = hostplane_runtime::http::client::send_over(stream, request)
        .await?
        .into_parts();
    let body = Limited::new(body, MAX_ANSWER_MIB << 20)
        .collect()
        .await
        .map_err(|error| match error.is::<LengthLimitError>() {
            true => anyhow!("the answer is larger than {MAX_ANSWER_MIB} MiB"),
            false => anyhow!(error),
        })?;
    Ok((
        head.status,
        serde_json::from_slice(&body.to_bytes()).unwrap_or_default(),
    ))
}
