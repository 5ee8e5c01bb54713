//! Answers the CredentialsRequests of operators that the user installs in the guest.

use hostplane_api::control_plane::PlatformKind;
use hostplane_objects::Container;

use crate::component::{Declaration, Parts, Planned};
use crate::components::{api_server, openshift_api_server};
use crate::context::Context;
use crate::workload::{GuestAccount, KUBECONFIG_VOLUME, Workload};

const NAME: &str = "cloud-credential-operator";
const ACCOUNT: GuestAccount = GuestAccount {
    namespace: "openshift-cloud-credential-operator",
    name: NAME,
};
const KUBECONFIG: &str = "/etc/kubernetes/kubeconfig";

pub const COMPONENT: Declaration = Declaration::new(NAME, plan)
    .after(&[api_server::NAME, openshift_api_server::NAME])
    .only_if(|config| config.is(PlatformKind::Aws));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let operator = Container::new(NAME, cx.image(NAME))
        .command("/usr/bin/cloud-credential-operator")
        .args("operator")
        .flag("kubeconfig", KUBECONFIG)
        .env("RELEASE_VERSION", cx.release.version())
        .env("KUBECONFIG", KUBECONFIG)
        .env_list(cx.management_proxy(&[]))
        .unprivileged()
        .requests("10m", "75Mi");
    let workload = Workload::single(cx, operator)
        .recreate()
        .kubeconfig_of(ACCOUNT, "/etc/kubernetes");
    let apis = ["operator.openshift.io,v1,CloudCredential"];
    parts.workload(workload.awaits_apis(
        KUBECONFIG_VOLUME,
        &apis,
        "--wait-for-infrastructure-resource",
    ));
    Ok(())
}
