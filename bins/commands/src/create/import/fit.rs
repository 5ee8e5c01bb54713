//! The settings by which a new control plane suits the old cluster's data and workers.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use hostplane_engine::object::{Fields, is_dns_name};
use hostplane_engine::{Manifest, Patch};
use hostplane_release::Release;
use serde::Serialize;

use super::snapshot::{ClusterConfiguration, Snapshot};
use crate::create::manifests::Design;

const DISABLED_ADD_ONS: &str = "hostplane.dev/disabled-add-ons";
const API_SERVER_FLAGS: &str = "hostplane.dev/kube-apiserver-flags";
const KUBELET_AUTHORITY: &str = "--kubelet-certificate-authority=";

#[derive(Serialize)]
struct Spec<'a> {
    #[serde(rename = "issuerURL")]
    issuer_url: &'a str,
    #[serde(
        rename = "kubeAPIServerDNSName",
        skip_serializing_if = "Option::is_none"
    )]
    dns_name: Option<&'a str>,
}

/// Checks the release, and fills in the networks that the flags leave open.
pub fn complete(design: &mut Design, old: &ClusterConfiguration) -> anyhow::Result<()> {
    let release: Release = (design.release_image.parse().ok())
        .context("--release-image: only a Kubernetes cluster can be imported")?;
    let version = &old.kubernetes_version;
    let minor = version
        .split('.')
        .nth(1)
        .and_then(|minor| minor.parse::<u32>().ok());
    ensure!(
        minor.is_none_or(|minor| minor == release.minor()),
        "--release-image: the snapshot is of {version}; import it with that minor version, and upgrade afterwards"
    );
    let network = &old.networking;
    ensure!(
        ["", "cluster.local"].contains(&&*network.dns_domain),
        "the cluster's DNS domain is {}, and a hosted cluster's is always cluster.local",
        network.dns_domain
    );
    design
        .networks
        .keep(&network.pod_subnet, &network.service_subnet)
}

/// What the user has set by `--annotation` stays.
pub fn adapt(mut cluster: Manifest, snapshot: &Snapshot, issuer_url: &str) -> Manifest {
    // The cluster has these already, or something else in their place.
    if cluster.body.annotation(DISABLED_ADD_ONS).is_none() {
        cluster = cluster.annotation(DISABLED_ADD_ONS, "coredns,kube-proxy");
    }
    // By kubeadm's default, kubelets sign their own serving certificates, and nothing verifies them.
    let flags = cluster
        .body
        .annotation(API_SERVER_FLAGS)
        .unwrap_or_default();
    if !snapshot.kubelet.has_signed_certificate && !flags.contains(KUBELET_AUTHORITY) {
        let flags = format!("{flags}\n{KUBELET_AUTHORITY}");
        cluster = cluster.annotation(API_SERVER_FLAGS, flags.trim());
    }
    let dns_name = host_name(&snapshot.kubeadm.control_plane_endpoint);
    cluster.set(Patch::new().spec(&Spec {
        issuer_url,
        dns_name,
    }))
}

/// Of `HOST` or `HOST:PORT`, unless that is an address.
pub fn host_name(endpoint: &str) -> Option<&str> {
    let host = endpoint.rsplit_once(':').map_or(endpoint, |(host, _)| host);
    (is_dns_name(host) && host.parse::<IpAddr>().is_err()).then_some(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_is_taken_from_the_old_endpoint() {
        assert_eq!(host_name("api.example.com:6443"), Some("api.example.com"));
        assert_eq!(host_name("api.example.com"), Some("api.example.com"));
        for endpoint in [
            "",
            "192.0.2.1:6443",
            "192.0.2.1",
            "[fd00::1]:6443",
            "fd00::1",
        ] {
            assert_eq!(host_name(endpoint), None, "{endpoint}");
        }
    }
}
