//! Finding a cluster's credentials.

use std::path::Path;

use anyhow::{Context, anyhow};
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

/// A client from `KUBECONFIG` if that is set, else the pod's service account, else `~/.kube/config`.
pub async fn ambient(user_agent: &'static str) -> anyhow::Result<Client> {
    let config = if is_set("KUBECONFIG") {
        load(Kubeconfig::read()).await.context("cannot load the kubeconfig that KUBECONFIG names")?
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
    client(config.with_context(|| format!("cannot load kubeconfig {}", path.display()))?, user_agent)
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn service_account() -> anyhow::Result<Config> {
    Config::incluster().context("cannot load the pod's service account")
}

async fn load(kubeconfig: Result<Kubeconfig, KubeconfigError>) -> anyhow::Result<Config> {
    let kubeconfig = kubeconfig.map_err(|error| match error {
        // The parser's message quotes the lines around the fault, and those may hold a key.
        KubeconfigError::Parse(..) => anyhow!("it is not a kubeconfig in YAML"),
        other => other.into(),
    })?;
    Ok(Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?)
}

fn client(mut config: Config, user_agent: &'static str) -> anyhow::Result<Client> {
    config.headers.push((USER_AGENT, HeaderValue::from_static(user_agent)));
    Client::try_from(config).context("cannot make a Kubernetes client")
}
