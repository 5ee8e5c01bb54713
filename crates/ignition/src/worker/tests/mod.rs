mod identity;
mod scripts;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::workers::Cloud;
use serde_json::{Value, json};

use super::{Sandbox, Worker};
use crate::config::Storage;

const DELAY: &str = "/etc/systemd/logind.conf.d/zz-kubelet.conf";

struct Payload(Value);

impl Payload {
    fn new(worker: &Worker, kind: &str, spec: &Value) -> Self {
        let manifest = json!({ "apiVersion": "machineconfiguration.openshift.io/v1", "kind": kind, "spec": spec });
        Self(serde_json::from_slice(&worker.payload(&manifest.to_string()).unwrap()).unwrap())
    }

    fn of(worker: &Worker, kubelet: &Value) -> Self {
        Self::new(
            worker,
            "KubeletConfig",
            &json!({ "kubeletConfig": kubelet }),
        )
    }

    /// Its mode and content.
    fn file(&self, path: &str) -> Option<(u32, String)> {
        let Storage { files, .. } = hostplane_api::views::read(&self.0["storage"]);
        let file = files.into_iter().find(|file| file.path == path)?;
        let content = BASE64_STANDARD.decode(file.contents.source.split_once(',')?.1);
        Some((file.mode, String::from_utf8(content.unwrap()).unwrap()))
    }

    fn text(&self, path: &str) -> String {
        self.file(path).unwrap().1
    }

    fn settings<const N: usize>(&self, fields: [&str; N]) -> Value {
        let all: Value = serde_json::from_str(&self.text("/etc/kubernetes/kubelet.yaml")).unwrap();
        fields.map(|field| all[field].clone()).to_vec().into()
    }

    fn kubelet_unit(&self) -> &str {
        self.0["systemd"]["units"][1]["contents"].as_str().unwrap()
    }
}

#[test]
fn a_kubelet_starts_with_swap_and_cgroup_v1_unless_its_user_objects() {
    let settings = |minor, given| {
        let worker = Worker {
            minor: Some(minor),
            ..Worker::default()
        };
        Payload::of(&worker, &given).settings([
            "failSwapOn",
            "memorySwap",
            "failCgroupV1",
            "resolvConf",
        ])
    };
    let chosen = "/run/kubelet/resolv.conf";
    assert_eq!(settings(30, json!({})), json!([false, null, null, chosen]));
    assert_eq!(settings(35, json!({})), json!([false, null, false, chosen]));
    let own = json!({ "failSwapOn": true, "failCgroupV1": true, "resolvConf": "/mine" });
    assert_eq!(settings(35, own), json!([true, null, true, "/mine"]));
}

#[test]
fn logind_waits_as_long_as_the_kubelet_takes_to_stop_its_pods() {
    let stages = json!([{ "priority": 0, "shutdownGracePeriodSeconds": 60 }, { "priority": 9, "shutdownGracePeriodSeconds": 20 }]);
    let cases = [
        (json!({}), json!(["45s", "15s"]), Some(45)),
        (
            json!({ "shutdownGracePeriodCriticalPods": "5s" }),
            json!(["45s", "5s"]),
            Some(45),
        ),
        (
            json!({ "shutdownGracePeriod": "2m" }),
            json!(["2m", null]),
            Some(120),
        ),
        (
            json!({ "shutdownGracePeriod": "10s" }),
            json!(["10s", null]),
            Some(30),
        ),
        (
            json!({ "shutdownGracePeriod": "0s" }),
            json!(["0s", null]),
            None,
        ),
        (
            json!({ "shutdownGracePeriodByPodPriority": stages }),
            json!([null, null]),
            Some(80),
        ),
        (
            json!({ "featureGates": { "GracefulNodeShutdown": false } }),
            json!([null, null]),
            None,
        ),
    ];
    for (given, periods, delay) in cases {
        let payload = Payload::of(&Worker::default(), &given);
        let found = payload.settings(["shutdownGracePeriod", "shutdownGracePeriodCriticalPods"]);
        assert_eq!(found, periods, "{given}");
        let expected =
            delay.map(|seconds| (0o644, format!("[Login]\nInhibitDelayMaxSec={seconds}\n")));
        assert_eq!(payload.file(DELAY), expected, "{given}");
    }
    assert!(DELAY.rsplit('/').next() > Some("unattended-upgrades-logind-maxdelay.conf"));
}

#[test]
fn no_machine_reboots_for_an_update_unless_a_machine_config_says_so() {
    let (zincati, flatcar) = (
        "/etc/zincati/config.d/50-kubernetes.toml",
        "/etc/flatcar/update.conf",
    );
    let usual = Payload::of(&Worker::default(), &json!({}));
    assert_eq!(usual.text(zincati), "[updates]\nenabled = false\n");
    assert_eq!(usual.text(flatcar), "REBOOT_STRATEGY=off\n");

    let empty =
        [zincati, flatcar].map(|path| json!({ "path": path, "contents": { "source": "data:," } }));
    let config = json!({ "ignition": { "version": "3.2.0" }, "storage": { "files": empty } });
    let own = Payload::new(
        &Worker::default(),
        "MachineConfig",
        &json!({ "config": config }),
    );
    assert_eq!([own.text(zincati), own.text(flatcar)], ["", ""]);
}

#[test]
fn a_login_for_the_sandbox_image_makes_containerds_file_private() {
    let config = |logins| {
        let image = Some("r.test/pause:3.10".into());
        let worker = Worker {
            sandbox: Sandbox { image, logins },
            ..Worker::default()
        };
        Payload::of(&worker, &json!({}))
            .file("/etc/containerd/config.toml")
            .unwrap()
    };
    let (mode, text) = config([].into());
    assert!(mode == 0o644 && text.contains("sandbox_image = \"r.test/pause:3.10\"\n"));
    let (mode, text) = config([("r.test".into(), "dTpw".into())].into());
    assert!(
        mode == 0o600 && text.ends_with(".registry.configs.\"r.test\".auth]\nauth = \"dTpw\"\n")
    );
}

#[test]
fn the_unit_tells_the_script_its_cloud() {
    let drop_in = "/etc/kubernetes/kubelet.conf.d/10-provider.conf";
    let cases = [
        (None, "", false),
        (Some(Cloud::Aws), " aws http://169.254.169.254", false),
        (Some(Cloud::Azure), " azure http://169.254.169.254", false),
        (Some(Cloud::KubeVirt), " kubevirt", true),
        (Some(Cloud::OpenStack), " openstack", true),
        (Some(Cloud::PowerVs), " powervs", true),
    ];
    for (cloud, arguments, wants_afterburn) in cases {
        let worker = Worker {
            cloud,
            ..Worker::default()
        };
        let usual = Payload::of(&worker, &json!({}));
        assert!(
            usual
                .kubelet_unit()
                .contains(&format!("name.env {drop_in}{arguments}\n"))
        );
        assert_eq!(
            usual.kubelet_unit().contains("afterburn.service"),
            wants_afterburn
        );
        let own = Payload::of(&worker, &json!({ "providerID": "mine://a" }));
        assert!(!own.kubelet_unit().contains(drop_in));
    }
}
