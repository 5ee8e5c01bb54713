//! The API server's public certificate and the administrator's kubeconfigs.

use hostplane_api::control_plane::{Endpoint, SecretEntry};
use hostplane_control_plane::certificates::{ADMIN_CLIENT, API_SERVER};
use hostplane_control_plane::recipes::kubeconfig;
use hostplane_control_plane::recipes::kubeconfig::{Kubeconfig, Scope};
use hostplane_engine::{Component, ComponentName, ObjectId, kinds};

use super::infrastructure::{self, Entrance};
use super::{Observed, pki};
use crate::Config;
use crate::workload::service;

pub const NAME: ComponentName = ComponentName("credentials");

pub fn custom_kubeconfig() -> SecretEntry {
    SecretEntry {
        name: "custom-admin-kubeconfig".into(),
        key: kubeconfig::ENTRY.into(),
    }
}

pub fn cluster_api_kubeconfig(config: &Config) -> ObjectId {
    kinds::SECRET.named(format!("{}-kubeconfig", config.spec.infra_id))
}

pub fn plan(config: &Config, observed: &Observed) -> Component {
    let mut component = Component {
        needs: vec![infrastructure::NAME, pki::NAME],
        ..Component::new(NAME)
    };
    let endpoint = Entrance::ApiServer.awaited_by(&mut component, observed);
    if !config.annotations.user_manages_pki {
        let hosts = Entrance::ApiServer.hosts(&mut component, observed);
        component.add(crate::recipes::leaf(
            config,
            API_SERVER,
            public_names(config, hosts),
        ));
    }

    let secret = |name: &str| kinds::SECRET.named(name);
    let admin = |server| Kubeconfig::new(server, ADMIN_CLIENT);
    let external = |SecretEntry { name, key }, endpoint: &Endpoint| {
        let also_trusted = config
            .named_certificates()
            .map(|(secret, _)| secret)
            .collect();
        Kubeconfig {
            entry: key,
            also_trusted,
            named_after: Some(config.namespace.clone()),
            ..admin(endpoint.url())
        }
        .in_secret(secret(&name), Scope::External)
    };
    component.add(external(config.admin_kubeconfig(), &endpoint));
    component
        .unwanted
        .extend(observed.published_kubeconfig.as_deref().map(secret));
    match config.custom_dns_name() {
        Some(host) => component.add(external(
            custom_kubeconfig(),
            &Endpoint {
                host: host.into(),
                ..endpoint
            },
        )),
        None => component.unwanted.push(secret(&custom_kubeconfig().name)),
    }

    let in_pod = format!("https://localhost:{}", config.network.port);
    component.add(admin(in_pod).in_secret(secret("localhost-kubeconfig"), Scope::Local));
    component.add(
        admin(infrastructure::internal_url())
            .in_secret(secret("service-network-admin-kubeconfig"), Scope::Service),
    );
    // Cluster API runs in a namespace of its own.
    let (host, port) = (
        Entrance::ApiServer.service().name,
        Entrance::ApiServer.port().number,
    );
    let qualified = admin(format!("https://{host}.{}.svc:{port}", config.namespace));
    let mut for_cluster_api = Kubeconfig {
        entry: "value".into(),
        ..qualified
    }
    .in_secret(cluster_api_kubeconfig(config), Scope::ClusterApi);
    for_cluster_api.labels.insert(
        "cluster.x-k8s.io/cluster-name".into(),
        config.spec.infra_id.clone(),
    );
    component.add(for_cluster_api);
    component
}

fn public_names(config: &Config, hosts: Vec<String>) -> Vec<String> {
    let mut names = [inner_names(config), hosts].concat();
    names.push(format!("api.{}.hypershift.local", config.name));
    names.extend(config.custom_dns_name().map(String::from));
    names
}

/// Those by which pods know the API server.
pub fn inner_names(config: &Config) -> Vec<String> {
    let mut names = service::names("kubernetes", "default");
    names.extend(["kubernetes.default", "localhost", "127.0.0.1", "::1"].map(String::from));
    let network = &config.network;
    names.extend(
        network
            .first_service_addresses()
            .chain([network.advertise_address])
            .map(|ip| ip.to_string()),
    );
    names
}
