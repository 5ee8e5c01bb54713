//! `hostplane render`: the plan of each example, and files as people save them.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::workers::ClusterSettings;
use hostplane_ignition::Worker;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::hosted::{merge, published_by};
use crate::support::{assert_contains, error_of, example, hostplane, project_file, stdout_of};

fn render(folder: &TempDir, content: impl AsRef<[u8]>) -> Command {
    fs::write(folder.path().join("cluster.yaml"), content).unwrap();
    let mut command = hostplane();
    command.current_dir(folder).args(["render", "cluster.yaml"]);
    command
}

#[test]
fn the_plan_of_each_example_is_its_snapshot() {
    for name in ["local", "highly-available", "unmanaged-etcd"] {
        let plan = stdout_of(
            hostplane()
                .arg("render")
                .arg(project_file(&format!("deploy/examples/{name}.yaml"))),
        );
        assert!(!plan.contains("kind: Secret"));
        insta::assert_snapshot!(name, plan);
    }
}

/// The example of a HostedCluster, without the objects beside it.
fn hosted_cluster() -> Value {
    let text = fs::read_to_string(project_file("deploy/examples/cluster.yaml")).unwrap();
    let mut objects = hostplane_runtime::yaml::documents(&text)
        .unwrap()
        .into_iter();
    objects.find(|one| one["kind"] == "HostedCluster").unwrap()
}

fn openshift_cluster() -> Value {
    let by_route =
        |service| json!({ "service": service, "servicePublishingStrategy": { "type": "Route" } });
    let api_server =
        json!({ "service": "APIServer", "servicePublishingStrategy": { "type": "LoadBalancer" } });
    let mut cluster = hosted_cluster();
    let spec = json!({
        "release": { "image": "images.test/release:4.21.3-x86_64" },
        "services": [api_server, by_route("OAuthServer"), by_route("Konnectivity"), by_route("Ignition")],
        "sshKey": { "name": "ssh" },
        "secretEncryption": { "type": "aescbc", "aescbc": { "activeKey": { "name": "key" } } },
    });
    merge(&mut cluster, &json!({ "spec": spec }));
    cluster
}

fn pod_of(plan: &str, deployment: &str) -> Value {
    let mut objects = hostplane_runtime::yaml::documents(plan)
        .unwrap()
        .into_iter();
    let found =
        objects.find(|one| one["kind"] == "Deployment" && one["metadata"]["name"] == deployment);
    found.unwrap()["spec"]["template"]["spec"].take()
}

#[test]
fn a_hosted_cluster_gives_its_control_plane_in_that_ones_namespace() {
    let plan = stdout_of(
        hostplane()
            .arg("render")
            .arg(project_file("deploy/examples/cluster.yaml")),
    );
    assert_eq!(
        pod_of(&plan, "kube-apiserver")["containers"][0]["image"],
        "registry.k8s.io/kube-apiserver:v1.36.6"
    );
    for object in hostplane_runtime::yaml::documents(&plan).unwrap() {
        assert_eq!(object["metadata"]["namespace"], "clusters-example");
    }
    assert!(!plan.contains("placeholders"));

    let (folder, mut cluster) = (tempfile::tempdir().unwrap(), hosted_cluster());
    cluster["metadata"]["namespace"].take();
    let plan = stdout_of(render(&folder, cluster.to_string()).args(["-n", "team"]));
    assert_contains(plan, "namespace: team-example");
    cluster["spec"]["platform"]["type"] = "Mars".into();
    assert_contains(
        error_of(&mut render(&folder, cluster.to_string())),
        "HostedCluster example: spec.platform.type: ",
    );
}

#[test]
fn an_openshift_plan_names_its_placeholders_and_shows_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = render(&folder, openshift_cluster().to_string());
    let plan = stdout_of(command.args(["--image-overrides", "oauth-server=images.test/own:1"]));
    assert!(plan.starts_with("# This is OpenShift."));
    assert_contains(&plan, "are placeholders");
    let image = |deployment| pod_of(&plan, deployment)["containers"][0]["image"].take();
    assert_eq!(image("kube-apiserver"), "release.invalid/hyperkube");
    assert_eq!(image("oauth-openshift"), "images.test/own:1");
    assert_eq!(
        pod_of(&plan, "dns-operator")["containers"][0]["env"][0]["value"],
        "4.21.3"
    );
    assert_contains(&plan, "https://kube-apiserver.balancer.invalid:6443");
    assert_contains(&plan, "#   not shown: Secret kas-secret-encryption-config");
    let objects = hostplane_runtime::yaml::documents(&plan).unwrap();
    assert!(objects.iter().all(|one| one["kind"] != "Secret"));
}

#[test]
fn a_release_that_the_operator_would_refuse_is_not_rendered() {
    let folder = tempfile::tempdir().unwrap();
    for (image, expected) in [
        ("images.test/release:4.18.0-x86_64", "knows only 4.21"),
        (
            "registry.k8s.io/kube-api-server:1.34.3",
            "it is not REPOSITORY/kube-apiserver:vX.Y.Z",
        ),
    ] {
        let mut cluster = openshift_cluster();
        cluster["spec"]["release"]["image"] = image.into();
        assert_contains(
            error_of(&mut render(&folder, cluster.to_string())),
            expected,
        );
    }
}

#[test]
fn a_fault_in_one_openshift_component_is_named() {
    let (folder, mut cluster) = (tempfile::tempdir().unwrap(), openshift_cluster());
    cluster["spec"]["configuration"] = json!({ "scheduler": { "policy": { "name": "old" } } });
    assert_contains(
        error_of(&mut render(&folder, cluster.to_string())),
        "kube-scheduler: spec.configuration.scheduler.policy: ",
    );
}

#[test]
fn every_way_to_save_a_file_gives_the_same_plan() {
    let folder = tempfile::tempdir().unwrap();
    let yaml = fs::read_to_string(project_file("deploy/examples/local.yaml")).unwrap();
    let expected = stdout_of(&mut render(&folder, &yaml));
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": [{ "kind": "Namespace" }, example("local")] });
    let forms: [Vec<u8>; 7] = [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
        format!("---\n# nothing\n---\n{yaml}\n---\n").into(),
        yaml.replace("sshKey: {}", "sshKey: {}\n  nodeSelector:")
            .into(),
        format!("{:#}", example("local")).replace("  ", "\t").into(),
        list.to_string().into(),
        hostplane_runtime::yaml::to_string(&list).unwrap().into(),
    ];
    for form in forms {
        assert!(
            stdout_of(&mut render(&folder, &form)) == expected,
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let cases: [(&[u8], &str); 5] = [
        (b"", "it holds no object of kind HostedControlPlane"),
        (b"kind: a\n  b: [", "line 2"),
        (b"kind: \xe9", "it is not UTF-8"),
        (
            b"kind: HostedControlPlane",
            "apiVersion: expected hypershift.openshift.io/v1beta1",
        ),
        (&vec![b' '; 17 << 20], "it is larger than 16 MiB"),
    ];
    for (content, text) in cases {
        let error = error_of(&mut render(&folder, content));
        assert_contains(&error, "cluster.yaml: ");
        assert_contains(&error, text);
    }
    assert_contains(
        error_of(hostplane().args(["render", "/nonexistent.yaml"])),
        "/nonexistent.yaml: No such file",
    );
}

#[test]
fn a_field_that_cannot_work_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let spec = |spec: Value| json!({ "spec": spec });
    let network = |name: &str, ranges: Value| spec(json!({ "networking": { name: ranges } }));
    let annotated =
        |key: &str, value: Value| json!({ "metadata": { "annotations": { key: value } } });
    let configured = |settings: Value| spec(json!({ "configuration": settings }));
    let only_rsa = json!({ "type": "Custom", "custom": { "minTLSVersion": "VersionTLS12", "ciphers": ["ECDHE-RSA-AES128-GCM-SHA256"] } });
    let restore =
        json!({ "managed": { "storage": { "restoreSnapshotURL": ["ftp://a.example"] } } });
    let profile =
        |profile: Value| configured(json!({ "apiServer": { "tlsSecurityProfile": profile } }));
    let misspelt = json!({ "minTLSVersion": "VersionTLS13", "ciphers": ["DHE-RSA-AES256-GCM-SHA384", "AES256-SHA348"] });
    let cases = [
        (
            profile(json!({ "custom": misspelt })),
            "tlsSecurityProfile.custom: the type is Intermediate",
        ),
        (
            profile(json!({ "type": "Custom", "custom": misspelt })),
            "\"AES256-SHA348\" is not",
        ),
        (
            annotated("hostplane.dev/etcd-flags", "--a=1 --b=2".into()),
            "line 1 is not --flag=value",
        ),
        (
            annotated(
                "resource-request-override.hypershift.openshift.io/etcd.etcd",
                "memroy=1Gi".into(),
            ),
            "\"memroy=1Gi\" is not RESOURCE=AMOUNT",
        ),
        (
            spec(json!({ "auditWebhook": { "name": "kas-server-crt" } })),
            "spec.auditWebhook.name: the operator writes",
        ),
        (
            spec(json!({ "infraID": null })),
            "spec: missing field `infraID`",
        ),
        (
            spec(json!({ "platform": { "type": "Mars" } })),
            "spec.platform.type: unknown variant `Mars`",
        ),
        (
            spec(json!({ "issuerURL": "example.com" })),
            "spec.issuerURL: expected an https URL",
        ),
        (spec(json!({ "labels": { "a": "b c" } })), "spec.labels: "),
        (
            spec(json!({ "pullSecret": { "name": "../other" } })),
            "spec.pullSecret.name: ",
        ),
        (spec(json!({ "infraID": "admin" })), "which has another use"),
        (
            spec(json!({ "secretEncryption": { "type": "kms" } })),
            "spec.secretEncryption.type: only aescbc",
        ),
        (
            spec(json!({ "etcd": restore })),
            "spec.etcd.managed.storage.restoreSnapshotURL: ",
        ),
        (
            spec(json!({ "etcd": { "managementType": "Unmanaged" } })),
            "spec.etcd.unmanaged: ",
        ),
        (
            published_by(&json!({ "type": "NodePort" })),
            "spec.services[0].servicePublishingStrategy.nodePort.address",
        ),
        (
            published_by(&json!({ "type": "Route" })),
            "servicePublishingStrategy.route.hostname: it is required",
        ),
        (
            network("clusterNetwork", json!([{ "cidr": "10.0.0.0/33" }])),
            "clusterNetwork[0].cidr: \"10.0.0.0/33\" is not",
        ),
        (
            network("clusterNetwork", json!([{ "cidr": "10.0.0.1/16" }])),
            "has host bits set; write 10.0.0.0/16",
        ),
        (
            network("clusterNetwork", json!([{ "cidr": "10.0.0.0/25" }])),
            "clusterNetwork[0].hostPrefix: ",
        ),
        (
            network("clusterNetwork", json!([{ "cidr": "fd01::/48" }])),
            "serviceNetwork: expected the IP families",
        ),
        (
            network("serviceNetwork", json!([{ "cidr": "11.0.0.0/8" }])),
            "serviceNetwork[0].cidr: 11.0.0.0/8 must hold",
        ),
        (
            network("serviceNetwork", json!([{ "cidr": "172.20.0.0/16" }])),
            "advertiseAddress: 172.20.0.1 lies in",
        ),
        (
            network("machineNetwork", json!([{ "cidr": "10.0.0.0/8" }])),
            "overlaps 10.0.0.0/8 of spec.networking.machine",
        ),
        (
            annotated("hostplane.dev/kube-apiserver-flag", json!("--v=2")),
            "kube-apiserver-flag]: no such setting",
        ),
        (
            annotated("hostplane.dev/image-overrides", json!("etcd=A B")),
            "image-overrides]: etcd: an image path",
        ),
        (spec(json!({ "fips": true })), "spec.fips: "),
        (
            spec(json!({ "nodeSelecter": { "a": "b" } })),
            "spec.nodeSelecter: Hostplane does not know this field",
        ),
        (
            spec(json!({ "platform": { "aws": { "region": "a" } } })),
            "spec.platform.aws: spec.platform.type is another",
        ),
        (
            configured(json!({ "featureGate": { "featureSet": "TechPreviewNoUpgrade" } })),
            "featureGate.featureSet: ",
        ),
        (
            configured(json!({ "authentication": { "type": "OIDC" } })),
            "OIDC needs oidcProviders",
        ),
        (
            configured(json!({ "proxy": { "httpProxy": "http://a\nB=c" } })),
            "proxy.httpProxy: expected",
        ),
        (
            configured(
                json!({ "image": { "registrySources": { "blockedRegistries": ["*.a.test"] } } }),
            ),
            "blockedRegistries[0]: ",
        ),
        (
            configured(json!({ "apiServer": { "tlsSecurityProfile": only_rsa } })),
            "custom.ciphers: the server needs",
        ),
        (
            spec(
                json!({ "imageContentSources": [{ "source": "a.test/b", "mirrors": ["m.test/x/b", "m.test/c"] }] }),
            ),
            "example: spec.imageContentSources[0].mirrors[1]: containerd keeps",
        ),
        (
            annotated(
                "hostplane.dev/kube-apiserver-flags",
                json!("--authorization-config=a\n--authorization-mode=RBAC"),
            ),
            "--authorization-config excludes --authorization-mode",
        ),
        (
            annotated(
                "resource-request-override.hypershift.openshift.io/etcd.etc",
                json!("cpu=1"),
            ),
            "no such COMPONENT",
        ),
        (
            annotated("hostplane.dev/spread", json!(true)),
            "put the value in quotes",
        ),
        (
            annotated(
                "resource-request-override.hypershift.openshift.io/etcd",
                json!("cpu=1"),
            ),
            "COMPONENT.CONTAINER",
        ),
    ];
    for (patch, text) in cases {
        let mut object = example("local");
        merge(&mut object, &patch);
        let error = error_of(&mut render(&folder, object.to_string()));
        assert_contains(&error, "cluster.yaml: HostedControlPlane example: ");
        assert_contains(&error, text);
    }
}

#[test]
fn the_settings_for_workers_reach_their_payload() {
    let folder = tempfile::tempdir().unwrap();
    let mut object = example("local");
    let sources = json!({ "allowedRegistries": ["docker.io", "m.test:5000"], "insecureRegistries": ["m.test:5000"] });
    let settings = json!({
        "imageContentSources": [{ "source": "quay.io/team", "mirrors": ["m.test:5000/cache/team"] }],
        "configuration": { "image": { "registrySources": sources }, "proxy": { "httpsProxy": "http://me:p%24@proxy.test", "noProxy": "a.test, b.test" } },
    });
    merge(
        &mut object,
        &json!({ "spec": settings, "metadata": { "annotations": { "hostplane.dev/kube-apiserver-flags": "--authorization-config=a" } } }),
    );
    let plan = stdout_of(&mut render(&folder, object.to_string()));
    assert!(!plan.contains("--authorization-mode"));
    let objects = hostplane_runtime::yaml::documents(&plan).unwrap();
    let text = objects
        .iter()
        .find_map(|object| object["data"]["settings.json"].as_str())
        .unwrap();
    let ClusterSettings {
        registries, proxy, ..
    } = serde_json::from_str(text).unwrap();
    let worker = Worker {
        registries,
        proxy,
        registry_authorities: [("c.test".into(), "PEM".into())].into(),
        ..Worker::default()
    };

    let payload: Value = serde_json::from_slice(&worker.payload("").unwrap()).unwrap();
    let shown = payload["storage"]["files"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|file| {
            let path = file["path"]
                .as_str()
                .filter(|path| path.contains("certs.d") || path.contains("proxy"))?;
            let content = BASE64_STANDARD
                .decode(file["contents"]["source"].as_str()?.split_once(',')?.1)
                .unwrap();
            Some(format!(
                "# {path}, mode {:o}\n{}\n",
                file["mode"].as_u64()?,
                String::from_utf8(content).unwrap()
            ))
        });
    insta::assert_snapshot!("worker-files", shown.collect::<String>());
}
