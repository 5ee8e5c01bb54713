//! What an API server with our CRDs and policies refuses at once.

use std::path::Path;

use hostplane_api::annotations::{CONTAINERS, DefaultValue, OF_CLUSTER, OF_POOL, PREFIX};
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use crate::support::fleet::{Fleet, example_of};
use crate::support::hosted::merge;
use crate::support::server::with_our_crds;
use crate::support::{assert_contains, documents, hostplane, project_file, stdout_of, wait_until};

/// kubectl's complaint about the example with this patch.
fn refusal(fleet: &Fleet, kind: &Kind, patch: &Value) -> Option<String> {
    let (mut object, file) = (example_of(kind), tempfile::NamedTempFile::new().unwrap());
    merge(&mut object, patch);
    object["metadata"]["namespace"] = fleet.namespace.as_str().into();
    std::fs::write(&file, object.to_string()).unwrap();
    let output = fleet
        .server
        .kubectl()
        .args(["apply", "--dry-run=server", "-f"])
        .arg(file.path())
        .output()
        .unwrap();
    (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_misspelt_field_is_refused_by_kubectl_apply() {
    let fleet = Fleet::on(with_our_crds());
    for (kind, spec, field) in [
        (
            kinds::HOSTED_CLUSTER,
            json!({ "secretEncrption": { "type": "aescbc" } }),
            "spec.secretEncrption",
        ),
        (
            kinds::HOSTED_CLUSTER,
            json!({ "nodeSelecter": { "a": "b" } }),
            "spec.nodeSelecter",
        ),
        (
            kinds::HOSTED_CLUSTER,
            json!({ "configuration": { "proxy": { "httpProxi": "a" } } }),
            "proxy.httpProxi",
        ),
        (
            kinds::NODE_POOL,
            json!({ "nodeLables": { "a": "b" } }),
            "spec.nodeLables",
        ),
        (
            kinds::NODE_POOL,
            json!({ "platform": { "aws": { "rootVolume": { "sizes": 1 } } } }),
            "rootVolume.sizes",
        ),
    ] {
        assert_contains(
            refusal(&fleet, kind, &json!({ "spec": spec })).unwrap(),
            field,
        );
    }
    let field = "hostedcluster.spec.configuration.authentication.oidcProviders.issuer";
    wait_until("the explanation", || {
        let output = fleet
            .server
            .kubectl()
            .args(["explain", field])
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout).contains("Who signs the tokens")
    });
}

#[test]
fn admission_and_the_operator_agree_on_annotations() {
    let fleet = Fleet::new();
    let annotated =
        |key: &str, value: &str| json!({ "metadata": { "annotations": { key: value } } });
    let cases = [
        ("hibernat", "true"),
        ("hibernate", "yes"),
        ("hibernate", "true"),
        ("rotate-admin", "007"),
        ("rotate-admin", "1767225600"),
        ("gc-percent", "19"),
        ("gc-percent", "20"),
        ("gc-percent", "400"),
        ("gc-percent", "401"),
        ("gc-percent", "+60"),
        ("gc-percent", "99999999999999999999"),
        ("disabled-add-ons", "coredns,\n kube-proxy,"),
        ("disabled-add-ons", "core-dns"),
        ("kube-apiserver-flags", "--v=2\r\n\n  --profiling\n"),
        ("kube-apiserver-flags", "--v=2\nprofiling"),
        ("kube-apiserver-files", "secret/a, configmap/b"),
        ("kube-apiserver-files", "secrets/a"),
        ("memory-limits", "2Gi"),
    ];
    for (name, value) in cases {
        let key = format!("hostplane.dev/{name}");
        match (
            OF_CLUSTER.check(name, value),
            refusal(&fleet, kinds::HOSTED_CLUSTER, &annotated(&key, value)),
        ) {
            (Ok(()), None) => {}
            (Err(problem), Some(said)) => {
                assert_contains(said, &format!("metadata.annotations[{key}]: {problem}"))
            }
            verdicts => panic!("{key}: {value:?}: {verdicts:?}"),
        }
    }
    assert_contains(
        refusal(
            &fleet,
            kinds::NODE_POOL,
            &annotated("hostplane.dev/metadata-hop", "2"),
        )
        .unwrap(),
        "no such",
    );
    let request = |target: &str| {
        let key = format!("resource-request-override.hypershift.openshift.io/{target}");
        refusal(&fleet, kinds::HOSTED_CLUSTER, &annotated(&key, "cpu=1"))
    };
    assert_eq!(request("kube-apiserver.konnectivity-server"), None);
    assert_contains(
        request("kube-apiserver.apiserver").unwrap(),
        "no such COMPONENT.CONTAINER",
    );
}

#[test]
fn the_tables_have_every_container_and_the_manual_every_annotation() {
    let mut object = crate::support::example("local");
    object["spec"]["auditWebhook"] = json!({ "name": "audit" });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, object.to_string()).unwrap();
    let plan = yaml::documents(&stdout_of(hostplane().arg("render").arg(file.path()))).unwrap();
    let workloads: Vec<_> = plan
        .iter()
        .filter(|object| object["spec"]["template"].is_object())
        .collect();
    assert_eq!(workloads.len(), CONTAINERS.len());
    for (workload, (name, containers)) in workloads.into_iter().zip(CONTAINERS) {
        let pod = &workload["spec"]["template"]["spec"];
        let planned = pod["containers"]
            .items()
            .iter()
            .chain(pod["initContainers"].items());
        assert_eq!(
            (
                workload.name(),
                &planned.map(|one| one["name"].text()).collect::<Vec<_>>()[..]
            ),
            (name, containers)
        );
    }

    let manual = std::fs::read_to_string(project_file("docs/reference/annotations.md")).unwrap();
    for name in OF_CLUSTER
        .names()
        .chain(OF_POOL.names())
        .filter(|name| !name.ends_with("-flags") && !name.ends_with("-files"))
    {
        assert!(manual.contains(&format!("{name}`")), "{name}");
    }
}

#[test]
fn spelling_out_the_defaults_of_a_control_planes_annotations_changes_no_plan() {
    let plan_of = |object: &Value| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, object.to_string()).unwrap();
        stdout_of(hostplane().arg("render").arg(file.path()))
    };
    let plain = crate::support::example("highly-available");
    let mut explicit = plain.clone();
    let of_hosted_clusters = ["backup-continuous", "backup-keep", "trusted-secrets"];
    for entry in OF_CLUSTER.0 {
        if let DefaultValue::Value(value) = entry.default
            && !of_hosted_clusters.contains(&entry.names[0])
        {
            let key = format!("{PREFIX}{}", entry.names[0]);
            explicit["metadata"]["annotations"][key] = value.into();
        }
    }
    assert_eq!(plan_of(&explicit), plan_of(&plain));
}

/// Whatever HyperShift's CRD takes, ours must take too, or it would be lost.
#[test]
fn our_crds_have_every_field_of_hypershifts() {
    fn compare(ours: &Value, theirs: &Value, path: &str) {
        assert_eq!(ours["type"], theirs["type"], "{path}");
        for part in ["items", "additionalProperties"]
            .into_iter()
            .filter(|part| theirs[part].is_object())
        {
            compare(&ours[part], &theirs[part], path);
        }
        for (name, field) in theirs["properties"].as_object().into_iter().flatten() {
            assert!(
                ours["properties"][name].is_object(),
                "{path}.{name} is missing"
            );
            compare(&ours["properties"][name], field, &format!("{path}.{name}"));
        }
    }
    let Some(folder) = std::env::var_os("HOSTPLANE_TEST_CRDS") else {
        return eprintln!("SKIPPED: HOSTPLANE_TEST_CRDS is not set");
    };
    let spec = |crd: &Value| {
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone()
    };
    for ours in hostplane_api::crd::all() {
        let theirs = documents(&Path::new(&folder).join(format!("{}.yaml", ours.name()))).remove(0);
        compare(&spec(&ours), &spec(&theirs), ours.name());
    }
}

#[test]
fn a_takeover_that_would_replace_nodes_is_refused_until_that_is_accepted() {
    let fleet = Fleet::new();
    stdout_of(
        fleet
            .server
            .kubectl()
            .args(["apply", "-f"])
            .arg(project_file("deploy/takeover/admission.yaml")),
    );
    let take_over = |name: &str| {
        let patch = json!({ "metadata": { "annotations": { "hypershift.openshift.io/control-plane-operator-image": "a.test/b:1" } } });
        fleet.api.send(
            http::Method::PATCH,
            &format!("{}?dryRun=All", fleet.path(kinds::HOSTED_CLUSTER, name)),
            &patch,
        )
    };
    fleet.create_cluster("direct", &json!({}));
    fleet.create_cluster(
        "behind",
        &json!({ "spec": { "configuration": { "proxy": { "httpsProxy": "http://proxy.test" } } } }),
    );
    wait_until("the refusal", || {
        take_over("behind").is_err_and(|refusal| refusal.message.contains("replace the nodes"))
    });
    take_over("direct").unwrap();
    let accepted = json!({ "metadata": { "annotations": { "takeover.hostplane.dev/replace-nodes": "behind" } } });
    fleet.patch(kinds::HOSTED_CLUSTER, "behind", &accepted);
    take_over("behind").unwrap();
}
