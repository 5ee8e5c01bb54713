//! The guest's half of the driver that gives it volumes of the cluster that hosts its machines.

use hostplane_api::control_plane::{PlatformKind, StorageDriver, StorageDriverType};
use hostplane_engine::{Desired, Patch};
use hostplane_objects::rbac::{Right, account, rule_for_names, rules};
use hostplane_objects::{Container, Pod, Probe, Volume};
use serde::Serialize;

use super::desired::{DesiredExt, ours};
use super::input::Guest;
use super::output::Plan;
use super::rbac::{READ, binding, role};
use super::workload::{label, on_every_node};
use crate::kinds;
use crate::names::CSI_DRIVERS;
use crate::openshift::api::set_fields;

const DRIVER: &str = "csi.kubevirt.io";
const STORAGE: &str = kinds::STORAGE_CLASS.group;
const SNAPSHOTS: &str = kinds::SNAPSHOT_CLASS.group;
const EDIT: &str = "get list watch update patch";
const HEALTH_PORT: u16 = 10300;

const OF_BOTH: &[Right] = &[
    (
        "",
        "persistentvolumes",
        "create delete get list watch update patch",
    ),
    ("", "persistentvolumeclaims", EDIT),
    ("", "events", "list watch create update patch"),
    (STORAGE, "storageclasses", READ),
    (STORAGE, "csinodes", READ),
    (STORAGE, "volumeattachments", EDIT),
    (STORAGE, "volumeattachments/status", EDIT),
];
const OF_NODES: &[Right] = &[
    ("", "nodes", EDIT),
    ("csi.storage.k8s.io", "csinodeinfos", READ),
];
const OF_CONTROLLER: &[Right] = &[
    ("", "secrets", "get list"),
    ("", "nodes", READ),
    ("", "persistentvolumeclaims/status", "update patch"),
    (
        "csi.storage.k8s.io",
        "csidrivers",
        "get list watch update create patch",
    ),
    (SNAPSHOTS, "volumesnapshotclasses", READ),
    (SNAPSHOTS, "volumesnapshots", EDIT),
    (SNAPSHOTS, "volumesnapshots/status", "update"),
    (
        SNAPSHOTS,
        "volumesnapshotcontents",
        "create get list watch update delete patch",
    ),
    (SNAPSHOTS, "volumesnapshotcontents/status", "update patch"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DriverSpec {
    attach_required: bool,
    pod_info_on_mount: bool,
    fs_group_policy: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StorageClass {
    provisioner: &'static str,
    allow_volume_expansion: bool,
    parameters: StorageParameters,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StorageParameters {
    bus: &'static str,
    /// `None` stands for the other cluster's default.
    infra_storage_class_name: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SnapshotClass {
    driver: &'static str,
    deletion_policy: &'static str,
    parameters: Option<SnapshotParameters>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SnapshotParameters {
    infra_snapshot_class_name: String,
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let platform = guest.spec.platform.kubevirt.as_ref();
    let settings = platform
        .and_then(|platform| platform.storage_driver.clone())
        .unwrap_or_default();
    if !guest.is(PlatformKind::KubeVirt) || settings.kind == StorageDriverType::None {
        return Ok(());
    }
    plan.add(ours(kinds::NAMESPACE, CSI_DRIVERS));
    for (part, rights) in [("node", OF_NODES), ("controller", OF_CONTROLLER)] {
        let name = |suffix: &str| format!("kubevirt-csi-{part}-{suffix}");
        let mut rules = rules(&[OF_BOTH, rights].concat());
        rules.push(rule_for_names(
            ("security.openshift.io", "securitycontextconstraints", "use"),
            &["privileged"],
        ));
        plan.add_in(CSI_DRIVERS, ours(kinds::SERVICE_ACCOUNT, &name("sa")));
        plan.add(role("", &name("cr"), rules));
        plan.add(binding(
            "",
            &name("binding"),
            &name("cr"),
            vec![account(CSI_DRIVERS, &name("sa"))],
        ));
    }
    let spec = DriverSpec {
        attach_required: true,
        pod_info_on_mount: true,
        fs_group_policy: "ReadWriteOnceWithFSType",
    };
    plan.add(ours(kinds::CSI_DRIVER, DRIVER).spec(&spec));
    classes(settings, plan);
    plan.add_in(CSI_DRIVERS, node_plug_in(guest)?);
    Ok(())
}

fn classes(settings: StorageDriver, plan: &mut Plan) {
    if settings.kind != StorageDriverType::Manual {
        // An administrator may make another one the default.
        let default =
            Patch::new().annotation("storageclass.kubernetes.io/is-default-class", "true");
        plan.add(storage_class("kubevirt-csi-infra-default", None).defaults(default));
        return plan.add(snapshot_class("kubevirt-csi-snapshot", None));
    }
    let manual = settings.manual.unwrap_or_default();
    for pair in manual.storage_class_mapping {
        plan.add(storage_class(
            &pair.guest_storage_class_name,
            Some(pair.infra_storage_class_name),
        ));
    }
    for pair in manual.volume_snapshot_class_mapping {
        plan.add(snapshot_class(
            &pair.guest_volume_snapshot_class_name,
            Some(pair.infra_volume_snapshot_class_name),
        ));
    }
}

fn storage_class(name: &str, infra_storage_class_name: Option<String>) -> Desired {
    let parameters = StorageParameters {
        bus: "scsi",
        infra_storage_class_name,
    };
    let class = StorageClass {
        provisioner: DRIVER,
        allow_volume_expansion: true,
        parameters,
    };
    ours(kinds::STORAGE_CLASS, name).always(Patch::of(&class))
}

fn snapshot_class(name: &str, outer: Option<String>) -> Desired {
    let parameters = outer.map(|infra_snapshot_class_name| SnapshotParameters {
        infra_snapshot_class_name,
    });
    let class = SnapshotClass {
        driver: DRIVER,
        deletion_policy: "Delete",
        parameters,
    };
    ours(kinds::SNAPSHOT_CLASS, name).always(Patch::of(&set_fields(&class)))
}

fn node_plug_in(guest: &Guest) -> anyhow::Result<Desired> {
    const KUBELET: &str = "/var/lib/kubelet";
    let sockets = Volume::host_path(
        "plugin-dir",
        &format!("{KUBELET}/plugins/{DRIVER}/"),
        "DirectoryOrCreate",
    );
    // An API server spells an unchecked type out, and the plan must equal what it stores.
    let udev = Volume::host_path("udev", "/run/udev", "")
        .change(|volume| volume.host_path.get_or_insert_default().type_ = Some(String::new()));
    let container = |name, tag| {
        anyhow::Ok(Container::new(name, guest.image(tag)?).mount(sockets.clone(), "/csi"))
    };
    let driver = container("csi-driver", "kubevirt-csi-driver")?
        .args("--endpoint=unix:/csi/csi.sock --node-name=$(KUBE_NODE_NAME)")
        .args("--run-node-service=true --run-controller-service=false --v=5")
        .env_field("KUBE_NODE_NAME", "spec.nodeName")
        .mount_shared(
            Volume::host_path("kubelet-dir", KUBELET, "Directory"),
            KUBELET,
        )
        .mount(Volume::host_path("device-dir", "/dev", "Directory"), "/dev")
        .mount(udev, "/run/udev")
        .port("healthz", HEALTH_PORT)
        .liveness(
            Probe::http("healthz", "/healthz")
                .after(10)
                .timeout(3)
                .failures(5),
        )
        .privileged()
        .security(|context| context.allow_privilege_escalation = Some(true))
        .requests("10m", "50Mi");
    let registrations = Volume::host_path(
        "registration-dir",
        &format!("{KUBELET}/plugins_registry/"),
        "Directory",
    );
    let registration = format!("/registration/{DRIVER}-reg.sock");
    let registrar = container("csi-node-driver-registrar", "csi-node-driver-registrar")?
        .args("--csi-address=$(ADDRESS) --kubelet-registration-path=$(DRIVER_REG_SOCK_PATH) --v=5")
        .env("ADDRESS", "/csi/csi.sock")
        .env(
            "DRIVER_REG_SOCK_PATH",
            format!("{KUBELET}/plugins/{DRIVER}/csi.sock"),
        )
        .mount(registrations, "/registration")
        .exec_before_stop(&["rm", "-f", &registration, "/csi/csi.sock"])
        .privileged()
        .requests("5m", "20Mi");
    let checker = container("csi-liveness-probe", "csi-livenessprobe")?
        .args("--csi-address=/csi/csi.sock --probe-timeout=3s")
        .flag("health-port", HEALTH_PORT)
        .requests("5m", "20Mi");
    let pod = Pod::new(driver)
        .container(registrar)
        .container(checker)
        .annotate("openshift.io/required-scc", "privileged")
        .annotate(
            "target.workload.openshift.io/management",
            r#"{"effect": "PreferredDuringScheduling"}"#,
        )
        .service_account("kubevirt-csi-node-sa")
        .tolerate_all();
    Ok(on_every_node(
        "kubevirt-csi-node",
        label("app", "kubevirt-csi-driver"),
        pod,
    ))
}
