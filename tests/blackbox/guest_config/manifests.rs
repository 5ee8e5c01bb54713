use hostplane_engine::kinds::{CONFIG_MAP, DEFINITION, NAMESPACE};
use hostplane_engine::object::Fields;
use serde_json::json;

use super::Pair;

const APPLIED: &str = "ManifestsApplied";

/// Each object comes before what it needs.
const LASTING: &str = "
apiVersion: manifests.test/v1
kind: Widget
metadata: { name: w, namespace: mine }
spec: { size: 1 }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data, namespace: mine }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1024Mi } } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: widgets.manifests.test }
spec:
  group: manifests.test
  scope: Namespaced
  names: { kind: Widget, plural: widgets }
  versions:
    - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: mine } }
";
const SECRET: &str = "{ apiVersion: v1, kind: Secret, metadata: { name: s, namespace: mine }, stringData: { a: hunter2 } }";
const ACCOUNT: &str = "{ apiVersion: v1, kind: ServiceAccount, metadata: { name: mine } }";
const ROLE: &str = "{ apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: mine, namespace: stray } }";

#[test]
fn the_owners_manifests_are_applied_kept_and_pruned_with_care() {
    let pair = Pair::new();
    let put =
        |objects: &[&str]| pair.put_config_map("manifests-b", "b.yaml", &objects.join("\n---\n"));
    let expect = |state, text| pair.hosted.expect_condition(APPLIED, state, text);
    let get = |path| pair.guest.get(path);
    let secret = "/api/v1/namespaces/mine/secrets/s";
    let account = "/api/v1/namespaces/default/serviceaccounts/mine";
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/mine";
    let widget = "/apis/manifests.test/v1/namespaces/mine/widgets/w";
    pair.put_agent_files("key");
    pair.put_config_map("manifests-a", "a.yaml", LASTING);
    put(&[SECRET, ACCOUNT, ROLE]);
    pair.put_settings(&json!({ "manifests": ["a", "b"] }));
    let operator = pair.start("resources");
    expect("True", "");
    assert!(get(widget).is_some());

    // Not even a new process writes again, until somebody edits a field of the manifests.
    let settled = pair.guest_writes();
    drop(operator);
    pair.guest
        .patch(widget, &json!({ "spec": { "colour": "red" } }));
    let operator = pair.start("resources");
    pair.pass(&operator, "manifests");
    assert_eq!(pair.guest_writes(), settled);
    pair.guest.patch(widget, &json!({ "spec": { "size": 2 } }));
    pair.guest
        .patch(secret, &json!({ "stringData": { "a": "other" } }));
    pair.pass(&operator, "manifests");
    assert_eq!(
        get(widget).unwrap()["spec"],
        json!({ "size": 1, "colour": "red" })
    );
    assert_eq!(get(secret).unwrap()["data"]["a"], "aHVudGVyMg==");

    // None of these has the ServiceAccount, and none costs it.
    let clash =
        "{ apiVersion: v1, kind: ConfigMap, metadata: { name: coredns, namespace: kube-system } }";
    for (text, state, cause) in [
        ("{", "False/InvalidManifests", "ConfigMap b, entry b.yaml: "),
        ("", "False/InvalidManifests", "it holds no object"),
        (
            &SECRET.replace("stringData", "strngData"),
            "False/ObjectsNotApplied",
            "entry b.yaml: Secret mine/s: failed to create typed patch",
        ),
        (
            &ROLE.replace("ClusterRole", "Rule"),
            "False/ObjectsNotApplied",
            "the cluster has no kind Rule",
        ),
        (
            clash,
            "False/ObjectsNotApplied",
            "Hostplane keeps this object",
        ),
    ] {
        put(&[text]);
        expect(state, cause);
        assert!(!pair.hosted.control_plane().to_string().contains("hunter2"));
    }
    pair.hosted.delete(CONFIG_MAP, "manifests-b");
    expect("False/InvalidManifests", "has no ConfigMap manifests-b");
    assert!(get(account).is_some());

    let uid = get(role).unwrap().uid().to_owned();
    put(&[&ROLE.replace(", namespace: stray", "")]);
    expect("True", "");
    assert_eq!([get(account), get(secret)], [None, None]);
    assert_eq!(get(role).unwrap().uid(), uid);

    pair.put_settings(&json!({}));
    pair.pass(&operator, "manifests");
    assert_eq!(
        [
            get(role),
            get(widget),
            pair.get(CONFIG_MAP, "hostplane-manifests")
        ],
        [None, None, None]
    );
    for kept in [
        pair.get(NAMESPACE, "mine"),
        pair.get(DEFINITION, "widgets.manifests.test"),
        get("/api/v1/namespaces/mine/persistentvolumeclaims/data"),
    ] {
        assert!(!kept.unwrap().is_being_deleted());
    }
}
