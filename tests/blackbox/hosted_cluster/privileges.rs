//! What admission lets a cluster's owner write, and that an administrator can still write the rest.

use hostplane_engine::Kind;
use hostplane_engine::kinds::{self, CONTROL_PLANE, HOSTED_CLUSTER, NODE_POOL};
use hostplane_engine::object::Fields;
use http::Method;
use serde_json::{Value, json};

use super::cluster_api::platform;
use crate::support::api::Api;
use crate::support::fleet::{Fleet, example_of};
use crate::support::hosted::{Hosted, merge, unique};
use crate::support::process::Process;
use crate::support::server::with_our_crds;
use crate::support::{assert_contains, hostplane, stdout_of, wait_for, wait_until};

const PATCH: &str = "hypershift.openshift.io/kubevirt-vm-jsonpatch";

/// With the ClusterRole `hostplane-owner` in the fleet's namespace.
pub(super) struct Owner {
    pub fleet: Fleet,
    name: String,
    pub api: Api,
}

fn annotated(key: &str, value: &str) -> Value {
    json!({ "metadata": { "annotations": { key: value } } })
}

fn spec(fields: Value) -> Value {
    json!({ "spec": fields })
}

impl Owner {
    pub fn new() -> Self {
        let (fleet, name) = (Fleet::on(with_our_crds()), format!("owner-{}", unique()));
        let owner = Self {
            api: Api::new(&fleet.server.kubeconfig(&name, "owners")),
            fleet,
            name,
        };
        owner.bind(&owner.fleet, kinds::ROLE_BINDING, "hostplane-owner");
        // The API server takes a moment to load both the binding and the policies.
        let foreign = spec(json!({ "release": { "image": "a.test/release:4" } }));
        wait_until("admission", || {
            [HOSTED_CLUSTER, NODE_POOL].iter().all(|kind| {
                owner
                    .create(&owner.api, kind, &foreign)
                    .is_err_and(|why| why.contains("neither"))
            })
        });
        owner
    }

    /// One of our commands. `line` is split at spaces.
    pub fn command(&self, line: &str) -> std::process::Command {
        let mut command = hostplane();
        command
            .args(line.split(' '))
            .args(["-n", &self.fleet.namespace]);
        let kubeconfig = self.fleet.server.kubeconfig(&self.name, "owners");
        command.env("KUBECONFIG", kubeconfig);
        command
    }

    fn bind(&self, place: &Hosted, kind: &Kind, role: &str) {
        let (role, subject) = (
            json!({ "kind": "ClusterRole", "name": role }),
            json!({ "kind": "User", "name": self.name }),
        );
        place.create(
            kind,
            &json!({ "metadata": { "generateName": "owner-" }, "roleRef": role, "subjects": [subject] }),
        );
    }

    fn role(&self, rule: Value) -> String {
        let role = json!({ "metadata": { "generateName": "offer-" }, "rules": [rule] });
        self.fleet.create(kinds::CLUSTER_ROLE, &role).name().into()
    }

    pub fn offer(&self, resource: &str, name: &str) {
        let rule = json!({ "apiGroups": ["admission.hostplane.dev"], "resources": [resource], "resourceNames": [name], "verbs": ["use"] });
        self.bind(&self.fleet, kinds::CLUSTER_ROLE_BINDING, &self.role(rule));
    }

    /// The example with `patch`, as a dry run.
    fn create(&self, api: &Api, kind: &Kind, patch: &Value) -> Result<(), String> {
        let mut object = example_of(kind);
        object["metadata"] = json!({ "name": "tried" });
        merge(&mut object, patch);
        let path = format!("{}?dryRun=All", self.fleet.path(kind, ""));
        api.send(Method::POST, &path, &object)
            .map(drop)
            .map_err(|refusal| refusal.message)
    }

    #[track_caller]
    fn expect(&self, kind: &Kind, allowed: &[Value], refused: &[(Value, &str)]) {
        for patch in allowed {
            assert_eq!(self.create(&self.api, kind, patch), Ok(()), "{patch}");
        }
        for (patch, privilege) in refused {
            let refusal = self
                .create(&self.api, kind, patch)
                .err()
                .unwrap_or(format!("{patch} was admitted"));
            assert_contains(refusal, &format!("or the privilege {privilege}"));
            assert_eq!(self.create(&self.fleet.api, kind, patch), Ok(()), "{patch}");
        }
    }
}

#[test]
fn an_owner_chooses_no_code_no_node_and_no_address_of_the_management_cluster() {
    let owner = Owner::new();
    let release = |image: &str| spec(json!({ "release": { "image": image } }));
    let requests = |value| {
        annotated(
            "resource-request-override.hypershift.openshift.io/etcd.etcd",
            value,
        )
    };
    let flags = |value| annotated("hostplane.dev/kube-apiserver-flags", value);
    let storage = |fields: Value| {
        spec(json!({ "etcd": { "managementType": "Managed", "managed": { "storage": fields } } }))
    };
    let volume =
        |size| storage(json!({ "type": "PersistentVolume", "persistentVolume": { "size": size } }));
    let vm_patch = |path: &str| {
        annotated(
            PATCH,
            &json!([{ "op": "add", "path": path, "value": 1 }]).to_string(),
        )
    };
    let mut services = example_of(HOSTED_CLUSTER)["spec"]["services"]
        .items()
        .to_vec();
    services.retain(|entry| entry["service"] != "Konnectivity");
    let bucket = annotated("hostplane.dev/backup-to", "s3://bucket/a");
    let mut with_credentials = bucket.clone();
    merge(
        &mut with_credentials,
        &annotated("hostplane.dev/backup-credentials", "keys"),
    );
    let allowed = [
        json!({}),
        release("quay.io/openshift-release-dev/ocp-release:4.21.0-multi"),
        release(&format!(
            "quay.io/openshift-release-dev/ocp-release@sha256:{}",
            "0".repeat(64)
        )),
        requests("cpu=4, memory=16Gi\n"),
        annotated("hostplane.dev/memory-limits", "etcd=32Gi"),
        annotated(
            "hypershift.openshift.io/etcd-priority-class",
            "hypershift-api-critical",
        ),
        annotated(
            "hostplane.dev/image-overrides",
            "coredns=a.test/a,\nkube-proxy=a.test/b,flannel-cni=a.test/c",
        ),
        annotated("hostplane.dev/kube-apiserver-files", "configmap/oidc-ca"),
        flags("--oidc-issuer-url=https://a.test\n--authentication-config=/a\n--v=4"),
        spec(json!({ "nodeSelector": { "a": "b" } })),
        volume("64Gi"),
        annotated("hostplane.dev/trusted-secrets", "false"),
        vm_patch("/spec/template/spec/domain/cpu/sockets"),
        with_credentials,
    ];
    let refused = [
        (release("a.test/kube-apiserver:v1.34.1"), "images"),
        (
            release("registry.k8s.io/kube-apiserver/other:v1.34.1"),
            "images",
        ),
        (
            release("registry.k8s.io:5000/kube-apiserver:v1.34.1"),
            "images",
        ),
        (
            spec(json!({ "controlPlaneRelease": { "image": "a.test/release:4" } })),
            "images",
        ),
        (annotated("hostplane.dev/image", "a.test/a"), "images"),
        (
            annotated(
                "hostplane.dev/image-overrides",
                "coredns=a.test/a,etcd=a.test/b",
            ),
            "images",
        ),
        (
            annotated(
                "hypershift.openshift.io/control-plane-operator-image",
                "a.test/a",
            ),
            "images",
        ),
        (
            annotated("hostplane.dev/ignition-server-files", "secret/a"),
            "images",
        ),
        (annotated("hostplane.dev/trusted-secrets", "true"), "images"),
        (
            flags("--v=4\n--authorization_webhook_config_file=/a"),
            "images",
        ),
        (
            annotated(
                "hypershift.openshift.io/etcd-priority-class",
                "system-node-critical",
            ),
            "placement",
        ),
        (
            spec(json!({ "tolerations": [{ "operator": "Exists" }] })),
            "placement",
        ),
        (requests("cpu=1,memory=60Gi"), "resources"),
        (requests("example.test/gpu=1"), "resources"),
        (
            annotated("hostplane.dev/memory-limits", "etcd=none"),
            "resources",
        ),
        (volume("1Ti"), "resources"),
        (requests("memory=1e999999999"), "resources"),
        (annotated("hostplane.dev/kms-plugins", "[]"), "images"),
        (flags("\u{a0}--config\u{a0}"), "images"),
        (spec(json!({ "services": services })), "network"),
        (annotated("hostplane.dev/gateway", "edge/fleet"), "network"),
        (
            annotated("hostplane.dev/load-balancer-class", "a"),
            "network",
        ),
        (
            annotated("hostplane.dev/load-balancer-annotations", "a=b"),
            "network",
        ),
        (spec(json!({ "auditWebhook": { "name": "a" } })), "network"),
        (
            annotated("hostplane.dev/kubelet-base-url", "http://a.test"),
            "network",
        ),
        (
            storage(
                json!({ "type": "PersistentVolume", "restoreSnapshotURL": ["https://a.test/a"] }),
            ),
            "network",
        ),
        (bucket, "providers"),
        (vm_patch("/spec/template/spec/volumes/-"), "providers"),
        (
            annotated(
                PATCH,
                r#"[{"op":"add","p\u0061th":"/spec/template/spec/volumes/-","value":1}]"#,
            ),
            "providers",
        ),
    ];
    let on_platforms = ["AWS", "Azure", "PowerVS", "Agent"]
        .map(|name| (spec(json!({ "platform": platform(name) })), "providers"));
    owner.expect(
        HOSTED_CLUSTER,
        &allowed,
        &[&refused[..], &on_platforms].concat(),
    );

    let network = |name: &str| {
        spec(
            json!({ "platform": { "type": "KubeVirt", "kubevirt": { "additionalNetworks": [{ "name": name }] } } }),
        )
    };
    let allowed = [
        json!({}),
        release(&format!(
            "a.test/kube-apiserver:v1.34.1-rc.1@sha256:{}",
            "0".repeat(64)
        )),
        network(&format!("{}/own", owner.fleet.namespace)),
    ];
    let refused = [
        (release("a.test/kube-apiserver:latest"), "images"),
        (network("other/theirs"), "providers"),
        (vm_patch("/metadata/namespace"), "providers"),
    ];
    owner.expect(NODE_POOL, &allowed, &refused);
}

#[test]
fn an_administrator_lists_repositories_binds_identities_and_hands_out_privileges() {
    let owner = Owner::new();
    let own = |identity: &str| format!("{}/{identity}", owner.fleet.namespace);
    let aws = |identity| {
        let mut patch = annotated("hostplane.dev/aws-identity", identity);
        patch["spec"]["platform"] = platform("AWS");
        patch
    };
    let tolerant = spec(json!({ "tolerations": [{ "operator": "Exists" }] }));
    let offers = [
        (
            "repositories",
            "a.test:5000/kube-apiserver".to_owned(),
            spec(json!({ "release": { "image": "a.test:5000/kube-apiserver:v1.34.1" } })),
        ),
        ("identities", own("team"), aws("team")),
        (
            "identities",
            own("00000000-0000-0000-0000-000000000001"),
            spec(json!({ "platform": platform("Azure") })),
        ),
        ("privileges", "placement".to_owned(), tolerant.clone()),
    ];
    // Every right in one's own namespace makes nobody an administrator.
    owner.bind(&owner.fleet, kinds::ROLE_BINDING, "cluster-admin");
    owner.offer("identities", "another/theirs");
    wait_until("the binding", || {
        owner
            .api
            .send(Method::GET, &owner.fleet.path(kinds::POD, ""), &Value::Null)
            .is_ok()
    });
    for (resource, name, patch) in offers {
        assert!(
            owner.create(&owner.api, HOSTED_CLUSTER, &patch).is_err(),
            "{patch}"
        );
        owner.offer(resource, &name);
        wait_until(&name, || {
            owner.create(&owner.api, HOSTED_CLUSTER, &patch).is_ok()
        });
    }
    owner.expect(HOSTED_CLUSTER, &[], &[(aws("theirs"), "providers")]);
}

#[test]
fn an_owner_edits_what_an_administrator_has_set_up_and_gets_past_no_rule_by_its_control_plane() {
    let owner = Owner::new();
    let (fleet, _operator) = (&owner.fleet, owner.fleet.start_operator());
    let mut special = annotated(
        "hypershift.openshift.io/etcd-priority-class",
        "system-node-critical",
    );
    special["spec"] = json!({ "tolerations": [{ "operator": "Exists" }], "release": { "image": "a.test/kube-apiserver:v1.34.1" } });
    let mut nested = fleet.create_cluster("a", &special);
    fleet.roll_out("a");
    let inside = fleet.inside("a");
    let patch = |place: &Hosted, kind, patch: Value| {
        owner
            .api
            .send(Method::PATCH, &place.path(kind, "a"), &patch)
            .map(drop)
            .map_err(|refusal| refusal.message)
    };
    assert_eq!(
        patch(
            fleet,
            HOSTED_CLUSTER,
            annotated("hostplane.dev/rotate-admin", "1")
        ),
        Ok(())
    );

    let rule = json!({ "apiGroups": [CONTROL_PLANE.group], "resources": [CONTROL_PLANE.plural], "verbs": ["patch"] });
    owner.bind(&inside, kinds::ROLE_BINDING, &owner.role(rule));
    let repin = json!({ "metadata": { "annotations": { "hostplane.dev/image": null } } });
    wait_until("the right to repin", || {
        patch(&inside, CONTROL_PLANE, repin.clone()).is_ok()
    });
    for past in [
        annotated("hostplane.dev/image", "a.test/a"),
        spec(json!({ "releaseImage": "a.test/a" })),
    ] {
        assert_contains(
            patch(&inside, CONTROL_PLANE, past).unwrap_err(),
            "change the HostedCluster",
        );
    }
    nested["metadata"] = json!({ "name": "nested" });
    let refusal = fleet
        .api
        .send(Method::POST, &inside.path(HOSTED_CLUSTER, ""), &nested)
        .unwrap_err();
    assert_contains(refusal.message, "it belongs to a cluster's control plane");
}

#[test]
fn an_owner_gets_user_data_a_status_and_a_rotation_without_a_right_in_the_control_planes_namespace()
{
    let owner = Owner::new();
    let (fleet, _operator) = (&owner.fleet, owner.fleet.start_operator());
    let kubeconfig = fleet.server.kubeconfig(&owner.name, "owners");
    let command = |words: &str| {
        let mut command = hostplane();
        command
            .args(words.split(' '))
            .args(["--namespace", &fleet.namespace])
            .env("KUBECONFIG", &kubeconfig);
        command
    };
    let flags = |more: &str| {
        annotated(
            "hostplane.dev/kube-apiserver-flags",
            &format!("--tracing-config-file=/a\n{more}"),
        )
    };
    fleet.create_cluster("example", &flags(""));
    owner
        .api
        .patch(&fleet.path(HOSTED_CLUSTER, "example"), &flags("--v=2"));
    let mut pool = example_of(NODE_POOL);
    pool["metadata"] = json!({ "name": "a" });
    owner.api.create(&fleet.path(NODE_POOL, ""), &pool);
    fleet.roll_out("example");
    let user_data =
        || Some(command("user-data a").output().unwrap().stdout).filter(|text| !text.is_empty());
    let before = wait_for("user data", user_data);
    assert!(!stdout_of(&mut command("status example")).contains("forbidden"));

    let mut rotation = Process::start(&mut command("rotate example join"));
    wait_until("the rotation", || {
        fleet.roll_out("example");
        !rotation.is_running()
    });
    assert!(rotation.wait().success() && user_data().is_some_and(|after| after != before));
    let inside = fleet.inside("example");
    let request =
        fleet.expect(HOSTED_CLUSTER, "example")["metadata"]["annotations"]["hostplane.dev/rotate-join"]
            .take();
    assert_eq!(
        inside
            .expect(kinds::SECRET, "bootstrap-kubeconfig-a")
            .annotation("hostplane.dev/rotate-join"),
        request.as_str()
    );
}

#[test]
fn an_owner_uses_the_gateway_that_is_offered_and_no_other() {
    let owner = Owner::new();
    let on = |gateway| annotated("hostplane.dev/gateway", gateway);
    owner.offer("gateways", "edge/fleet");
    wait_until("the offer", || {
        owner
            .create(&owner.api, HOSTED_CLUSTER, &on("edge/fleet"))
            .is_ok()
    });
    owner.expect(HOSTED_CLUSTER, &[], &[(on("edge/other"), "network")]);
}
