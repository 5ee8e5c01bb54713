//! The cluster's keys, and the certificates that do not name its external address.

use hostplane_control_plane::certificates::{
    ADMIN_CLIENT, AGGREGATOR_BUNDLE, AGGREGATOR_CLIENT, API_SERVER_PRIVATE, CLIENT_BUNDLE,
    CONTROLLER_MANAGER_CLIENT, CONTROLLER_MANAGER_SERVER, DISCOVERY_BUNDLE, KUBELET_BUNDLE,
    KUBELET_CLIENT, KUBERNETES_SIGNERS, METRICS_CLIENT, POD_BUNDLE, ROOT_BUNDLE, SCHEDULER_CLIENT,
    SCHEDULER_SERVER, TUNNEL_SIGNER,
};
use hostplane_control_plane::recipes::{signing_key, x509};
use hostplane_engine::{Component, ComponentName};

use super::{Observed, api_server, controller_manager, scheduler};
use crate::Config;
use crate::recipes::encryption;
use crate::workload::service;

pub const NAME: ComponentName = ComponentName("pki");

pub fn plan(config: &Config, observed: &Observed) -> Component {
    let mut component = Component::new(NAME);
    component
        .objects
        .extend(encryption::generated_keys(config, &observed.encryption).map(Into::into));
    if config.annotations.user_manages_pki {
        return component;
    }
    component.add(signing_key::key(config.own_signing_key()));
    for signer in KUBERNETES_SIGNERS {
        component.add(x509::authority(signer));
    }
    for bundle in [
        ROOT_BUNDLE,
        CLIENT_BUNDLE,
        AGGREGATOR_BUNDLE,
        KUBELET_BUNDLE,
        POD_BUNDLE,
        DISCOVERY_BUNDLE,
    ] {
        component.add(x509::bundle(bundle));
    }
    if config.tunnel.is_some() {
        component.add(x509::authority(TUNNEL_SIGNER));
    }
    let clients = [
        ADMIN_CLIENT,
        AGGREGATOR_CLIENT,
        KUBELET_CLIENT,
        CONTROLLER_MANAGER_CLIENT,
        SCHEDULER_CLIENT,
        METRICS_CLIENT,
    ];
    for client in clients {
        component.add(crate::recipes::leaf(config, client, Vec::new()));
    }
    let servers = [
        (API_SERVER_PRIVATE, api_server::NAME),
        (CONTROLLER_MANAGER_SERVER, controller_manager::NAME),
        (SCHEDULER_SERVER, scheduler::NAME),
    ];
    for (server, name) in servers {
        component.add(crate::recipes::leaf(
            config,
            server,
            service::names(name.0, &config.namespace),
        ));
    }
    component
}
