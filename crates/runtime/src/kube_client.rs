//! Finding a cluster's credentials.

use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use secrecy::ExposeSecret;

use crate::text;

const MAX_TOKEN_KIB: u64 = 256;

/// A client from `KUBECONFIG` if that is set, else the pod's service account, else `~/.kube/config`.
pub async fn ambient(user_agent: &'static str) -> anyhow::Result<Client> {
    let config = if is_set("KUBECONFIG") {
        load(Kubeconfig::read())
            .await
            .context("cannot load the kubeconfig that KUBECONFIG names")?
    } else if is_set("KUBERNETES_SERVICE_HOST") {
        service_account()?
    } else {
        load(Kubeconfig::read())
            .await
            .context("KUBECONFIG is not set, this is no pod, and ~/.kube/config cannot be loaded")?
    };
    client(config, user_agent)
}

/// In a pod, its own cluster, whatever `KUBECONFIG` says. Elsewhere the same as [`ambient`].
pub async fn own_cluster(user_agent: &'static str) -> anyhow::Result<Client> {
    if is_set("KUBERNETES_SERVICE_HOST") {
        client(service_account()?, user_agent)
    } else {
        ambient(user_agent).await
    }
}

pub async fn from_yaml(kubeconfig: &str, user_agent: &'static str) -> anyhow::Result<Client> {
    client(load(Kubeconfig::from_yaml(kubeconfig)).await?, user_agent)
}

pub async fn from_file(path: &Path, user_agent: &'static str) -> anyhow::Result<Client> {
    let config = load(Kubeconfig::read_from(path)).await;
    client(
        config.with_context(|| format!("cannot load kubeconfig {}", path.display()))?,
        user_agent,
    )
}

pub fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

pub fn service_account() -> anyhow::Result<Config> {
    Config::incluster().context("cannot load the pod's service account")
}

/// The current context, read as kubectl reads it where kube would not.
pub async fn load(kubeconfig: Result<Kubeconfig, KubeconfigError>) -> anyhow::Result<Config> {
    let mut kubeconfig = kubeconfig.map_err(without_content)?;
    for cluster in kubeconfig
        .clusters
        .iter_mut()
        .filter_map(|named| named.cluster.as_mut())
    {
        tidy([
            &mut cluster.certificate_authority,
            &mut cluster.proxy_url,
            &mut cluster.tls_server_name,
        ]);
        tidy_base64(&mut cluster.certificate_authority_data);
        if let Some(server) = cluster
            .server
            .as_mut()
            .filter(|server| !server.contains("://"))
        {
            server.insert_str(0, "http://");
        }
    }
    let current = kubeconfig
        .contexts
        .iter()
        .find(|named| Some(&named.name) == kubeconfig.current_context.as_ref());
    let name = current.and_then(|named| Some(&named.context.as_ref()?.cluster));
    let cluster = kubeconfig
        .clusters
        .iter()
        .find(|named| Some(&named.name) == name);
    let own_proxy = cluster.and_then(|named| named.cluster.as_ref()?.proxy_url.clone());

    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    let host = config
        .cluster_url
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']']);
    if let Some(proxy) = own_proxy {
        // NO_PROXY limits only the environment's proxy.
        config.proxy_url = Some(proxy.parse().context("proxy-url")?);
    } else if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()) {
        config.proxy_url = None;
    }
    if config.cluster_url.scheme_str() == Some("http") {
        // Credentials never travel in the clear.
        config.auth_info = AuthInfo::default();
    }
    tidy_user(&mut config.auth_info)?;
    Ok(config)
}

/// To Go, an empty text is none.
fn tidy<const N: usize>(fields: [&mut Option<String>; N]) {
    for field in fields {
        field.take_if(|text| text.is_empty());
    }
}

fn tidy_base64(field: &mut Option<String>) {
    field
        .iter_mut()
        .for_each(|text| text.retain(|c| !c.is_whitespace()));
    tidy([field]);
}

fn tidy_user(user: &mut AuthInfo) -> anyhow::Result<()> {
    tidy([
        &mut user.client_certificate,
        &mut user.client_key,
        &mut user.token_file,
        &mut user.username,
        &mut user.impersonate,
    ]);
    let mut key = user
        .client_key_data
        .take()
        .map(|key| key.expose_secret().to_owned());
    tidy_base64(&mut user.client_certificate_data);
    tidy_base64(&mut key);
    user.client_key_data = key.map(Into::into);

    let mut token = user
        .token
        .take()
        .map(|token| token.expose_secret().trim().to_owned());
    user.token_file.take_if(|path| {
        token.as_ref().is_some_and(|token| !token.is_empty()) && !Path::new(path).exists()
    });
    if let Some(path) = &user.token_file {
        let read = || {
            let file = std::fs::File::open(path)?;
            anyhow::Ok((file.metadata()?.len(), text::read(file, MAX_TOKEN_KIB)?))
        };
        let (size, text) = read().with_context(|| format!("tokenFile {path}"))?;
        // kube follows a file as it changes, but sends every byte of it.
        token = Some(text.trim().to_owned()).filter(|token| token.len() as u64 != size);
    }
    tidy([&mut token]);
    // kube panics at one that no header can hold.
    ensure!(
        token
            .as_ref()
            .is_none_or(|token| HeaderValue::from_str(token).is_ok()),
        "the token has several lines"
    );
    user.token = token.map(Into::into);
    Ok(())
}

pub fn without_content(error: KubeconfigError) -> anyhow::Error {
    match error {
        // The parser's message quotes the lines around the fault, and those may hold a key.
        KubeconfigError::Parse(error) => {
            let place = error
                .location()
                .map(|at| format!(": see line {}, column {}", at.line(), at.column()));
            anyhow!(
                "it is not a kubeconfig in YAML{}",
                place.unwrap_or_default()
            )
        }
        other => other.into(),
    }
}

fn client(mut config: Config, user_agent: &'static str) -> anyhow::Result<Client> {
    config
        .headers
        .push((USER_AGENT, HeaderValue::from_static(user_agent)));
    Client::try_from(config).context("cannot make a Kubernetes client")
}
