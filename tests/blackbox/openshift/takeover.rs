//! Objects as HyperShift's operator leaves them: plain updates under its field manager.

use std::collections::BTreeMap;

use hostplane_api::hypershift;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use http::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::openshift::OpenShift;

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
