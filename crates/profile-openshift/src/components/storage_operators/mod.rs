//! The operators of the guest's CSI drivers and of its volume snapshots.

mod images;

use hostplane_api::control_plane::PlatformKind;
use hostplane_objects::Pod;
use hostplane_objects::rbac::{self, rules};
use hostplane_objects::{Container, Right};

use super::guest_operators::{
    API_SERVERS, Operand, admin_kubeconfig, awaited, hosts_storage, named_operator, operands_user,
};
use crate::azure::{CONFIG_ENTRY, CloudConfig, Identity};
use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::objects::{secret, service_account};
use crate::workload::Workload;

const STORAGE_NAME: &str = "cluster-storage-operator";
const SNAPSHOTS_NAME: &str = "csi-snapshot-controller-operator";
const ADMIN: &str = "guest-kubeconfig";

pub const STORAGE: Declaration = Declaration::new(STORAGE_NAME, plan_storage)
    .after(API_SERVERS)
    .only_if(hosts_storage);
pub const SNAPSHOTS: Declaration = Declaration::new(SNAPSHOTS_NAME, plan_snapshots)
    .after(API_SERVERS)
    .only_if(hosts_storage);

const MANAGE: &str = "get list watch create update patch delete";
const RIGHTS_OF_BOTH: [Right; 2] = [
    ("", "events", "create patch update"),
    (
        "hypershift.openshift.io",
        "hostedcontrolplanes",
        "get list watch",
    ),
];
/// It hands these on to the operator of each driver.
const STORAGE_RIGHTS: [Right; 5] = [
    (
        "",
        "serviceaccounts services configmaps pods endpoints events secrets",
        "*",
    ),
    ("apps", "deployments replicasets", "*"),
    ("coordination.k8s.io", "leases", "*"),
    ("policy", "poddisruptionbudgets", "*"),
    ("rbac.authorization.k8s.io", "roles rolebindings", MANAGE),
];
const SNAPSHOTS_RIGHTS: [Right; 6] = [
    ("", "pods", "get list watch"),
    ("", "secrets", "list watch"),
    ("", "serviceaccounts services configmaps", MANAGE),
    ("apps", "deployments replicasets", MANAGE),
    (
        "coordination.k8s.io",
        "leases",
        "get list watch create update patch",
    ),
    ("policy", "poddisruptionbudgets", MANAGE),
];

pub const OPERANDS: [&[Operand]; 3] = [AWS_OPERANDS, AZURE_OPERANDS, &[SNAPSHOT_CONTROLLER]];
const AWS_OPERANDS: &[Operand] = &[
    driver_operator("aws-ebs-csi-driver-operator"),
    (
        "aws-ebs-csi-driver-controller",
        "csi-driver",
        "aws-ebs-csi-driver",
    ),
];
const AZURE_OPERANDS: &[Operand] = &[
    driver_operator("azure-disk-csi-driver-operator"),
    (
        "azure-disk-csi-driver-controller",
        "csi-driver",
        "azure-disk-csi-driver",
    ),
    driver_operator("azure-file-csi-driver-operator"),
    (
        "azure-file-csi-driver-controller",
        "csi-driver",
        "azure-file-csi-driver",
    ),
];
const SNAPSHOT_CONTROLLER: Operand = (
    "csi-snapshot-controller",
    "snapshot-controller",
    "csi-snapshot-controller",
);

/// Each driver's identity, its Secret, and the variable that names its SecretProviderClass.
const AZURE_DRIVERS: [(Identity, &str, &str); 2] = [
    (
        Identity::Disk,
        "azure-disk-csi-config",
        "ARO_HCP_SECRET_PROVIDER_CLASS_FOR_DISK",
    ),
    (
        Identity::File,
        "azure-file-csi-config",
        "ARO_HCP_SECRET_PROVIDER_CLASS_FOR_FILE",
    ),
];

const fn driver_operator(name: &'static str) -> Operand {
    (name, name, name)
}

fn plan_storage(cx: &Context, parts: &mut Parts) -> Planned {
    let mut operator = operator(cx, STORAGE_NAME, STORAGE_NAME)
        .command("cluster-storage-operator start")
        .args("--terminate-on-files=/var/run/secrets/serving-cert/tls.crt")
        .args("--terminate-on-files=/var/run/secrets/serving-cert/tls.key")
        .port("metrics", 8443)
        .requests("10m", "20Mi");
    for (name, image) in images::variables(cx) {
        operator = operator.env(&name, image);
    }
    for (identity, name, variable) in AZURE_DRIVERS
        .into_iter()
        .filter(|_| cx.is(PlatformKind::Azure))
    {
        parts.add(secret(
            name,
            &[(
                CONFIG_ENTRY,
                &CloudConfig::in_network(cx, identity)?.text()?,
            )],
        ));
        if cx.is_managed_azure() {
            parts.add(identity.provider_class(cx)?);
            operator = operator.env(variable, identity.class_name());
        }
    }
    parts.rights(cx, rules(&[&STORAGE_RIGHTS[..], &RIGHTS_OF_BOTH].concat()));
    let workload = named_operator(cx, STORAGE_NAME, operator)
        .annotate("openshift.io/required-scc", "restricted-v2");
    parts.workload(restricted(
        workload,
        STORAGE_NAME,
        "operator.openshift.io,v1,Storage",
    ));
    parts.awaited_operands = match cx.platform {
        PlatformKind::Aws => awaited(cx, AWS_OPERANDS),
        PlatformKind::Azure => awaited(cx, AZURE_OPERANDS),
        _ => None,
    };
    Ok(())
}

fn plan_snapshots(cx: &Context, parts: &mut Parts) -> Planned {
    let operator = operator(
        cx,
        SNAPSHOTS_NAME,
        "cluster-csi-snapshot-controller-operator",
    )
    .env("OPERAND_IMAGE", cx.image(SNAPSHOT_CONTROLLER.2))
    .env_field("POD_NAME", "metadata.name")
    .requests("10m", "65Mi");
    parts.add(service_account(cx, SNAPSHOTS_NAME).label("app", SNAPSHOTS_NAME));
    let (role, rights) = (
        format!("{SNAPSHOTS_NAME}-role"),
        [&SNAPSHOTS_RIGHTS[..], &RIGHTS_OF_BOTH].concat(),
    );
    parts.add(rbac::role(&role, &rules(&rights)));
    parts.add(
        rbac::role_binding(&role, rbac::account(cx.namespace, SNAPSHOTS_NAME))
            .label("addonmanager.kubernetes.io/mode", "Reconcile")
            .label("kubernetes.io/cluster-service", "true"),
    );
    let workload = Workload::single(cx, operator).label_object("app", SNAPSHOTS_NAME);
    parts.workload(restricted(
        workload,
        SNAPSHOTS_NAME,
        "operator.openshift.io,v1,CSISnapshotController",
    ));
    parts.awaited_operands = awaited(cx, &[SNAPSHOT_CONTROLLER]);
    Ok(())
}

fn operator(cx: &Context, name: &str, tag: &str) -> Container {
    Container::new(name, cx.image(tag))
        .args("start -v=2 --guest-kubeconfig=/etc/guest-kubeconfig/kubeconfig")
        .env("OPERATOR_IMAGE_VERSION", cx.guest_release.version())
        .env("OPERAND_IMAGE_VERSION", cx.guest_release.version())
        .env_list(operands_user(cx))
        .unprivileged()
        .mount(admin_kubeconfig(ADMIN), "/etc/guest-kubeconfig")
}

fn restricted<'a>(workload: Workload<'a>, account: &str, api: &str) -> Workload<'a> {
    workload
        .on_management_cpus()
        .reaches_management()
        .service_account(account)
        .change_pod(Pod::restricted)
        .awaits_apis(ADMIN, &[api], "")
}

#[cfg(test)]
mod tests {
    use hostplane_engine::kinds;
    use hostplane_engine::object::data;
    use serde_json::Value;
    use serde_json::json;

    use super::*;
    use crate::components::guest_operators::tests::{mirrored, on_managed_azure, variable};
    use crate::testing::Example;

    #[test]
    fn a_driver_comes_from_the_mirror_only_in_the_control_plane() {
        let example = mirrored(
            Example::new(json!({})),
            "aws-ebs-csi-driver csi-external-attacher",
        );
        let parts = example.plan(&STORAGE).unwrap();
        let value = |name| variable(parts.container(STORAGE_NAME), name);
        assert_eq!(
            value("AWS_EBS_DRIVER_IMAGE"),
            Some("source.test/aws-ebs-csi-driver")
        );
        assert_eq!(
            value("AWS_EBS_DRIVER_CONTROL_PLANE_IMAGE"),
            Some("mirror.test/aws-ebs-csi-driver")
        );
        assert_eq!(
            value("ATTACHER_IMAGE"),
            Some("mirror.test/csi-external-attacher")
        );
        assert_eq!(value("OVIRT_DRIVER_IMAGE"), None);
    }

    #[test]
    fn a_release_need_have_only_the_drivers_of_the_platform() {
        let aws = json!({ "platform": { "type": "AWS", "aws": { "region": "us-east-1" } } });
        let missing = Example::new(aws).in_context(|cx| {
            images::variables(cx);
            cx.guest_release.take_missing()
        });
        let expected = [
            "aws-ebs-csi-driver",
            "csi-livenessprobe",
            "csi-node-driver-registrar",
            "kube-rbac-proxy",
        ];
        assert_eq!(Vec::from_iter(missing), expected);
    }

    #[test]
    fn on_managed_azure_each_driver_has_credentials_of_its_own() {
        let parts = on_managed_azure().plan(&STORAGE).unwrap();
        for ((_, name, class), credentials) in
            AZURE_DRIVERS.into_iter().zip(["for-disk", "for-file"])
        {
            let file = &data(kinds::SECRET, parts.body(kinds::SECRET, name))[CONFIG_ENTRY];
            let file: Value = serde_json::from_slice(file).unwrap();
            assert_eq!(
                file["aadMSIDataPlaneIdentityPath"],
                format!("/mnt/certs/{credentials}")
            );
            let class = variable(parts.container(STORAGE_NAME), class).unwrap();
            assert!(
                parts
                    .body(kinds::SECRET_PROVIDER_CLASS, class)
                    .to_string()
                    .contains(credentials)
            );
        }
    }
}
