//! Signs and revokes the certificates of break-glass access. The program is HyperShift's own.

use hostplane_objects::rbac::rules;
use hostplane_objects::{Container, Right};

use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::workload::{ContainerExt, Workload};

const NAME: &str = "control-plane-pki-operator";
const CERTIFICATES: &str = "certificates.hypershift.openshift.io";
const READ: &str = "get list watch";
const WRITE: &str = "get list watch create delete update patch";
const RIGHTS: &[Right] = &[
    ("", "configmaps secrets events", WRITE),
    ("", "pods", READ),
    ("apps", "deployments replicasets", "get"),
    ("coordination.k8s.io", "leases", WRITE),
    ("hypershift.openshift.io", "hostedcontrolplanes", "get"),
    (
        "hypershift.openshift.io",
        "hostedcontrolplanes/status",
        "patch",
    ),
    (CERTIFICATES, "certificatesigningrequestapprovals", READ),
    (CERTIFICATES, "certificaterevocationrequests", READ),
    (
        CERTIFICATES,
        "certificaterevocationrequests/status",
        "patch",
    ),
];

pub const COMPONENT: Declaration =
    Declaration::new(NAME, plan).only_if(|config| config.manages_pki());

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    parts.rights(cx, rules(RIGHTS));
    let operator = Container::new(NAME, cx.image("controlplane-pki-operator"))
        .command("/usr/bin/control-plane-pki-operator")
        .args("operator --namespace $(HOSTED_CONTROL_PLANE_NAMESPACE)")
        .env_field("POD_NAME", "metadata.name")
        .env_field("HOSTED_CONTROL_PLANE_NAMESPACE", "metadata.namespace")
        .env("HOSTED_CONTROL_PLANE_NAME", cx.name)
        .env(
            "CERT_ROTATION_SCALE",
            cx.environment
                .rotation_scale
                .as_deref()
                .unwrap_or("24h0m0s"),
        )
        .env_list(cx.management_proxy(&[]))
        .trusts_management()
        .port("metrics", 8443)
        .requests("10m", "80Mi");
    parts.workload(
        Workload::single(cx, operator)
            .service_account(NAME)
            .reaches_management(),
    );
    Ok(())
}
