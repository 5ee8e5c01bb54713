//! Authorities, certificates and kubeconfigs.

mod bundles;
mod kubeconfigs;
mod leaves;
mod password;
mod service_ca;
#[cfg(test)]
mod tests;

use anyhow::Context;
use hostplane_api::control_plane::LocalReference;
use hostplane_control_plane::certificates::{
    Certificate, ETCD_CLIENT, ETCD_CLIENT_ENTRIES, ETCD_METRICS_SIGNER, ETCD_SIGNER,
    GUEST_CONFIG_SIGNER, IGNITION_SERVER, IGNITION_SIGNER, KUBERNETES_SIGNERS, Signer, TLS,
    TUNNEL_SIGNER,
};
use hostplane_control_plane::recipes::x509::{self, Issued, TLS_TYPE};
use hostplane_control_plane::recipes::{self, signing_key, stamped};
use hostplane_engine::{ComponentName, ObjectId, kinds};
use hostplane_pki::{Style, Usage};

pub use self::kubeconfigs::{
    add_account_kubeconfig, add_api_server_kubeconfigs, add_controller_manager_kubeconfig,
    add_scheduler_kubeconfig,
};
use crate::component::{Parts, Planned, Prerequisite};
use crate::config::Config;

/// The authorities, and the leaves for etcd and the API server that need no external address.
pub const INNER: ComponentName = ComponentName("inner-pki");
/// The leaves that neither etcd nor the API server needs. Whoever mounts one waits for it.
pub const LATE: ComponentName = ComponentName("late-pki");
/// All the rest. It comes after [`INNER`] and the infrastructure.
pub const NAME: ComponentName = ComponentName("pki");

/// The Secret with which pods of the control plane act as the guest's administrator.
pub const SERVICE_KUBECONFIG: &str = "service-network-admin-kubeconfig";

pub const PREREQUISITES: [Prerequisite; 3] = [
    Prerequisite {
        name: INNER,
        needs: &[],
        plan: inner,
    },
    Prerequisite {
        name: NAME,
        needs: &[INNER, crate::publishing::NAME],
        plan: outer,
    },
    Prerequisite {
        name: LATE,
        needs: &[INNER],
        plan: late,
    },
];

fn inner(config: &Config, parts: &mut Parts) -> Planned {
    if config.manages_pki() {
        let others = [
            ETCD_SIGNER,
            ETCD_METRICS_SIGNER,
            TUNNEL_SIGNER,
            GUEST_CONFIG_SIGNER,
        ];
        for signer in KUBERNETES_SIGNERS.into_iter().chain(others) {
            parts.add(x509::authority_in(Style::HyperShift, signer));
        }
        // The parent operator has copied the user's key by now. A random one must not take its place.
        let seed = config
            .spec
            .service_account_signing_key
            .as_ref()
            .and_then(secret);
        parts.add(signing_key::key_in(Style::HyperShift, seed));
        bundles::add_authorities(config, parts);
        add_leaves(parts, leaves::inner(config));
    }
    if !config.has_managed_etcd() {
        let etcd = config.spec.etcd.unmanaged.as_ref();
        let client = etcd.and_then(|etcd| secret(&etcd.tls.client_secret));
        let client = client.context("spec.etcd.unmanaged.tls.clientSecret.name: it is required")?;
        if client != ETCD_CLIENT.id() {
            parts.add(recipes::copy(
                ETCD_CLIENT.id(),
                client,
                &ETCD_CLIENT_ENTRIES,
            ));
        }
    }
    Ok(())
}

fn late(config: &Config, parts: &mut Parts) -> Planned {
    if config.manages_pki() {
        add_leaves(parts, leaves::late(config));
        service_ca::release_node_tuning(config, parts);
    }
    Ok(())
}

fn outer(config: &Config, parts: &mut Parts) -> Planned {
    if config.manages_pki() {
        add_leaves(parts, leaves::outer(config));
        bundles::add_users(config, parts);
    }
    password::plan(config, parts);
    Ok(())
}

/// The ignition server's authority, and its certificate for the address under which machines reach it.
pub fn add_ignition_certificates(config: &Config, parts: &mut Parts, host: Option<&str>) {
    let signer = Signer {
        entries: TLS,
        ..IGNITION_SIGNER
    };
    let server = Certificate {
        signer,
        organizations: &["openshift"],
        usage: Usage::Unrestricted,
        ..IGNITION_SERVER
    };
    // While they are not planned they are the user's, or the address is gone for a moment.
    parts
        .unwanted
        .retain(|id| ![signer.id(), server.id()].contains(id));
    if !config.manages_pki() {
        return;
    }
    parts.add(x509::authority_in(Style::HyperShift, signer));
    if let Some(host) = host {
        let server = Issued {
            secret_type: Some(TLS_TYPE),
            ..issued(config, server, vec![host.into()])
        };
        parts.add(stamped(server.in_secret()));
    }
}

fn add_leaves(parts: &mut Parts, leaves: Vec<Issued>) {
    leaves
        .into_iter()
        .for_each(|leaf| parts.add(leaf.in_secret()));
}

fn issued(config: &Config, certificate: Certificate, hosts: Vec<String>) -> Issued {
    Issued::new(
        Style::HyperShift,
        config.settings.leaf_lifetime,
        certificate,
        hosts,
    )
}

/// The Secrets with the user's own serving certificates.
fn named_certificates(config: &Config) -> Vec<ObjectId> {
    let named = &config
        .spec
        .configuration
        .api_server
        .serving_certs
        .named_certificates;
    named
        .iter()
        .filter_map(|named| secret(&named.serving_certificate))
        .collect()
}

fn secret(reference: &LocalReference) -> Option<ObjectId> {
    reference.get().map(|name| kinds::SECRET.named(name))
}
