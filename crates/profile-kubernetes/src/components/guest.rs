//! hosted-cluster-config-operator, and the settings from which it and ignition-server work.

use hostplane_api::FieldError;
use hostplane_api::control_plane::{AvailabilityPolicy, LocalReference, PlatformKind};
use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::upkeep::rotated;
use hostplane_api::workers::{AddOn, Cloud, ClusterSettings, FeatureGates, SETTINGS_ENTRY};
use hostplane_control_plane::certificates::{
    ADMIN_CLIENT, DISCOVERY_BUNDLE, GUEST_CONFIG_CLIENT, KUBELET_BUNDLE, ROOT_BUNDLE,
};
use hostplane_control_plane::recipes::kubeconfig;
use hostplane_control_plane::recipes::kubeconfig::{Kubeconfig, Scope};
use hostplane_engine::{Component, ComponentName, Manifest, kinds, to_json};
use hostplane_release::Image;

use super::infrastructure::{self, Entrance};
use super::{Observed, add_ons, api_server, etcd};
use crate::Config;
use crate::config::Storage;
use crate::workload::{Check, Files, Flags, Port, Priority, Requests, Right, Workload, config_map};

pub const NAME: ComponentName = ComponentName("hosted-cluster-config-operator");
const HEALTH: Port = Port {
    name: "health",
    number: 6060,
};
const METRICS: Port = Port {
    name: "metrics",
    number: 8080,
};

const RIGHTS: &[Right] = &[
    ("", "configmaps secrets", "get list watch"),
    // For the versions of each pool's kubelets.
    ("", "configmaps", "patch"),
    ("", "events", "create"),
    ("cluster.x-k8s.io", "machines", "get list watch"),
    ("coordination.k8s.io", "leases", "get create update"),
    (
        "hypershift.openshift.io",
        "hostedcontrolplanes",
        "get list watch",
    ),
    (
        "hypershift.openshift.io",
        "hostedcontrolplanes/status",
        "patch",
    ),
];

pub fn plan(config: &Config, observed: &Observed) -> Result<Component, FieldError> {
    // kube-proxy must not be newer than the API server, so the settings too wait for its rollout.
    let mut component = Component {
        needs: vec![api_server::NAME],
        ..Component::new(NAME)
    };
    let settings = to_json(&settings(config, observed, &mut component)).to_string();
    component.add(config_map(
        ClusterSettings::CONFIG_MAP,
        SETTINGS_ENTRY,
        settings,
    ));

    if !observed.rotated.is_empty() {
        let entries = observed.rotated.clone().into_iter();
        let data = entries.map(|(key, text)| (key, text.into())).collect();
        component.add(Manifest::with_data(
            kinds::CONFIG_MAP,
            rotated::CONFIG_MAP,
            &data,
        ));
    } else {
        component
            .unwanted
            .push(kinds::CONFIG_MAP.named(rotated::CONFIG_MAP));
    }

    add_ons::add_certificate(config, &mut component);
    let client = if config.annotations.user_manages_pki {
        ADMIN_CLIENT
    } else {
        component.add(crate::recipes::leaf(
            config,
            GUEST_CONFIG_CLIENT,
            Vec::new(),
        ));
        GUEST_CONFIG_CLIENT
    };
    let secret = kinds::SECRET.named("hcco-kubeconfig");
    let (mut flags, mut files) = (Flags::default(), Files::default());
    flags.fix("namespace", &config.namespace);
    flags.fix("hosted-control-plane", &config.name);
    flags.fix("platform-type", config.platform_name());
    flags.fix(
        "target-kubeconfig",
        files.read_once(&secret, kubeconfig::ENTRY),
    );
    if matches!(config.storage, Storage::Managed { .. }) {
        flags.fix("etcd-health-url", etcd::health_url(config));
    }
    component.add(
        Kubeconfig::new(infrastructure::internal_url(), client).in_secret(secret, Scope::Service),
    );
    let workload = Workload {
        name: NAME,
        image: Image::GuestConfig,
        flags,
        files,
        ports: vec![HEALTH, METRICS],
        alive: Check::Http(HEALTH, "/healthz"),
        ready: Check::Http(HEALTH, "/readyz"),
        requests: Requests {
            cpu: "5m",
            memory: "16Mi",
        },
        priority: Priority::ControlPlane,
        highly_available_replicas: 1,
        serves_requests: false,
        waits_for_url: None,
        volume: None,
        sidecars: Vec::new(),
        kms_plugins: Vec::new(),
        rights: RIGHTS,
        launcher: None,
        // Once this pod is in place, no revoked credential gets a certificate.
        annotations: config
            .annotations
            .upkeep
            .rotate_join
            .iter()
            .map(|request| (ROTATE_JOIN, request.to_string()))
            .collect(),
    };
    workload.add_to(&mut component, config, observed)?;
    Ok(component)
}

fn settings(config: &Config, observed: &Observed, component: &mut Component) -> ClusterSettings {
    let Config {
        spec,
        annotations,
        settings: usual,
        ..
    } = config;
    let images = [
        (AddOn::CoreDns, Image::CoreDns),
        (AddOn::KubeProxy, Image::KubeProxy),
        (AddOn::TunnelAgent, Image::KonnectivityAgent),
    ];
    let is_wanted = |add_on| {
        !annotations.disabled_add_ons.contains(&add_on)
            && (add_on != AddOn::TunnelAgent || config.tunnel.is_some())
    };
    let add_ons = images.into_iter().filter(|(add_on, _)| is_wanted(*add_on));
    let name = |reference: &LocalReference| reference.get().map(String::from);
    let api_server = Entrance::ApiServer.awaited_by(component, observed);
    // Pods and the tunnel reach the control plane directly, and so does the kubelet.
    let mut proxy = config.workers.proxy.clone();
    proxy
        .iter_mut()
        .for_each(|proxy| proxy.exempt.push(api_server.host.clone()));
    let gates = Some(config.servers.feature_gates.clone()).filter(|gates| !gates.is_empty());
    let (api_server_is_routed, may_be_routed) = observed.routed(config);
    ClusterSettings {
        api_server,
        proxy,
        proxy_authorities: name(&spec.configuration.proxy.trusted_ca),
        registries: config.workers.registries.clone(),
        registry_authorities: name(&spec.configuration.image.additional_trusted_ca),
        feature_gates: gates.map(|gates| FeatureGates {
            minor: config.images.minor,
            gates,
        }),
        api_server_is_routed,
        api_server_proxy: config.proxy_if(may_be_routed),
        tunnel: config
            .tunnel
            .as_ref()
            .map(|_| Entrance::Tunnel.awaited_by(component, observed)),
        dns_addresses: config.network.dns_addresses().collect(),
        pod_networks: config
            .network
            .pods
            .iter()
            .map(|(range, _)| range.to_string())
            .collect(),
        ssh_key_secret: name(&spec.ssh_key),
        pull_secret: name(&spec.pull_secret),
        kubelet_base_url: annotations
            .kubelet_base_url
            .as_ref()
            .unwrap_or(&usual.kubelet_base_url)
            .to_string(),
        cni_plugins_base_url: annotations
            .cni_plugins_base_url
            .as_ref()
            .unwrap_or(&usual.cni_plugins_base_url)
            .to_string(),
        cni_plugins_version: annotations
            .cni_plugins_version
            .as_deref()
            .unwrap_or(&config.images.cni_plugins_version)
            .into(),
        add_ons: add_ons
            .filter_map(|(add_on, image)| Some((add_on, config.images.get(image)?)))
            .collect(),
        flannel: add_ons::flannel(config),
        metrics_server: add_ons::metrics_server(config),
        manifests: annotations.manifests.clone(),
        tunnel_agent_is_overridden: config.images.is_overridden(Image::KonnectivityAgent),
        has_cloud_controller: matches!(
            spec.platform.kind,
            PlatformKind::Aws
                | PlatformKind::Azure
                | PlatformKind::OpenStack
                | PlatformKind::PowerVs
        ),
        cloud: match spec.platform.kind {
            PlatformKind::Aws => Some(Cloud::Aws),
            PlatformKind::Azure => Some(Cloud::Azure),
            PlatformKind::KubeVirt => Some(Cloud::KubeVirt),
            PlatformKind::OpenStack => Some(Cloud::OpenStack),
            PlatformKind::PowerVs => Some(Cloud::PowerVs),
            _ => None,
        },
        sandbox_image: (config.images.get(Image::Sandbox))
            .filter(|_| config.images.is_overridden(Image::Sandbox)),
        key_stage: observed.key_stage.clone(),
        has_pool_credentials: !annotations.user_manages_pki,
        join_generation: annotations
            .upkeep
            .rotate_join
            .filter(|_| !annotations.user_manages_pki)
            .unwrap_or_default(),
        token_requests: annotations.upkeep.token_requests.clone(),
        kubernetes_version: config.images.release.version.clone(),
        discovery_authorities: discovery_authorities(config),
        highly_available: spec.infrastructure_availability_policy
            == Some(AvailabilityPolicy::HighlyAvailable),
    }
}

fn discovery_authorities(config: &Config) -> Vec<String> {
    let bundles: &[_] = match config.annotations.user_manages_pki {
        true => &[ROOT_BUNDLE, KUBELET_BUNDLE],
        false => &[DISCOVERY_BUNDLE],
    };
    bundles.iter().map(|one| one.config_map.into()).collect()
}
