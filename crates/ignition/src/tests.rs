use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Error, Worker, split};

fn check_for_kubernetes(documents: &str) -> Result<(), Error> {
    Worker::default().payload(documents).map(drop)
}

fn manifest(kind: &str, name: &str, spec: &Value) -> String {
    let api_version = "machineconfiguration.openshift.io/v1";
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name }, "spec": spec })
        .to_string()
}

fn machine_config(name: &str, mut config: Value) -> String {
    config["ignition"]["version"] = "3.1.0".into();
    manifest("MachineConfig", name, &json!({ "config": config }))
}

fn merged(documents: &[String]) -> Value {
    serde_json::from_slice(
        &Worker::default()
            .payload(&documents.join("\n---\n"))
            .unwrap(),
    )
    .unwrap()
}

fn entry<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item[key] == value)
        .unwrap_or(&Value::Null)
}

#[test]
fn documents_end_only_at_whole_lines_of_dashes() {
    let raw = "---\na: |\n  ---\n--- # next\r\n\n---\nb: ---\n----\n---";
    assert_eq!(split(raw), ["a: |\n  ---\n", "b: ---\n----\n"]);
}

#[test]
fn later_names_win_field_by_field() {
    let unit = |drop_in: &str| json!({ "units": [{ "name": "kubelet.service", "dropins": [{ "name": drop_in }] }] });
    let first = json!({
        "storage": { "files": [
            { "path": "/a", "mode": 384, "contents": { "source": "data:,1" }, "append": [{ "source": "data:,x" }] },
            { "path": "/b" },
        ] },
        "systemd": unit("1.conf"),
        "passwd": { "users": [{ "name": "core", "sshAuthorizedKeys": ["k1", "k2"] }] },
    });
    let second = json!({
        "storage": {
            "files": [
                { "path": "/a", "contents": { "source": "data:,2" }, "append": [{ "source": "data:,x" }] },
                { "path": "/opt/bin/kubelet", "contents": { "source": "https://mirror.invalid/kubelet" } },
            ],
            "links": [{ "path": "/b", "target": "/a" }],
        },
        "systemd": unit("2.conf"),
        "passwd": { "users": [{ "name": "core", "sshAuthorizedKeys": ["k2", "k3"] }] },
    });
    let config = merged(&[
        machine_config("20-b", second),
        machine_config("10-a", first),
    ]);

    let file = |path| entry(&config["storage"]["files"], "path", path);
    let twice = [
        json!({ "source": "data:,x" }),
        json!({ "source": "data:,x" }),
    ];
    let expected = json!({ "path": "/a", "mode": 384, "overwrite": true, "contents": { "source": "data:,2" }, "append": twice });
    assert_eq!(*file("/a"), expected);
    assert_eq!(
        (file("/b"), &config["storage"]["links"][0]["path"]),
        (&Value::Null, &json!("/b"))
    );
    assert_eq!(
        file("/opt/bin/kubelet")["contents"],
        json!({ "source": "https://mirror.invalid/kubelet" })
    );
    assert_eq!(
        config["passwd"]["users"][0]["sshAuthorizedKeys"],
        json!(["k1", "k2", "k3"])
    );
    let kubelet = entry(&config["systemd"]["units"], "name", "kubelet.service");
    assert_eq!(
        kubelet["dropins"],
        json!([{ "name": "1.conf" }, { "name": "2.conf" }])
    );
    assert!(kubelet["contents"].is_string());
    assert_eq!(config["ignition"], json!({ "version": "3.2.0" }));
}

#[test]
fn kubelet_configs_are_merged_into_the_kubelets_file() {
    let webhook = json!({ "webhook": { "cacheTTL": "5s" } });
    let first =
        json!({ "logLevel": 4, "kubeletConfig": { "maxPods": 50, "authentication": webhook } });
    let second = json!({ "kubeletConfig": { "maxPods": 60, "cgroupDriver": null } });
    let config = merged(&[
        manifest("KubeletConfig", "b", &second),
        manifest("KubeletConfig", "a", &first),
    ]);
    let source = &entry(
        &config["storage"]["files"],
        "path",
        "/etc/kubernetes/kubelet.yaml",
    )["contents"]["source"];
    let text = BASE64_STANDARD
        .decode(source.as_str().unwrap().split_once(',').unwrap().1)
        .unwrap();
    let settings: Value = serde_json::from_slice(&text).unwrap();
    assert_eq!(settings["maxPods"], 60);
    assert_eq!(settings["cgroupDriver"], "systemd");
    assert_eq!(settings["logging"]["verbosity"], 4);
    assert_eq!(
        settings["authentication"]["webhook"],
        json!({ "enabled": true, "cacheTTL": "5s" })
    );
}

#[test]
fn the_zero_values_that_go_writes_are_accepted() {
    let ignition = json!({ "version": "3.2.0", "config": { "replace": { "source": null, "verification": {} } } });
    let spec = json!({
        "config": { "ignition": ignition, "passwd": {} },
        "baseOSExtensionsContainerImage": "", "extensions": null, "fips": false,
        "kernelArguments": [], "kernelType": "default", "osImageURL": "",
    });
    assert_eq!(
        check_for_kubernetes(&manifest("MachineConfig", "m", &spec)),
        Ok(())
    );
    assert_eq!(check_for_kubernetes("# only a comment\n"), Ok(()));
}

#[test]
fn a_refusal_names_the_object_and_the_field() {
    let machine = |spec| manifest("MachineConfig", "m", &spec);
    let kubelet = |spec| manifest("KubeletConfig", "k", &spec);
    let storage = |storage| machine_config("m", json!({ "storage": storage }));
    let cases = [
        (
            manifest("ContainerRuntimeConfig", "c", &json!({})),
            "ContainerRuntimeConfig c: a Kubernetes worker",
        ),
        (
            manifest("ImageDigestMirrorSet", "i", &json!({})),
            "ImageDigestMirrorSet i: a Kubernetes worker",
        ),
        ("[1]".into(), "a document of no kind"),
        (
            vec![machine(json!({})); 257].join("\n---\n"),
            "the manifests exceed the limit of 256 documents",
        ),
        (
            machine(json!({})).repeat(257),
            "the manifests exceed the limit of 256 documents",
        ),
        (
            "#".repeat(3 << 20),
            "the manifests exceed the limit of 2 MiB for one document",
        ),
        (
            machine(vec![0; 100_000].into()),
            "a document cannot be read as YAML: it exceeds the limit of 100000",
        ),
        ("a: [".into(), "a document cannot be read as YAML"),
        (
            machine(json!("text")),
            "MachineConfig m: spec: expected an object",
        ),
        (
            machine(json!({ "fips": true })),
            "MachineConfig m: spec.fips: only OpenShift",
        ),
        (
            machine(json!({ "extensions": ["x"] })),
            "MachineConfig m: spec.extensions: ",
        ),
        (
            machine(json!({ "kernelType": "realtime" })),
            "MachineConfig m: spec.kernelType: ",
        ),
        (
            machine(json!({ "kernelArguments": ["x\ny"] })),
            "MachineConfig m: spec.kernelArguments: ",
        ),
        (
            machine(json!({ "osImageURL": "x" })),
            "MachineConfig m: spec.osImageURL: ",
        ),
        (
            machine(json!({ "konfig": {} })),
            "MachineConfig m: spec.konfig: unknown field",
        ),
        (
            machine(json!({ "config": 1 })),
            "MachineConfig m: spec.config.ignition.version: ",
        ),
        (
            machine(json!({ "config": { "ignition": { "version": "3.9.0" } } })),
            "MachineConfig m: spec.config.ignition.v",
        ),
        (
            machine_config(
                "m",
                json!({ "ignition": { "config": { "replace": { "source": "data:,1" } } } }),
            ),
            "MachineConfig m: spec.config.ignition.config: ",
        ),
        (
            storage(json!({ "files": [{ "path": "a" }] })),
            "MachineConfig m: spec.config.storage.files[0].path: ",
        ),
        (
            storage(json!({ "filez": [1] })),
            "MachineConfig m: spec.config.storage.filez: unknown",
        ),
        (
            storage(json!({ "links": [{ "path": "/opt", "target": "/x" }] })),
            "MachineConfig m, once merged: storage.files: /opt/bin/kubelet lies below /opt",
        ),
        (
            storage(json!({ "files": [{ "path": "/etc/systemd/system/kubelet.service" }] })),
            "MachineConfig m, once merged: storage.files: /etc/systemd/system/kubelet.service is also",
        ),
        (
            kubelet(json!({ "kubeletConfig": { "maxPod": 1 } })),
            "KubeletConfig k: spec.kubeletConfig.maxPod: unknown",
        ),
        (
            kubelet(json!({ "kubeletConfig": { "maxPods": "1" } })),
            "KubeletConfig k: spec.kubeletConfig.maxPods: expected",
        ),
        (
            kubelet(json!({ "kubeletConfig": [] })),
            "KubeletConfig k: spec.kubeletConfig: expected an object",
        ),
        (
            kubelet(json!({ "kubeletConfig": { "kind": "Pod" } })),
            "KubeletConfig k: spec.kubeletConfig.kind: ",
        ),
    ];
    for (document, expected) in cases {
        let error = check_for_kubernetes(&document).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn only_a_kubelet_in_a_cloud_waits_for_its_controller() {
    for has_cloud_controller in [false, true] {
        let payload = crate::Worker {
            has_cloud_controller,
            ..Default::default()
        }
        .payload("")
        .unwrap();
        assert_eq!(
            String::from_utf8(payload)
                .unwrap()
                .contains(" --cloud-provider=external "),
            has_cloud_controller
        );
    }
}

#[test]
fn values_on_which_a_kubelet_exits_are_refused() {
    let check = |settings: &Value| {
        check_for_kubernetes(&manifest(
            "KubeletConfig",
            "k",
            &json!({ "kubeletConfig": settings }),
        ))
    };
    let refused = [
        (
            json!({ "systemReserved": { "memory": "500MB" } }),
            "systemReserved.memory",
        ),
        (
            json!({ "kubeReserved": { "disk": "1Gi" } }),
            "kubeReserved.disk",
        ),
        (
            json!({ "evictionHard": { "memory.available": "110%" } }),
            "evictionHard.memory.available",
        ),
        (
            json!({ "evictionSoft": { "memory.available": "1Gi" } }),
            "evictionSoft",
        ),
        (
            json!({ "containerLogMaxSize": "50MB" }),
            "containerLogMaxSize",
        ),
        (json!({ "cpuManagerPolicy": "Static" }), "cpuManagerPolicy"),
        (json!({ "cpuManagerPolicy": "static" }), "cpuManagerPolicy"),
        (
            json!({ "imageGCHighThresholdPercent": 70 }),
            "imageGCLowThresholdPercent",
        ),
        (json!({ "maxPods": -1 }), "maxPods"),
        (json!({ "imageMaximumGCAge": "1m" }), "imageMaximumGCAge"),
        (json!({ "systemCgroups": "/system.slice" }), "systemCgroups"),
        (json!({ "logging": { "format": "xml" } }), "logging.format"),
        (
            json!({ "memorySwap": { "swapBehaviour": "NoSwap" } }),
            "memorySwap.swapBehaviour",
        ),
        (json!({ "reservedSystemCPUs": "3-1" }), "reservedSystemCPUs"),
    ];
    for (settings, field) in refused {
        let error = check(&settings).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("KubeletConfig k: spec.kubeletConfig.{field}: ")),
            "{error}"
        );
    }
    let usual = json!({
        "cpuManagerPolicy": "static", "systemReserved": { "cpu": "500m", "memory": "1.5Gi" }, "podPidsLimit": -1,
        "evictionSoft": { "nodefs.available": "7.5%" }, "evictionSoftGracePeriod": { "nodefs.available": "1m30s" },
    });
    assert_eq!(check(&usual), Ok(()));
}

#[test]
fn a_field_behind_a_gate_needs_that_gate() {
    let check = |period: &str, gate: bool| {
        let settings = json!({ "cpuCFSQuotaPeriod": period, "featureGates": { "CustomCPUCFSQuotaPeriod": gate } });
        let worker = crate::Worker {
            minor: Some(34),
            ..Default::default()
        };
        worker
            .payload(&manifest(
                "KubeletConfig",
                "k",
                &json!({ "kubeletConfig": settings }),
            ))
            .is_ok()
    };
    assert_eq!(
        [
            check("10ms", false),
            check("10ms", true),
            check("100ms", false)
        ],
        [false, true, true]
    );
}

#[test]
fn auto_sizing_runs_before_the_kubelet() {
    let config = merged(&[manifest(
        "KubeletConfig",
        "k",
        &json!({ "autoSizingReserved": true }),
    )]);
    let drop_in =
        &entry(&config["systemd"]["units"], "name", "kubelet.service")["dropins"][0]["contents"];
    let script = drop_in.as_str().unwrap().split(['=', ' ']).nth(1).unwrap();
    assert_eq!(
        entry(&config["storage"]["files"], "path", script)["mode"],
        0o755
    );
}

#[test]
fn a_payload_keeps_its_bytes() {
    let worker = Worker {
        pool: "workers".into(),
        taints: serde_json::from_value(json!([{ "key": "k", "effect": "NoSchedule" }])).unwrap(),
        dns_addresses: vec![[172, 31, 0, 10].into()],
        has_ipv6_pods: true,
        has_cloud_controller: true,
        ssh_keys: ["key".into()].into(),
        pull_secret: Some("{}".into()),
        trust_bundle: Some("PEM".into()),
        feature_gates: [("Gate".into(), true)].into(),
        proxy: serde_json::from_value(json!({ "http": "http://p", "https": "", "exempt": ["a"] }))
            .unwrap(),
        ..Worker::default()
    };
    let kubelet = json!({ "autoSizingReserved": true, "logLevel": 3, "tlsSecurityProfile": { "type": "Modern" }, "kubeletConfig": { "maxPods": 9 } });
    let old = json!({ "ignition": { "version": "2.2.0" }, "storage": { "files": [{ "path": "/a", "filesystem": "root" }] } });
    let machine = json!({ "kernelArguments": ["nosmt"], "kernelType": "default", "config": old });
    let documents = [
        manifest("KubeletConfig", "k", &kubelet),
        manifest("MachineConfig", "m", &machine),
    ];
    let payloads = [
        Worker::default().payload(""),
        worker.payload(&documents.join("\n---\n")),
    ];
    let payloads = payloads.map(|payload| String::from_utf8(payload.unwrap()).unwrap());
    insta::assert_snapshot!(payloads.join("\n").replace("},{", "},\n{"));
}
