//! Cloud APIs, which a control plane must reach before the cluster has any node.

use std::time::Duration;

use anyhow::Context;
use hostplane_net::{Address, BoxStream, Host, NoProxy, Proxy, tcp};

const DOMAINS: [&str; 7] = [
    ".amazonaws.com",
    ".c2s.ic.gov",
    ".hci.ic.gov",
    ".sc2s.sgov.gov",
    ".microsoftonline.com",
    ".azure.com",
    ".cloud.ibm.com",
];
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Cloud {
    /// The user's own proxies. They may have a cloud's host name, yet stand in the guest's network.
    in_guest: Vec<Host>,
    /// The management cluster's.
    proxy: Option<Proxy>,
    no_proxy: NoProxy,
}

impl Cloud {
    pub fn from_environment(in_guest: Vec<Host>) -> anyhow::Result<Self> {
        Ok(Self {
            in_guest,
            proxy: Proxy::from_environment()?,
            no_proxy: NoProxy::from_environment(),
        })
    }

    pub fn has(&self, host: &Host) -> bool {
        let name = host.name().unwrap_or_default().trim_end_matches('.');
        DOMAINS.iter().any(|domain| name.ends_with(domain)) && !self.in_guest.contains(host)
    }

    pub async fn dial(&self, target: &Address) -> anyhow::Result<BoxStream> {
        let Some(proxy) = self
            .proxy
            .as_ref()
            .filter(|_| !self.no_proxy.exempts(target))
        else {
            return Ok(Box::new(
                tcp::dial(target, TIMEOUT)
                    .await
                    .context("cannot dial the cloud API directly")?,
            ));
        };
        let stream = tcp::dial(&proxy.address, TIMEOUT)
            .await
            .with_context(|| proxy.to_string())?;
        proxy
            .open(Box::new(stream), target)
            .await
            .with_context(|| proxy.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cloud_host_ends_in_a_cloud_domain_and_is_not_the_users_proxy() {
        let in_guest = vec!["proxy.elb.amazonaws.com".parse().unwrap()];
        let cloud = Cloud {
            in_guest,
            proxy: None,
            no_proxy: NoProxy::default(),
        };
        let has = |host: &str| cloud.has(&host.parse().unwrap());
        assert!(has("STS.amazonaws.com") && has("login.microsoftonline.com."));
        assert!(
            !has("notamazonaws.com")
                && !has("a.azure.com.example")
                && !has("proxy.elb.amazonaws.com")
        );
    }
}
