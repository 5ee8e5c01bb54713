//! Gives the guest volumes from the cluster in which its machines run.

use std::collections::BTreeMap;

use hostplane_api::control_plane::PlatformKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::kubevirt::{OWNER_LABEL, credentials, external_namespace};
use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::objects::{Right, config_map, rules, service_account};
use crate::workload::{Container, GuestAccount, Volume, Workload};

const FIELD: &str = "platform.kubevirt.storageDriver";
const CONFIG: &str = "driver-config";
const ACCOUNT: &str = "kubevirt-csi";
const GUEST_ACCOUNT: GuestAccount = GuestAccount {
    namespace: "openshift-cluster-csi-drivers",
    name: "kubevirt-csi-controller-sa",
};
const GUEST_FOLDER: &str = "/var/run/secrets/tenantcluster";
const SOCKET_FOLDER: &str = "/var/lib/csi/sockets/pluginproxy/";
const RIGHTS: &[Right] = &[
    ("", "persistentvolumeclaims", "get patch"),
    ("cdi.kubevirt.io", "datavolumes", "get create delete"),
    (
        "kubevirt.io",
        "virtualmachineinstances virtualmachines",
        "list get",
    ),
    (
        "snapshot.storage.k8s.io",
        "volumesnapshots",
        "get create delete",
    ),
    (
        "subresources.kubevirt.io",
        "virtualmachineinstances/addvolume virtualmachineinstances/removevolume virtualmachines/addvolume \
         virtualmachines/removevolume",
        "update",
    ),
];

pub const COMPONENT: Declaration = Declaration::new("kubevirt-csi-controller", plan)
    .only_if(|config| config.is(PlatformKind::KubeVirt) && config.field(FIELD)["type"] != "None");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Driver {
    #[serde(rename = "type")]
    classes: Classes,
    manual: Manual,
}

#[derive(Default, Deserialize, PartialEq)]
enum Classes {
    #[default]
    #[serde(alias = "")]
    Default,
    Manual,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manual {
    storage_class_mapping: Vec<Class>,
    volume_snapshot_class_mapping: Vec<Class>,
}

/// Volumes can be snapshotted with the classes of their own group.
#[derive(Deserialize)]
struct Class {
    #[serde(default)]
    group: String,
    #[serde(
        rename = "infraStorageClassName",
        alias = "infraVolumeSnapshotClassName"
    )]
    name: String,
}

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let external = external_namespace(cx);
    let (labels, classes) = (
        format!("{OWNER_LABEL}={}", cx.spec.infra_id),
        allowed_classes(cx)?.to_string(),
    );
    // The driver's variable, the ConfigMap's entry, and its value.
    let settings = [
        (
            "INFRACLUSTER_NAMESPACE",
            "infraClusterNamespace",
            external.unwrap_or(cx.namespace),
        ),
        ("INFRACLUSTER_LABELS", "infraClusterLabels", &labels),
        (
            "INFRA_STORAGE_CLASS_ENFORCEMENT",
            "infraStorageClassEnforcement",
            &classes,
        ),
    ];
    parts.add(config_map(
        CONFIG,
        &settings.map(|(_, entry, value)| (entry, value)),
    ));
    parts.add(service_account(cx, ACCOUNT));
    parts.role(cx, ACCOUNT, ACCOUNT, rules(RIGHTS));

    let (socket, guest) = (
        format!("{SOCKET_FOLDER}csi.sock"),
        format!("{GUEST_FOLDER}/kubeconfig"),
    );
    let at_socket = |name: &str, tag: &str, folder| {
        Container::new(name, cx.image(tag))
            .mount(Volume::empty("socket-dir"), folder)
            .requests("10m", "50Mi")
    };
    let driver = at_socket("csi-driver", "kubevirt-csi-driver", SOCKET_FOLDER)
        .args("--endpoint=$(CSI_ENDPOINT) --run-controller-service=true --run-node-service=false --v=5")
        .args("--infra-cluster-namespace=$(INFRACLUSTER_NAMESPACE) --infra-cluster-labels=$(INFRACLUSTER_LABELS)")
        .flag("tenant-cluster-kubeconfig", &guest)
        .when(external.is_some(), |driver| {
            driver
                .args("--infra-cluster-kubeconfig=/var/run/secrets/infracluster/kubeconfig")
                .mount(credentials("infracluster"), "/var/run/secrets/infracluster")
        })
        .env("CSI_ENDPOINT", format!("unix://{socket}"))
        .env_field("KUBE_NODE_NAME", "spec.nodeName");
    let driver = settings
        .iter()
        .fold(driver, |driver, (variable, entry, _)| {
            driver.env_from(
                variable,
                json!({ "configMapKeyRef": { "name": CONFIG, "key": entry } }),
            )
        });
    // Kubernetes' own sidecars, each of which turns one kind of the guest's objects into calls of the driver.
    let sidecar = |role: &str, folder| {
        let sidecar = at_socket(
            &format!("csi-{role}"),
            &format!("csi-external-{role}"),
            folder,
        );
        sidecar
            .flag("kubeconfig", &guest)
            .args("--timeout=3m --v=5")
    };
    let retrying = |role| {
        sidecar(role, SOCKET_FOLDER)
            .args("--csi-address=$(ADDRESS) --retry-interval-max=1m")
            .env("ADDRESS", &socket)
    };
    let address = "--csi-address=/csi/csi.sock";
    let probe = at_socket("csi-liveness-probe", "csi-livenessprobe", "/csi").args(address);
    parts.workload(
        Workload::single(cx, driver)
            .container(retrying("provisioner").args("--default-fstype=ext4"))
            .container(retrying("attacher"))
            .container(probe.args("--probe-timeout=3s --health-port=10301"))
            .container(sidecar("snapshotter", "/csi").args(address))
            .container(
                sidecar("resizer", "/csi")
                    .args(address)
                    .args("--handle-volume-inuse-error=false"),
            )
            .select_by("app", "kubevirt-csi-driver")
            .service_account(ACCOUNT)
            .reaches_management()
            .kubeconfig_of(GUEST_ACCOUNT, GUEST_FOLDER),
    );
    Ok(())
}

fn allowed_classes(config: &Config) -> anyhow::Result<Value> {
    let Driver { classes, manual } = config.parse(FIELD)?;
    if classes == Classes::Default {
        return Ok(json!({ "allowAll": false, "allowDefault": true }));
    }
    let mut allowed: Vec<_> = manual
        .storage_class_mapping
        .iter()
        .map(|class| &class.name)
        .collect();
    allowed.sort_unstable();
    let mut groups = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    let lists = [
        ("storageClasses", &manual.storage_class_mapping),
        (
            "volumeSnapshotClasses",
            &manual.volume_snapshot_class_mapping,
        ),
    ];
    for (list, classes) in lists {
        for Class { group, name } in classes {
            let names = groups.entry(group).or_default().entry(list).or_default();
            names.push(name);
            names.sort_unstable();
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|lists| !lists.contains_key("storageClasses"));
    Ok(json!({ "allowAll": false, "allowList": allowed, "storageSnapshotMapping": groups }))
}
