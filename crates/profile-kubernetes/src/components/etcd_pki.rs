//! etcd's certificates. They do not wait for the API server's address, so etcd starts early.

use hostplane_control_plane::certificates::{
    ETCD_BUNDLE, ETCD_CLIENT, ETCD_CLIENT_ENTRIES, ETCD_PEER, ETCD_SERVER, ETCD_SIGNER,
};
use hostplane_control_plane::recipes;
use hostplane_control_plane::recipes::x509;
use hostplane_engine::{Component, ComponentName};

use super::etcd::{CLIENT_SERVICE, DISCOVERY_SERVICE};
use crate::Config;
use crate::config::Storage;
use crate::workload::service;

pub const NAME: ComponentName = ComponentName("etcd-pki");

pub fn plan(config: &Config) -> Component {
    let mut component = Component::new(NAME);
    match &config.storage {
        Storage::Unmanaged { client, .. } if *client == ETCD_CLIENT.id() => {}
        Storage::Unmanaged { client, .. } => {
            component.add(recipes::copy(
                ETCD_CLIENT.id(),
                client.clone(),
                &ETCD_CLIENT_ENTRIES,
            ));
        }
        Storage::Managed { .. } if config.annotations.user_manages_pki => {}
        Storage::Managed { .. } => {
            let members = format!("*.{DISCOVERY_SERVICE}.{}.svc", config.namespace);
            let members = vec![format!("{members}.cluster.local"), members];
            let local = ["localhost", "127.0.0.1", "::1"].map(String::from).to_vec();
            let server_names = [
                service::names(CLIENT_SERVICE, &config.namespace),
                members.clone(),
                local,
            ];
            component.add(x509::authority(ETCD_SIGNER));
            component.add(x509::bundle(ETCD_BUNDLE));
            component.add(crate::recipes::leaf(
                config,
                ETCD_SERVER,
                server_names.concat(),
            ));
            component.add(crate::recipes::leaf(config, ETCD_PEER, members));
            component.add(crate::recipes::leaf(config, ETCD_CLIENT, Vec::new()));
        }
    }
    component
}
