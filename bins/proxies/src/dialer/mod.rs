//! From a host and port to a connection, for both konnectivity proxies.

mod cloud;
mod dns;
mod fallback;
pub mod flags;
mod services;
pub mod tunnel;

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_net::{Address, BoxStream, Host, tcp, within};
use hostplane_runtime::{describe, kube_client};

use parking_lot::Mutex;

use self::cloud::Cloud;
use self::fallback::Fallback;
pub use self::flags::SharedFlags;
use self::services::Services;
use self::tunnel::{Tunnel, TunnelError};

/// OpenShift's, then that of plain Kubernetes.
const DNS_SERVICES: [&str; 2] = ["dns-default.openshift-dns", "kube-dns.kube-system"];
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
const DIRECT_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_ADDRESSES_TRIED: usize = 4;

/// Who resolves a name that is no guest Service.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    /// The agent does, and guest Services are not looked up either.
    Unresolved,
    Local,
    Guest,
    GuestOrFallback,
}

pub struct Dialer {
    tunnel: Tunnel,
    cloud: Option<Cloud>,
    services: Services,
    names: Names,
    fallback: Fallback,
    /// As last seen, so that names still resolve while the guest's API server is away.
    dns_servers: Mutex<Vec<IpAddr>>,
}

/// Marks a failure that came before any dial.
#[derive(Debug, thiserror::Error)]
#[error("cannot resolve {0}")]
pub struct Unresolved(String);

enum Route {
    Direct,
    /// With the name as it came, for the agent to resolve.
    Tunnel,
    TunnelTo(Vec<IpAddr>),
}

impl Dialer {
    /// `users_proxies` are in the guest's network, whatever their names.
    pub async fn new(
        flags: &SharedFlags,
        names: Names,
        users_proxies: Vec<Host>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            tunnel: Tunnel::new(&flags.tunnel)?,
            cloud: flags
                .connect_directly_to_cloud_apis
                .then(|| Cloud::from_environment(users_proxies))
                .transpose()?,
            services: Services::new(kube_client::ambient("konnectivity-proxy").await?),
            names,
            fallback: Fallback::default(),
            dns_servers: Mutex::default(),
        })
    }

    pub fn is_cloud(&self, host: &Host) -> bool {
        self.cloud.as_ref().is_some_and(|cloud| cloud.has(host))
    }

    pub async fn dial(&self, target: &Address) -> anyhow::Result<BoxStream> {
        if let Some(cloud) = self.cloud.as_ref().filter(|cloud| cloud.has(&target.host)) {
            return cloud.dial(target).await;
        }
        match self
            .route(target)
            .await
            .with_context(|| Unresolved(target.host.to_string()))?
        {
            Route::Direct => Ok(Box::new(
                tcp::dial(target, DIRECT_TIMEOUT)
                    .await
                    .context("cannot dial directly")?,
            )),
            Route::Tunnel => Ok(self.tunnel.open(target).await?),
            Route::TunnelTo(addresses) => self.open_any(&addresses, target.port).await,
        }
    }

    async fn route(&self, target: &Address) -> anyhow::Result<Route> {
        if let Some(name) = target
            .host
            .name()
            .filter(|_| self.names != Names::Unresolved)
            && let Some(addresses) = self.resolve(name).await?
        {
            return Ok(Route::TunnelTo(addresses));
        }
        // A client's own DNS queries are meant for the guest, also when that does not answer.
        Ok(if self.fallback.is_active() && target.port != dns::PORT {
            Route::Direct
        } else {
            Route::Tunnel
        })
    }

    /// `None` leaves the name unresolved.
    async fn resolve(&self, name: &str) -> anyhow::Result<Option<Vec<IpAddr>>> {
        let of_service = self.services.addresses(name).await;
        if !of_service.is_empty() {
            return Ok(Some(of_service));
        }
        if self.names == Names::Local {
            return resolve_locally(name).await.map(Some);
        }
        if !self.fallback.may_try_guest() {
            return Ok(None);
        }
        let mut server =
            match within(LOOKUP_TIMEOUT, "the guest's DNS", self.reach_guest_dns()).await {
                Ok(server) => server,
                Err(error) if self.names == Names::Guest => return Err(error),
                Err(error) => {
                    tracing::warn!(
                        error = describe(&*error),
                        name,
                        "cannot ask the guest's DNS"
                    );
                    if resolve_locally(name).await.is_ok() {
                        self.fallback.enter();
                    }
                    return Ok(None);
                }
            };
        self.fallback.leave();
        match within(
            LOOKUP_TIMEOUT,
            "the guest's DNS",
            dns::lookup(&mut server, name),
        )
        .await
        {
            Ok(addresses) if !addresses.is_empty() => Ok(Some(addresses)),
            // The tunnel works, so one unknown or slow name must not send everything around it.
            _ if self.names == Names::GuestOrFallback => Ok(None),
            Ok(_) => bail!("the guest's DNS has no address for it"),
            Err(error) => Err(error),
        }
    }

    async fn reach_guest_dns(&self) -> anyhow::Result<BoxStream> {
        for service in DNS_SERVICES {
            let found = self.services.addresses(service).await;
            if !found.is_empty() {
                *self.dns_servers.lock() = found;
                break;
            }
        }
        let servers = self.dns_servers.lock().clone();
        ensure!(
            !servers.is_empty(),
            "the guest has no Service {}",
            DNS_SERVICES.join(" or ")
        );
        self.open_any(&servers, dns::PORT)
            .await
            .context("cannot reach the guest's DNS")
    }

    async fn open_any(&self, addresses: &[IpAddr], port: u16) -> anyhow::Result<BoxStream> {
        let mut first_failure: Option<TunnelError> = None;
        for &address in addresses.iter().take(MAX_ADDRESSES_TRIED) {
            match self.tunnel.open(&Host::from(address).at(port)).await {
                Ok(stream) => return Ok(stream),
                Err(error) if error.is_about_the_target() => {
                    first_failure = first_failure.or(Some(error))
                }
                Err(error) => return Err(error.into()),
            }
        }
        Err(first_failure.context("it has no address")?.into())
    }
}

async fn resolve_locally(name: &str) -> anyhow::Result<Vec<IpAddr>> {
    let found = within(
        LOOKUP_TIMEOUT,
        "the pod's resolver",
        tokio::net::lookup_host((name, 0)),
    )
    .await?;
    let addresses: Vec<_> = found.map(|address| address.ip()).collect();
    ensure!(!addresses.is_empty(), "it has no address");
    Ok(addresses)
}
