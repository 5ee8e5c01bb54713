//! Reaching the management cluster with a person's kubeconfig, as kubectl would.

mod oidc;
mod tls;
mod transport;
mod verifier;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};
use hostplane_runtime::kube_client::{is_set, load, service_account, without_content};
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::config::{Context, Kubeconfig};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

use self::oidc::Login;

/// The kubeconfig and context that kubectl would choose.
pub struct Selection {
    /// `None` if there is no file.
    kubeconfig: Option<Kubeconfig>,
    searched: Vec<PathBuf>,
}

impl Selection {
    /// Without `path`, the files in `KUBECONFIG` that exist are merged, and the first to say something wins.
    pub fn new(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<Self> {
        let searched = path.map_or_else(usual_files, |path| vec![path.into()]);
        let mut kubeconfig: Option<Kubeconfig> = None;
        for file in searched
            .iter()
            .filter(|file| path.is_some() || file.exists())
        {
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
        Ok(Self {
            kubeconfig,
            searched,
        })
    }

    /// The one that the context names.
    pub fn namespace(&self) -> Option<&str> {
        self.context()?
            .namespace
            .as_deref()
            .filter(|name| !name.is_empty())
    }

    /// Also returns the server's address. Without a file, a pod uses its service account.
    pub async fn connect(self) -> anyhow::Result<(Client, String)> {
        let user = self
            .context()
            .and_then(|context| context.user.clone())
            .unwrap_or_default();
        let mut config = match self.kubeconfig {
            Some(kubeconfig) => load(Ok(kubeconfig))
                .await
                .context("cannot use the kubeconfig")?,
            None if is_set("KUBERNETES_SERVICE_HOST") => service_account()?,
            None => {
                bail!(
                    "found no kubeconfig at {:?}; name one with --kubeconfig or KUBECONFIG",
                    self.searched
                )
            }
        };
        let authority = config
            .cluster_url
            .authority()
            .map_or("", |authority| authority.as_str());
        let server = authority.rsplit('@').next().unwrap_or_default().to_owned();
        let provider = config
            .auth_info
            .auth_provider
            .take_if(|provider| provider.name == "oidc");
        let login = provider.map(|provider| Login::new(provider.config, user, self.searched));
        if let Some(login) = &login {
            // Here its failure is not taken for one of the API server.
            login.authorization().await?;
        }
        Ok((
            client(config, login).context("cannot use the kubeconfig")?,
            server,
        ))
    }

    fn context(&self) -> Option<&Context> {
        let all = self.kubeconfig.as_ref()?;
        all.contexts
            .iter()
            .find(|named| Some(&named.name) == all.current_context.as_ref())?
            .context
            .as_ref()
    }
}

/// The files in `KUBECONFIG`, or else `~/.kube/config`. They need not exist.
pub fn usual_files() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list)
            .filter(|path| !path.as_os_str().is_empty())
            .collect(),
        None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    }
}

/// kube's own client, but for its proxies, its client certificates and its OIDC.
fn client(mut config: Config, login: Option<Login>) -> anyhow::Result<Client> {
    config
        .headers
        .push((USER_AGENT, HeaderValue::from_static("hostplane")));
    let authorization = config.auth_layer()?;
    if authorization.is_some() {
        // The plug-in has given a token, and would be run again for a certificate.
        config.auth_info.exec = None;
    }
    let mut connector = hyper_rustls::HttpsConnectorBuilder::new()
        .with_tls_config(tls::of(&config)?)
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().context("tls-server-name")?;
        connector =
            connector.with_server_name_resolver(hyper_rustls::FixedServerNameResolver::new(name));
    }
    let connector = connector
        .enable_http1()
        .wrap_connector(transport::Dialer::new(&config)?);
    let mut pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new());

    let login = Arc::new(login);
    let sign_in = move |mut request: Request<Body>| {
        let login = login.clone();
        async move {
            if let Some(login) = &*login {
                request
                    .headers_mut()
                    .insert(AUTHORIZATION, login.authorization().await?);
            }
            Ok::<_, BoxError>(request)
        }
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .retry(RetryPolicy::server_retry())
        .option_layer(authorization)
        .layer(config.extra_headers_layer()?)
        .filter_async(sign_in)
        .service(pool.pool_timer(TokioTimer::new()).build(connector));
    Ok(Client::new(service, config.default_namespace))
}
