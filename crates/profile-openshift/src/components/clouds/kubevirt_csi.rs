//! Gives the guest volumes from the cluster in which its machines run.

use std::collections::BTreeMap;

use hostplane_api::control_plane::{PlatformKind, StorageDriver, StorageDriverType};
use hostplane_objects::rbac::rules;
use hostplane_objects::{Container, Right, Volume};
use serde::Serialize;
use serde_json::{Value, json};

use super::kubevirt::{OWNER_LABEL, credentials, external_namespace};
use crate::component::{Declaration, Parts, Planned};
use crate::components::spec::{require, unknown_word};
use crate::config::Config;
use crate::context::Context;
use crate::objects::config_map;
use crate::workload::{GuestAccount, Workload};

const FIELD: &str = "spec.platform.kubevirt.storageDriver";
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

pub const COMPONENT: Declaration =
    Declaration::new("kubevirt-csi-controller", plan).only_if(|config| {
        config.is(PlatformKind::KubeVirt) && driver(config).kind != StorageDriverType::None
    });

/// Volumes can be snapshotted with the classes of their own group.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    storage_classes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    volume_snapshot_classes: Vec<String>,
}

fn driver(config: &Config) -> StorageDriver {
    let platform = config.spec.platform.kubevirt.as_ref();
    platform
        .and_then(|platform| platform.storage_driver.clone())
        .unwrap_or_default()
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
    parts.rights_of(cx, ACCOUNT, rules(RIGHTS));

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
    let driver = driver.with(settings, |driver, (variable, entry, _)| {
        driver.env_config_map(variable, CONFIG, entry)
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
    let StorageDriver { kind, manual } = driver(config);
    let manual = match kind {
        StorageDriverType::Unset | StorageDriverType::Default => {
            return Ok(json!({ "allowAll": false, "allowDefault": true }));
        }
        StorageDriverType::Manual => manual.unwrap_or_default(),
        other => {
            return Err(unknown_word(
                &format!("{FIELD}.type"),
                other.as_str(),
                &["Default", "Manual"],
            )
            .into());
        }
    };
    let (mut allowed, mut groups) = (Vec::new(), BTreeMap::<_, Group>::new());
    for (index, class) in manual.storage_class_mapping.into_iter().enumerate() {
        let (field, name) = (
            format!("{FIELD}.manual.storageClassMapping[{index}]"),
            class.infra_storage_class_name,
        );
        require(&field, &[("infraStorageClassName", &name)])?;
        allowed.push(name.clone());
        groups
            .entry(class.group)
            .or_default()
            .storage_classes
            .push(name);
    }
    for (index, class) in manual.volume_snapshot_class_mapping.into_iter().enumerate() {
        let (field, name) = (
            format!("{FIELD}.manual.volumeSnapshotClassMapping[{index}]"),
            class.infra_volume_snapshot_class_name,
        );
        require(&field, &[("infraVolumeSnapshotClassName", &name)])?;
        groups
            .entry(class.group)
            .or_default()
            .volume_snapshot_classes
            .push(name);
    }
    allowed.sort_unstable();
    let mut groups: Vec<_> = groups.into_values().collect();
    for group in &mut groups {
        group.storage_classes.sort_unstable();
        group.volume_snapshot_classes.sort_unstable();
    }
    groups.sort_by_key(|group| group.storage_classes.is_empty());
    Ok(json!({ "allowAll": false, "allowList": allowed, "storageSnapshotMapping": groups }))
}
