//! A kubeconfig's `auth-provider: oidc`.
//!
//! An issuer may accept each refresh token only once. So the new tokens go back into the file, as kubectl
//! puts them there, or the person would be signed out.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hostplane_net::{Host, NoProxy};
use hostplane_runtime::{file, text, trust, yaml};
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use reqwest::RequestBuilder;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// A token that ends sooner could end on its way.
const LEAST_SECONDS: i64 = 10;
const TIMEOUT: Duration = Duration::from_secs(20);

type Settings = HashMap<String, String>;

pub struct Login {
    settings: Mutex<Settings>,
    /// Its name in the first of the files that has it.
    user: String,
    files: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Discovery {
    token_endpoint: String,
}

#[derive(Deserialize)]
struct Claims {
    exp: f64,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    refresh_token: Option<String>,
}

impl Login {
    pub fn new(mut settings: Settings, user: String, files: Vec<PathBuf>) -> Self {
        settings.retain(|_, value| !value.is_empty());
        Self {
            settings: Mutex::new(settings),
            user,
            files,
        }
    }

    /// With a new token, if the present one has ended.
    pub async fn authorization(&self) -> anyhow::Result<HeaderValue> {
        let mut settings = self.settings.lock().await;
        if settings.get(ID_TOKEN).and_then(|token| expiry(token))
            < Some(Timestamp::now().as_second() + LEAST_SECONDS)
        {
            let tokens = refresh(&settings)
                .await
                .context("cannot renew the kubeconfig's OIDC token")?;
            settings.insert(ID_TOKEN.into(), tokens.id_token);
            settings.extend(
                tokens
                    .refresh_token
                    .map(|token| (REFRESH_TOKEN.into(), token)),
            );
            self.save(&settings)
                .context("cannot save the renewed OIDC token in the kubeconfig")?;
        }
        let mut header =
            HeaderValue::try_from(format!("Bearer {}", required(&settings, ID_TOKEN)?))?;
        header.set_sensitive(true);
        Ok(header)
    }

    fn save(&self, settings: &Settings) -> anyhow::Result<()> {
        for path in self
            .files
            .iter()
            .filter_map(|path| path.canonicalize().ok())
        {
            let mut documents = yaml::documents(&text::decode(&std::fs::read(&path)?)?)?;
            let mut users = documents
                .iter_mut()
                .filter_map(|one| one.get_mut("users")?.as_array_mut())
                .flatten();
            let Some(user) = users.find(|user| user["name"] == self.user) else {
                continue;
            };
            let stored = user
                .pointer_mut("/user/auth-provider/config")
                .and_then(|config| config.as_object_mut());
            let stored = stored.context("the file has changed")?;
            for key in [ID_TOKEN, REFRESH_TOKEN] {
                stored.insert(key.into(), required(settings, key)?.into());
            }
            let mode = path.metadata()?.permissions().mode();
            return Ok(file::replace(
                &path,
                yaml::to_stream(&documents)?.as_bytes(),
                mode,
            )?);
        }
        anyhow::bail!("no file has the user {}", self.user)
    }
}

fn required<'a>(settings: &'a Settings, key: &str) -> anyhow::Result<&'a str> {
    settings
        .get(key)
        .map(String::as_str)
        .with_context(|| format!("the auth-provider has no {key}"))
}

fn expiry(token: &str) -> Option<i64> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    Some(serde_json::from_slice::<Claims>(&claims).ok()?.exp as i64)
}

async fn refresh(settings: &Settings) -> anyhow::Result<Tokens> {
    let [issuer, client_id, token] =
        ["idp-issuer-url", "client-id", REFRESH_TOKEN].map(|key| required(settings, key));
    let (issuer, client_id, token) = (issuer?.trim_end_matches('/'), client_id?, token?);
    let mut client = hostplane_runtime::http::client::builder(tls(settings)?).timeout(TIMEOUT);
    let host: Host = url::Url::parse(issuer)?
        .host_str()
        .unwrap_or_default()
        .parse()?;
    if NoProxy::default().exempts(&host.at(443)) {
        client = client.no_proxy();
    }
    let client = client.build()?;
    let Discovery { token_endpoint } =
        answer(client.get(format!("{issuer}/.well-known/openid-configuration"))).await?;

    let post = |credentials: &[(&str, &str)]| {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([("grant_type", "refresh_token"), ("refresh_token", token)])
            .extend_pairs(credentials);
        client
            .post(&token_endpoint)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.finish())
    };
    let Some(secret) = settings.get("client-secret") else {
        return answer(post(&[("client_id", client_id)])).await;
    };
    // Issuers differ in where they take the secret.
    let encoded =
        |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    match answer(post(&[]).basic_auth(encoded(client_id), Some(encoded(secret)))).await {
        Ok(tokens) => Ok(tokens),
        Err(_) => answer(post(&[("client_id", client_id), ("client_secret", secret)])).await,
    }
}

fn tls(settings: &Settings) -> anyhow::Result<ClientConfig> {
    const KEY: &str = "idp-certificate-authority";
    let data = settings.get(&format!("{KEY}-data")).map(String::as_str);
    let Some(pem) = super::tls::content(data, settings.get(KEY).cloned()).context(KEY)? else {
        return Ok(trust::client(&[])?);
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
    Ok(hostplane_runtime::tls::trusting(roots)?.with_no_client_auth())
}

/// No error quotes the answer, which may hold a token.
async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> anyhow::Result<T> {
    let response = request.send().await?;
    let (status, url) = (response.status(), response.url().clone());
    ensure!(status.is_success(), "{url} answers {status}; sign in again");
    serde_json::from_slice(&response.bytes().await?)
        .ok()
        .with_context(|| format!("{url} does not answer as OIDC says"))
}
