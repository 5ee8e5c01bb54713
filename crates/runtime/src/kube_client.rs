//! Finding a cluster's credentials.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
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

/// The kubeconfig and context that kubectl would choose.
pub struct Selection {
    /// `None` if there is no file.
    kubeconfig: Option<Kubeconfig>,
    searched: Vec<PathBuf>,
}

impl Selection {
    /// Without `path`, the files in `KUBECONFIG` that exist are merged, and the first to say something wins.
    pub fn new(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<Self> {
        let searched: Vec<_> = match (path, std::env::var_os("KUBECONFIG")) {
            (Some(path), _) => vec![path.into()],
            (None, Some(list)) if !list.is_empty() => std::env::split_paths(&list).collect(),
            (None, _) => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        let mut kubeconfig: Option<Kubeconfig> = None;
        for file in searched.iter().filter(|file| path.is_some() || file.exists()) {
            let merged = Kubeconfig::read_from(file).and_then(|mut next| {
                next.current_context.take_if(|name| name.is_empty());
                kubeconfig.take().unwrap_or_default().merge(next)
            });
            let failure = || format!("cannot load kubeconfig {}", file.display());
            kubeconfig = Some(merged.map_err(without_content).with_context(failure)?);
        }
        if let Some(name) = context {
            let all = kubeconfig.get_or_insert_default();
            ensure!(
                all.contexts.iter().any(|known| known.name == name),
                "the kubeconfig has no context {name:?}"
            );
            all.current_context = Some(name.into());
        }
        Ok(Self { kubeconfig, searched })
    }

    /// The one that the context names.
    pub fn namespace(&self) -> Option<&str> {
        let all = self.kubeconfig.as_ref()?;
        let current = all.contexts.iter().find(|named| Some(&named.name) == all.current_context.as_ref())?;
        current.context.as_ref()?.namespace.as_deref().filter(|name| !name.is_empty())
    }

    /// Also returns the server's address. Without a file, a pod uses its service account.
    pub async fn connect(self, user_agent: &'static str) -> anyhow::Result<(Client, String)> {
        let config = match self.kubeconfig {
            Some(kubeconfig) => load(Ok(kubeconfig)).await.context("cannot use the kubeconfig")?,
            None if is_set("KUBERNETES_SERVICE_HOST") => service_account()?,
            None => {
                bail!("found no kubeconfig at {:?}; name one with --kubeconfig or KUBECONFIG", self.searched)
            }
        };
        let authority = config.cluster_url.authority().map_or("", |authority| authority.as_str());
        let server = authority.rsplit('@').next().unwrap_or_default().to_owned();
        Ok((client(config, user_agent)?, server))
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn service_account() -> anyhow::Result<Config> {
    Config::incluster().context("cannot load the pod's service account")
}

async fn load(kubeconfig: Result<Kubeconfig, KubeconfigError>) -> anyhow::Result<Config> {
    Ok(Config::from_custom_kubeconfig(kubeconfig.map_err(without_content)?, &KubeConfigOptions::default())
        .await?)
}

fn without_content(error: KubeconfigError) -> anyhow::Error {
    match error {
        // The parser's message quotes the lines around the fault, and those may hold a key.
        KubeconfigError::Parse(..) => anyhow!("it is not a kubeconfig in YAML"),
        other => other.into(),
    }
}

fn client(mut config: Config, user_agent: &'static str) -> anyhow::Result<Client> {
    config.headers.push((USER_AGENT, HeaderValue::from_static(user_agent)));
    Client::try_from(config).context("cannot make a Kubernetes client")
}
