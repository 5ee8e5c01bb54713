use hostplane_api::FieldError;
use hostplane_control_plane::certificates::{
    CA, CLUSTER_SIGNER, CONTROLLER_MANAGER_CLIENT, CONTROLLER_MANAGER_SERVER, POD_BUNDLE,
    ROOT_BUNDLE,
};
use hostplane_control_plane::recipes::signing_key;
use hostplane_engine::{Component, ComponentName};
use hostplane_release::Image;

use super::joined;
use super::server_client::ServerClient;
use crate::workload::{Files, Flags, Requests};
use crate::{Config, Observed};

pub const NAME: ComponentName = ComponentName("kube-controller-manager");

pub fn plan(config: &Config, observed: &Observed) -> Result<Component, FieldError> {
    let (mut flags, mut files) = (Flags::default(), Files::default());
    let network = &config.network;
    flags.fix(
        "cluster-cidr",
        joined(network.pods.iter().map(|(range, _)| range)),
    );
    flags.fix("service-cluster-ip-range", joined(&network.services));
    flags.prefer("allocate-node-cidrs", true);
    for (range, prefix) in &network.pods {
        flags.fix(
            if range.addr().is_ipv4() {
                "node-cidr-mask-size-ipv4"
            } else {
                "node-cidr-mask-size-ipv6"
            },
            prefix,
        );
    }
    let for_pods = match config.annotations.user_manages_pki {
        true => ROOT_BUNDLE,
        false => POD_BUNDLE,
    };
    flags.fix("root-ca-file", files.trust(for_pods));
    flags.fix(
        "service-account-private-key-file",
        files.read_once(&signing_key::id(), signing_key::PRIVATE_ENTRY),
    );
    flags.fix(
        "cluster-signing-cert-file",
        files.reloaded(&CLUSTER_SIGNER.id(), CA.certificate),
    );
    flags.fix(
        "cluster-signing-key-file",
        files.reloaded(&CLUSTER_SIGNER.id(), CA.key),
    );
    flags.fix("use-service-account-credentials", true);
    flags.prefer("cluster-name", &config.spec.infra_id);
    flags.list("controllers", ["*", "bootstrapsigner", "tokencleaner"]);
    // It creates this folder, and the root is read-only.
    flags.prefer("flex-volume-plugin-dir", "/tmp/flex-volume");
    let program = ServerClient {
        name: NAME,
        image: Image::ControllerManager,
        port: 10257,
        client: CONTROLLER_MANAGER_CLIENT,
        server: CONTROLLER_MANAGER_SERVER,
        requests: Requests {
            cpu: "25m",
            memory: "128Mi",
        },
        flags,
        files,
    };
    program.plan(config, observed)
}
