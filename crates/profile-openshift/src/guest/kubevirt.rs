//! The guest's half of the driver that gives it volumes of the cluster that hosts its machines.

use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::access::{CSI_DRIVERS, READ, account, binding, role};
use super::tunnel::on_every_node;
use super::{Guest, Plan, Want, kinds};
use crate::component::Planned;
use crate::objects::{Right, rule_for_names, rules};
use crate::workload::{Container, Probe, Volume};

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

pub fn plan(guest: &Guest, plan: &mut Plan) -> Planned {
    let settings = guest.field("platform.kubevirt.storageDriver");
    if !guest.is(PlatformKind::KubeVirt) || settings["type"] == "None" {
        return Ok(());
    }
    plan.add(Want::global(kinds::NAMESPACE, CSI_DRIVERS));
    for (part, rights) in [("node", OF_NODES), ("controller", OF_CONTROLLER)] {
        let name = |suffix: &str| format!("kubevirt-csi-{part}-{suffix}");
        let mut rules = rules(&[OF_BOTH, rights].concat());
        rules.push(rule_for_names(
            ("security.openshift.io", "securitycontextconstraints", "use"),
            &["privileged"],
        ));
        plan.wants.extend([
            Want::new(kinds::SERVICE_ACCOUNT, CSI_DRIVERS, &name("sa")),
            role("", &name("cr"), rules),
            binding(
                "",
                &name("binding"),
                &name("cr"),
                vec![account(CSI_DRIVERS, &name("sa"))],
            ),
        ]);
    }
    let spec = json!({ "attachRequired": true, "podInfoOnMount": true, "fsGroupPolicy": "ReadWriteOnceWithFSType" });
    plan.add(Want::global(kinds::CSI_DRIVER, DRIVER).spec(spec));
    classes(settings, plan);
    plan.add(node_plug_in(guest)?);
    Ok(())
}

fn classes(settings: &Value, plan: &mut Plan) {
    let storage = |name: &str, outer: &Value| {
        let parameters = json!({ "bus": "scsi", "infraStorageClassName": outer });
        Want::global(kinds::STORAGE_CLASS, name)
            .holding(json!({ "provisioner": DRIVER, "allowVolumeExpansion": true, "parameters": parameters }))
    };
    let snapshots = |name: &str| {
        Want::global(kinds::SNAPSHOT_CLASS, name)
            .holding(json!({ "driver": DRIVER, "deletionPolicy": "Delete" }))
    };
    if settings["type"] != "Manual" {
        // An administrator may make another one the default.
        let default = json!({ "metadata": { "annotations": { "storageclass.kubernetes.io/is-default-class": "true" } } });
        plan.wants.extend([
            storage("kubevirt-csi-infra-default", &Value::Null).defaults(default),
            snapshots("kubevirt-csi-snapshot"),
        ]);
        return;
    }
    for pair in settings["manual"]["storageClassMapping"].items() {
        plan.add(storage(
            pair["guestStorageClassName"].text(),
            &pair["infraStorageClassName"],
        ));
    }
    for pair in settings["manual"]["volumeSnapshotClassMapping"].items() {
        let parameters = json!({ "parameters": { "infraSnapshotClassName": pair["infraVolumeSnapshotClassName"] } });
        plan.add(snapshots(pair["guestVolumeSnapshotClassName"].text()).holding(parameters));
    }
}

fn node_plug_in(guest: &Guest) -> anyhow::Result<Want> {
    const KUBELET: &str = "/var/lib/kubelet";
    let host = |name, path: &str, sort: &str| {
        Volume::of_kind(name, "hostPath", json!({ "path": path, "type": sort }))
    };
    let sockets = host(
        "plugin-dir",
        &format!("{KUBELET}/plugins/{DRIVER}/"),
        "DirectoryOrCreate",
    );
    let container = |name, tag| {
        anyhow::Ok(Container::new(name, guest.image(tag)?).mount(sockets.clone(), "/csi"))
    };

    let driver = container("csi-driver", "kubevirt-csi-driver")?
        .args("--endpoint=unix:/csi/csi.sock --node-name=$(KUBE_NODE_NAME) --run-node-service=true --run-controller-service=false --v=5")
        .env_field("KUBE_NODE_NAME", "spec.nodeName")
        .mount_shared(host("kubelet-dir", KUBELET, "Directory"), KUBELET)
        .mount(host("device-dir", "/dev", "Directory"), "/dev")
        .mount(host("udev", "/run/udev", ""), "/run/udev")
        .port("healthz", HEALTH_PORT)
        .liveness(Probe::http("healthz", "/healthz").after(10).timeout(3).failures(5))
        .set("securityContext", json!({ "privileged": true, "allowPrivilegeEscalation": true }))
        .requests("10m", "50Mi");
    let clean_up = [
        "rm",
        "-f",
        &format!("/registration/{DRIVER}-reg.sock"),
        "/csi/csi.sock",
    ];
    let registrar = container("csi-node-driver-registrar", "csi-node-driver-registrar")?
        .args("--csi-address=$(ADDRESS) --kubelet-registration-path=$(DRIVER_REG_SOCK_PATH) --v=5")
        .env("ADDRESS", "/csi/csi.sock")
        .env(
            "DRIVER_REG_SOCK_PATH",
            format_args!("{KUBELET}/plugins/{DRIVER}/csi.sock"),
        )
        .mount(
            host(
                "registration-dir",
                &format!("{KUBELET}/plugins_registry/"),
                "Directory",
            ),
            "/registration",
        )
        .set(
            "lifecycle",
            json!({ "preStop": { "exec": { "command": clean_up } } }),
        )
        .set("securityContext", json!({ "privileged": true }))
        .requests("5m", "20Mi");
    let checker = container("csi-liveness-probe", "csi-livenessprobe")?
        .args("--csi-address=/csi/csi.sock --probe-timeout=3s")
        .flag("health-port", HEALTH_PORT)
        .requests("5m", "20Mi");

    let annotations = json!({
        "openshift.io/required-scc": "privileged",
        "target.workload.openshift.io/management": r#"{"effect": "PreferredDuringScheduling"}"#,
    });
    let pod = json!({ "serviceAccountName": "kubevirt-csi-node-sa", "tolerations": [{ "operator": "Exists" }] });
    let (labels, template) = (
        json!({ "app": "kubevirt-csi-driver" }),
        json!({ "metadata": { "annotations": annotations }, "spec": pod }),
    );
    Ok(on_every_node(
        CSI_DRIVERS,
        "kubevirt-csi-node",
        &labels,
        &[driver, registrar, checker],
        template,
    ))
}
