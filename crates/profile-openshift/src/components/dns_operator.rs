//! Runs CoreDNS on the workers.

use hostplane_objects::Container;

use super::guest_operators::{API_SERVERS, named_operator};
use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::workload::{GuestAccount, KUBECONFIG_VOLUME};

const NAME: &str = "dns-operator";
const ACCOUNT: GuestAccount = GuestAccount {
    namespace: "openshift-dns-operator",
    name: NAME,
};

pub const COMPONENT: Declaration = Declaration::new(NAME, plan).after(API_SERVERS);

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let guest = &cx.guest_release;
    let operator = Container::new(NAME, cx.image("cluster-dns-operator"))
        .command(NAME)
        .env("RELEASE_VERSION", guest.version())
        .env("IMAGE", guest.image("coredns"))
        .env("OPENSHIFT_CLI_IMAGE", guest.image("cli"))
        .env("KUBE_RBAC_PROXY_IMAGE", guest.image("kube-rbac-proxy"))
        .env("KUBECONFIG", "/etc/kubernetes/kubeconfig")
        .requests("10m", "29Mi");
    // An older release ran the operator on the workers, and two must not run at once.
    let predecessor = "--wait-for-labeled-pods-gone=openshift-dns-operator/name=dns-operator";
    parts.workload(
        named_operator(cx, NAME, operator)
            .on_management_cpus()
            .grace_seconds(2)
            .kubeconfig_of(ACCOUNT, "/etc/kubernetes")
            .awaits_apis(
                KUBECONFIG_VOLUME,
                &["operator.openshift.io,v1,DNS"],
                predecessor,
            ),
    );
    Ok(())
}
