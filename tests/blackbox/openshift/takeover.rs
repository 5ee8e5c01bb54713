//! Objects as HyperShift's operator leaves them: plain updates under its field manager.

use std::collections::BTreeMap;

use hostplane_api::hypershift;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use http::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::fleet::{Fleet, example_of};
use crate::support::hosted::Hosted;
use crate::support::openshift::{OpenShift, VERSION, release};
use crate::support::server::PLAIN;
use crate::support::{assert_contains, error_of, hostplane, stdout_of};

const THEIR_MANAGER: &str = "hypershift-controlplane-manager";
const STATE_HASH: &str = hypershift!("desired-state-hash");
const CORE_IGNITION: &str = hypershift!("core-ignition-config");

/// What must be the same after a takeover.
fn lasting(cluster: &OpenShift) -> BTreeMap<String, Value> {
    let fact = |(kind, object): (&'static Kind, Value)| {
        let content = match kind {
            _ if kind == kinds::JOB => return None,
            _ if kind == kinds::SECRET || object.label(CORE_IGNITION).is_some() => {
                object["data"].clone()
            }
            _ if kind == kinds::SERVICE => {
                json!([object["spec"]["clusterIPs"], object["spec"]["ports"]])
            }
            _ if kind == kinds::STATEFUL_SET => object["spec"]["volumeClaimTemplates"].clone(),
            _ => Value::Null,
        };
        Some((
            kind.named(object.name()).to_string(),
            json!([object.uid(), content]),
        ))
    };
    cluster.objects().into_iter().filter_map(fact).collect()
}

/// Makes the other manager the owner of every field, as it is of an object that it created.
fn rewrite(cluster: &OpenShift, kind: &Kind, mut object: Value) {
    for entry in object["metadata"]["managedFields"]
        .as_array_mut()
        .into_iter()
        .flatten()
    {
        if entry["manager"] == "hostplane" {
            (entry["manager"], entry["operation"]) = (THEIR_MANAGER.into(), "Update".into());
        }
    }
    if object.annotation(STATE_HASH).is_some() {
        object["metadata"]["annotations"][STATE_HASH] = "theirs".into();
    }
    let path = format!(
        "{}?fieldManager={THEIR_MANAGER}",
        cluster.path(kind, object.name())
    );
    cluster.api.send(Method::PUT, &path, &object).unwrap();
}

fn respell(text: &mut Value) {
    let documents = hostplane_runtime::yaml::documents(text.text()).unwrap();
    *text = serde_json::to_string_pretty(&documents[0]).unwrap().into();
}

#[test]
fn a_takeover_changes_no_key_address_volume_or_node_and_restarts_only_what_differs() {
    let (cluster, mut operator) = OpenShift::available(&json!({}));
    operator.process.end(Signal::TERM);
    cluster.annotate("hostplane.dev/keys", None);
    let owner =
        crate::support::controller_reference(kinds::CONTROL_PLANE, &cluster.control_plane());
    let labels = json!({ hypershift!("managed-by"): "control-plane-operator" });
    for kind in [kinds::SECRET, kinds::CONFIG_MAP, kinds::SERVICE_ACCOUNT] {
        cluster.create(
            kind,
            &json!({ "metadata": { "name": "bystander", "labels": labels, "ownerReferences": [owner] } }),
        );
    }
    let claim = cluster.create_claim("data-etcd-0");
    let mut respelled = 0;
    for (kind, mut object) in cluster.objects() {
        let pod = object
            .pointer_mut("/spec/template/spec")
            .filter(|_| kind == kinds::DEPLOYMENT);
        if let Some(pod) = pod {
            pod["volumes"].as_array_mut().unwrap().reverse();
            pod["containers"][0]["resources"]["requests"]["memory"] = "123Mi".into();
        }
        if object.label(CORE_IGNITION).is_some() {
            respell(&mut object["data"]["config"]);
            respelled += 1;
        }
        if kind == kinds::DEPLOYMENT && object.name() == "dns-operator" {
            let variables = &mut object["spec"]["template"]["spec"]["containers"][0]["env"];
            variables
                .as_array_mut()
                .unwrap()
                .push(json!({ "name": "OF_AN_OLDER_RELEASE", "value": "1" }));
        }
        if kind == kinds::SERVICE_ACCOUNT && object.name() == "ignition-server" {
            object["imagePullSecrets"]
                .as_array_mut()
                .unwrap()
                .push(json!({ "name": "added-by-openshift" }));
        }
        rewrite(&cluster, kind, object);
    }
    assert_eq!(respelled, 2);
    cluster.report_workloads();
    let pods = || {
        cluster
            .list(kinds::DEPLOYMENT)
            .into_iter()
            .map(|it| (it.name().to_owned(), it["spec"].clone()))
    };
    let (before, pods_before) = (lasting(&cluster), pods().collect::<Vec<_>>());

    cluster.settle(&cluster.start_operator());
    let after = lasting(&cluster);
    let changed: Vec<_> = before
        .keys()
        .filter(|id| after.get(*id) != before.get(*id))
        .collect();
    assert_eq!(changed, [""; 0]);
    assert_eq!(
        cluster.expect(kinds::CLAIM, claim.name()).uid(),
        claim.uid()
    );
    let restarted: Vec<_> = pods()
        .filter(|pod| !pods_before.contains(pod))
        .map(|(name, _)| name)
        .collect();
    assert_eq!(restarted, ["dns-operator"]);
    assert!(
        !cluster
            .pod_of("dns-operator")
            .to_string()
            .contains("OF_AN_OLDER_RELEASE")
    );
    assert_eq!(
        cluster.expect(kinds::SERVICE_ACCOUNT, "ignition-server")["imagePullSecrets"]
            .items()
            .len(),
        2
    );
    assert!(
        cluster
            .control_plane()
            .annotation("hostplane.dev/keys")
            .unwrap()
            .contains("root-ca")
    );
}

/// The kubeconfig of a user who may read everything, and write nothing.
fn only_reading(user: &str) -> std::path::PathBuf {
    for words in [
        format!("create clusterrole {user} --verb=get,list --resource=*.*"),
        format!("create clusterrolebinding {user} --clusterrole={user} --user={user}"),
    ] {
        stdout_of(PLAIN.kubectl().args(words.split(' ')));
    }
    PLAIN.kubeconfig(user, "readers")
}

#[test]
fn the_check_says_what_would_restart_or_be_refused_and_needs_no_right_to_write() {
    let (home, image) = (Fleet::on(&PLAIN), release(VERSION, &[]).image);
    home.create_cluster(
        "example",
        &json!({ "spec": { "release": { "image": image } } }),
    );
    home.create(kinds::NODE_POOL, &json!({ "apiVersion": kinds::NODE_POOL.api_version(), "kind": "NodePool", "metadata": { "name": "workers" }, "spec": example_of(kinds::NODE_POOL)["spec"] }));
    let inside = Hosted::named(&PLAIN, home.inside("example").namespace);
    let cluster = OpenShift::within(inside, &image, &json!({}));
    let mut operator = cluster.start_operator();
    cluster.settle(&operator);
    operator.process.end(Signal::TERM);
    let reader = only_reading(&format!("reader-{}", home.namespace));
    let check = || {
        let mut command = hostplane();
        command.env("KUBECONFIG", &reader);
        command.args(["check-takeover", "example", "-n", &home.namespace]);
        command
    };
    assert_contains(error_of(&mut check()), "already");

    for (kind, mut object) in cluster.objects() {
        match object.name() {
            "dns-operator" if kind == kinds::DEPLOYMENT => {
                object["spec"]["template"]["spec"]["priorityClassName"] = "other".into()
            }
            "kcm-config" => object["data"]["config.json"] = r#"{"other":1}"#.into(),
            "ignition-config-fips" => object["data"]["config"] = "other: 1".into(),
            _ => {}
        }
        rewrite(&cluster, kind, object);
    }
    let container = json!({ "name": "control-plane-operator", "image": "a", "args": ["run", "--registry-overrides", "="] });
    let labels = json!({ "app": "a" });
    let template =
        json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
    let spec = json!({ "selector": { "matchLabels": labels }, "template": template });
    cluster.create(
        kinds::DEPLOYMENT,
        &json!({ "metadata": { "name": "control-plane-operator" }, "spec": spec }),
    );
    let said = stdout_of(&mut check());
    for part in [
        "Refused settings: none\n",
        "Deployment control-plane-operator, its only pod, for a change of its image\n",
        "Deployment dns-operator, its only pod, for a change of its template (first at ",
        "Deployment kube-controller-manager, its only pod, for a change of its template (first at spec.initContainers[0].image); ConfigMap kcm-config\n",
        "Job featuregate-generator, runs again",
        "those of NodePool workers: ConfigMap ignition-config-fips would change\n",
    ] {
        assert_contains(&said, part);
    }
    assert!(!said.contains("konnectivity-agent"), "{said}");

    let change = |patch| home.patch(kinds::HOSTED_CLUSTER, "example", &patch);
    change(json!({ "spec": { "pausedUntil": "true" } }));
    assert_contains(error_of(&mut check()), "is paused");
    let annotations = json!({ "hostplane.dev/spread": "preferred" });
    change(json!({ "metadata": { "annotations": annotations }, "spec": { "pausedUntil": null } }));
    let seen = |generation: &Value| {
        let condition = json!({
            "type": "ReconciliationSucceeded", "status": "True", "reason": "AsExpected", "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z", "observedGeneration": generation,
        });
        let status = json!({ "conditions": [condition] });
        home.patch_status(kinds::HOSTED_CLUSTER, "example", &status);
    };
    seen(&1.into());
    assert_contains(error_of(&mut check()), "has not reached its control plane");
    seen(&home.expect(kinds::HOSTED_CLUSTER, "example")["metadata"]["generation"]);
    let found: Value = serde_json::from_str(&stdout_of(check().arg("--output=json"))).unwrap();
    assert_eq!(found["refused"], json!([]));
    assert_contains(found["withoutEffect"].to_string(), "hostplane.dev/spread");
    assert_contains(found["replacedNodes"].to_string(), "NodePool workers");

    cluster.delete(kinds::SECRET, "etcd-signer");
    let lost = check().output().unwrap();
    assert_contains(
        String::from_utf8(lost.stdout).unwrap(),
        "Secret etcd-signer: it is missing",
    );
    cluster.change(
        &json!({ "spec": { "configuration": { "apiServer": { "clientCA": { "name": "a" } } } } }),
    );
    let refused = check().output().unwrap();
    assert_contains(
        String::from_utf8(refused.stdout).unwrap(),
        "  spec.configuration.apiServer.clientCA: ",
    );
    assert_eq!([lost.status.code(), refused.status.code()], [Some(1); 2]);
}
