//! What the two API servers behind kube-apiserver's aggregator have in common.

use anyhow::Context as _;
use hostplane_objects::{Container, Probe, Volume};
use url::Url;

use super::audit;
use super::openshift_config::{self, AuditLog, KUBECONFIG, KUBECONFIG_VOLUME};
use crate::config::Config;
use crate::context::Context;
use crate::workload::{Priority, TunnelProxy, Workload};

pub const PORT: u16 = 8443;
pub const SERVING_FOLDER: &str = "/etc/kubernetes/certs/serving";
pub const CLIENT_CA: &str = "/etc/kubernetes/certs/client-ca/ca.crt";
pub const ETCD_CA: &str = "/etc/kubernetes/certs/etcd-client-ca/ca.crt";
pub const ETCD_CERTIFICATE: &str = "/etc/kubernetes/certs/etcd-client/etcd-client.crt";
pub const ETCD_KEY: &str = "/etc/kubernetes/certs/etcd-client/etcd-client.key";
pub const SHUTDOWN_DELAY: &str = "15s";
const AGGREGATOR_CA: &str = "/etc/kubernetes/certs/aggregator-client-ca/ca.crt";
const IDLE: &str = include_str!("scripts/idle.sh");

pub fn etcd_urls<'a>(config: &'a Config) -> Vec<&'a str> {
    let unmanaged = config
        .spec
        .etcd
        .unmanaged
        .as_ref()
        .filter(|_| !config.has_managed_etcd());
    unmanaged
        .map_or("https://etcd-client:2379", |etcd| &etcd.endpoint)
        .split(',')
        .map(str::trim)
        .collect()
}

/// Completes a server that has its own flags, and gives it a pod. What it sends goes to the guest through `proxy`.
pub fn pod<'a>(
    cx: &'a Context,
    name: &str,
    server: Container,
    log: &AuditLog,
    proxy: TunnelProxy,
) -> anyhow::Result<Workload<'a>> {
    let (proxy_url, proxy_flags) = match proxy {
        TunnelProxy::Https => ("http://127.0.0.1:8090", ""),
        TunnelProxy::Socks5 => (
            "socks5://127.0.0.1:8090",
            "--resolve-from-guest-cluster-dns=true",
        ),
    };
    let folder = |file: &'static str| file.rsplit_once('/').unwrap_or_default().0;
    let server = openshift_config::with_credentials(log.mount(cx, server), &format!("{name}-cert"), SERVING_FOLDER)
        .flag("authentication-kubeconfig", KUBECONFIG)
        .flag("authorization-kubeconfig", KUBECONFIG)
        .flag("client-ca-file", CLIENT_CA)
        .flag("requestheader-client-ca-file", AGGREGATOR_CA)
        .args(
            "--requestheader-allowed-names=kube-apiserver-proxy,system:kube-apiserver-proxy,system:openshift-aggregator
             --requestheader-username-headers=X-Remote-User
             --requestheader-group-headers=X-Remote-Group
             --requestheader-extra-headers-prefix=X-Remote-Extra-",
        )
        .env("HTTP_PROXY", proxy_url)
        .env("HTTPS_PROXY", proxy_url)
        .env("NO_PROXY", format_args!("kube-apiserver,{},{}", etcd_hosts(cx)?, audit::WEBHOOK_SERVICE))
        .mount(Volume::config_map("aggregator-client-ca").named("aggregator-ca"), folder(AGGREGATOR_CA))
        .mount(Volume::config_map("client-ca"), folder(CLIENT_CA))
        .mount(Volume::config_map("etcd-ca").named("etcd-client-ca"), folder(ETCD_CA))
        .mount(Volume::secret("etcd-client-tls").named("etcd-client-cert"), folder(ETCD_KEY));
    Ok(Workload::deployment(cx, server)
        .priority(Priority::ApiCritical)
        .spread()
        .rolling(3, 1)
        .grace_seconds(120)
        .audit_logs(log.volume, log.folder)
        .container(api_server_watch(cx))
        .tunnel_proxy(proxy, KUBECONFIG_VOLUME, proxy_flags)
        .awaits_api_server())
}

/// Takes the pod out of its Service while it cannot reach kube-apiserver, and so can authorize nobody.
pub fn api_server_watch(cx: &Context) -> Container {
    let url = format!("{}/livez", cx.api_service_url());
    let probe = Probe::exec(&[
        "curl",
        "--insecure",
        "--fail",
        "--silent",
        "--output",
        "/dev/null",
        &url,
    ]);
    Container::new("kas-readiness-check", cx.image("cli"))
        .script(IDLE)
        .readiness(probe.timeout(5))
        .requests("10m", "10Mi")
}

fn etcd_hosts(config: &Config) -> anyhow::Result<String> {
    let host = |url: &str| {
        Some(
            Url::parse(url)
                .ok()?
                .host_str()?
                .trim_matches(['[', ']'])
                .to_owned(),
        )
    };
    let hosts: Option<Vec<_>> = etcd_urls(config).into_iter().map(host).collect();
    Ok(hosts
        .context("spec.etcd.unmanaged.endpoint: expected a URL such as https://etcd.example:2379")?
        .join(","))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::script;

    #[test]
    fn the_idle_container_stays_until_it_is_told_to_stop() {
        let sandbox = script(&[("sleep", r#"echo "$1" >started; exec /bin/sleep 50"#)]);
        let stop = r#"bash -c "$IDLE" & until [ -s started ]; do /bin/sleep 0.05; done; kill "$!" && wait "$!""#;
        assert!(sandbox.run(stop, &[("IDLE", IDLE)]).status.success());
        assert_eq!(sandbox.read("started").unwrap(), "infinity\n");
    }
}
