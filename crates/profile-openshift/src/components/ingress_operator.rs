//! Runs the guest's routers, with their load balancers and DNS records.

use hostplane_objects::Container;

use super::guest_operators::{
    API_SERVERS, ImageVariable, admin_kubeconfig, images, named_operator,
};
use super::registry_operator;
use crate::azure::Identity;
use crate::component::{Declaration, Parts, Planned};
use crate::config::Capability;
use crate::context::Context;
use crate::workload::{GuestAccount, KUBECONFIG_VOLUME, TunnelProxy};

const NAME: &str = "ingress-operator";
const ACCOUNT: GuestAccount = GuestAccount {
    namespace: "openshift-ingress-operator",
    name: NAME,
};
const ADMIN: &str = "admin-kubeconfig";
/// Its checks of the canary Route must come from inside the guest's network.
const TUNNEL: &str = "http://127.0.0.1:8090";
const ON_THE_WORKERS: [ImageVariable; 2] = [
    ("IMAGE", "haproxy-router"),
    ("CANARY_IMAGE", "cluster-ingress-operator"),
];

pub const COMPONENT: Declaration = Declaration::new(NAME, plan)
    .after(API_SERVERS)
    .only_if(|config| config.has(Capability::Ingress));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let mut operator = Container::new(NAME, cx.image("cluster-ingress-operator"))
        .command("ingress-operator start --namespace openshift-ingress-operator")
        .command(
            "--image $(IMAGE) --canary-image $(CANARY_IMAGE) --release-version $(RELEASE_VERSION)",
        )
        .command("--metrics-listen-addr 0.0.0.0:60000")
        .env("RELEASE_VERSION", cx.guest_release.version())
        .env_list(images(&cx.guest_release, &ON_THE_WORKERS))
        .env("KUBECONFIG", "/etc/kubernetes/kubeconfig")
        .env("HTTP_PROXY", TUNNEL)
        .env("HTTPS_PROXY", TUNNEL)
        .env("NO_PROXY", "kube-apiserver")
        .port("metrics", 60000)
        .requests("10m", "80Mi");
    if cx.is_managed_azure() {
        parts.add(Identity::Ingress.provider_class(cx)?);
        operator = Identity::Ingress.mount_for_operator(cx, operator)?;
    }
    parts.workload(
        named_operator(cx, NAME, operator)
            .recreate()
            .on_management_cpus()
            .volume(admin_kubeconfig(ADMIN))
            .kubeconfig_of(ACCOUNT, "/etc/kubernetes")
            .tunnel_proxy(
                TunnelProxy::Https,
                ADMIN,
                "--connect-directly-to-cloud-apis=true",
            )
            .cloud_token(ACCOUNT, ADMIN)
            .awaits_apis(KUBECONFIG_VOLUME, &["route.openshift.io,v1,Route"], ""),
    );
    // The SRE set has no rules of its own for this operator.
    parts.monitor(
        cx,
        registry_operator::monitor(NAME).endpoint(|endpoint| endpoint.scheme = Some("http")),
    )
}
