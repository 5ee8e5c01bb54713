//! The addresses of the guest cluster's Services.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hostplane_runtime::describe;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};

/// A burst of connections costs one request, and a Service that is made anew is soon found.
const LIFETIME: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_ENTRIES: usize = 1024;

pub struct Services {
    client: kube::Client,
    /// By request path.
    recent: Mutex<HashMap<String, Arc<Lookup>>>,
}

struct Lookup {
    started: Instant,
    addresses: OnceCell<Vec<IpAddr>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Service {
    spec: ServiceSpec,
}

#[derive(Default, Deserialize)]
struct ServiceSpec {
    #[serde(default, rename = "clusterIPs")]
    cluster_ips: Vec<String>,
}

impl Services {
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            recent: Mutex::default(),
        }
    }

    /// Reads a host name as `SERVICE.NAMESPACE`, whatever follows. Empty if there is no such
    /// Service, if it is headless, or if the API server does not say.
    pub async fn addresses(&self, host_name: &str) -> Vec<IpAddr> {
        let mut labels = host_name.split('.');
        let (Some(name), Some(namespace)) = (labels.next(), labels.next()) else {
            return Vec::new();
        };
        if name.is_empty() || namespace.is_empty() {
            return Vec::new();
        }
        let path = format!("/api/v1/namespaces/{namespace}/services/{name}");
        let fetch = async || {
            let failed = |error: anyhow::Error| {
                tracing::warn!(
                    error = describe(&*error),
                    name,
                    namespace,
                    "cannot look up a Service"
                );
                Vec::new()
            };
            self.fetch(&path).await.unwrap_or_else(failed)
        };
        self.lookup(&path)
            .addresses
            .get_or_init(fetch)
            .await
            .clone()
    }

    fn lookup(&self, path: &str) -> Arc<Lookup> {
        let mut recent = self.recent.lock();
        let is_fresh = |lookup: &Lookup| lookup.started.elapsed() < LIFETIME;
        if let Some(lookup) = recent.get(path).filter(|lookup| is_fresh(lookup)) {
            return lookup.clone();
        }
        recent.retain(|_, lookup| is_fresh(lookup));
        let lookup = Arc::new(Lookup {
            started: Instant::now(),
            addresses: OnceCell::new(),
        });
        if recent.len() < MAX_ENTRIES {
            recent.insert(path.into(), lookup.clone());
        }
        lookup
    }

    async fn fetch(&self, path: &str) -> anyhow::Result<Vec<IpAddr>> {
        let answer = timeout(
            TIMEOUT,
            self.client
                .request_text(http::Request::get(path).body(Vec::new())?),
        );
        let service: Service = match answer
            .await
            .with_context(|| format!("no answer within {TIMEOUT:?}"))?
        {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(Vec::new()),
            answer => serde_json::from_str(&answer?)?,
        };
        let addresses = service.spec.cluster_ips.iter();
        Ok(addresses
            .filter_map(|address| address.parse().ok())
            .collect())
    }
}
