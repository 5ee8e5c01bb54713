//! `hostplane cluster-api-provider` beside the operator. The tests write what Cluster API would.

use std::sync::Once;

use hostplane_api::hosted_cluster::SCOPE;
use hostplane_engine::kinds::{
    self, CAPI_CLUSTER, HOSTED_CLUSTER, PROVIDED_CONTROL_PLANE as CONTROL_PLANE, SECRET,
};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::support::fleet::Fleet;
use crate::support::hosted::{merge, unique};
use crate::support::operator::Operator;
use crate::support::server::with_our_crds;
use crate::support::{documents, project_file, stdout_of, wait_until};

const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
/// A topology gives the control plane another name than its Cluster.
const NAME: &str = "a-x7k2p";

/// The Cluster `a` and its control plane, under a provider with the rights of `deploy/`.
struct Scene {
    fleet: Fleet,
    provider: Operator,
    _operator: Operator,
}

impl Scene {
    fn new() -> Self {
        static INSTALLED: Once = Once::new();
        let fleet = Fleet::on(with_our_crds());
        INSTALLED.call_once(|| {
            let mut kubectl = fleet.server.kubectl();
            kubectl.args(["apply", "--validate=strict", "--warnings-as-errors", "-k"]);
            stdout_of(kubectl.arg(project_file("deploy/cluster-api")));
            fleet.server.define(&[]);
        });
        let objects = documents(&project_file("deploy/cluster-api/provider.yaml"));
        let rules = objects.iter().flat_map(|object| object["rules"].items());
        let mut command = fleet.command_with_role("provider", &rules.cloned().collect());
        command.arg("cluster-api-provider");
        for flag in ["--namespace", "--lease-namespace"] {
            command.args([flag, &fleet.namespace]);
        }
        Self {
            provider: Operator::start(&mut command).started(),
            _operator: fleet.start_operator(),
            fleet,
        }
    }

    fn create_control_plane(&self, patch: &Value) {
        let on_a_port = json!({ "type": "NodePort", "nodePort": { "address": "127.0.0.1" } });
        let services = ["APIServer", "Konnectivity", "Ignition"]
            .map(|service| json!({ "service": service, "servicePublishingStrategy": on_a_port }));
        let hosted = json!({
            "metadata": { "annotations": { SCOPE: self.fleet.namespace } },
            "spec": { "services": services, "controllerAvailabilityPolicy": "SingleReplica" },
        });
        let mut spec = json!({ "version": "v1.34.2", "hostedCluster": hosted });
        merge(&mut spec, patch);
        let metadata = json!({ "name": NAME, "labels": { CLUSTER_NAME: "a" } });
        self.create(CONTROL_PLANE, json!({ "metadata": metadata, "spec": spec }));
    }

    fn create_cluster(&self) {
        let reference =
            json!({ "apiGroup": CONTROL_PLANE.group, "kind": CONTROL_PLANE.name, "name": NAME });
        let network = json!({ "services": { "cidrBlocks": ["10.95.0.0/16"] } });
        let cluster = json!({
            "metadata": { "name": "a", "finalizers": ["cluster.cluster.x-k8s.io"] },
            "spec": { "controlPlaneRef": reference, "clusterNetwork": network },
        });
        self.create(CAPI_CLUSTER, cluster);
    }

    fn create(&self, kind: &hostplane_engine::Kind, mut object: Value) {
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.name.into();
        self.fleet.create(kind, &object);
    }

    fn change(&self, spec: &Value) {
        let patch = json!({ "spec": spec });
        self.fleet.patch(CONTROL_PLANE, NAME, &patch);
    }

    fn change_cluster(&self, spec: &Value) {
        self.fleet
            .patch(CAPI_CLUSTER, "a", &json!({ "spec": spec }));
    }

    fn control_plane(&self) -> Value {
        self.fleet.expect(CONTROL_PLANE, NAME)
    }

    fn hosted(&self) -> Value {
        self.fleet.expect(HOSTED_CLUSTER, "a")
    }

    #[track_caller]
    fn expect(&self, condition: &str, state: &str, text: &str) {
        self.fleet
            .expect_condition_of(CONTROL_PLANE, NAME, condition, state, text);
    }

    #[track_caller]
    fn expect_fault(&self, reason: &str, text: &str) {
        self.expect("ReconciliationSucceeded", &format!("False/{reason}"), text);
        self.expect("Available", "", text);
        self.expect("Ready", "False", text);
    }

    #[track_caller]
    fn roll_out(&self, version: &str) {
        wait_until(version, || {
            self.hosted();
            self.fleet.roll_out("a");
            self.control_plane()["status"]["version"] == version
        });
        self.expect("Available", "True", "");
        self.expect("RollingOut", "False", "");
        self.expect("Ready", "True", "");
        let control_plane = self.control_plane();
        assert_eq!(
            control_plane["status"]["observedGeneration"],
            control_plane["metadata"]["generation"]
        );
    }

    /// Waits for a whole pass that began after this call.
    fn pass(&self) {
        for _ in 0..2 {
            let poke = json!({ "metadata": { "labels": { "poke": unique().to_string() } } });
            self.provider
                .pass_after(|| drop(self.fleet.patch(CONTROL_PLANE, NAME, &poke)));
        }
    }

    fn writes(&self) -> Vec<String> {
        let user = format!("system:serviceaccount:{}:provider", self.fleet.namespace);
        let mut writes = self.fleet.server.writes_of(&user);
        writes.retain(|write| !write.contains("/leases"));
        writes
    }
}

fn with_fields(spec: Value) -> Value {
    json!({ "hostedCluster": { "spec": spec } })
}

#[test]
fn a_control_plane_follows_its_cluster_from_creation_to_deletion() {
    let scene = Scene::new();
    let fleet = &scene.fleet;
    scene.create_control_plane(&with_fields(json!({ "nodeSelector": { "tier": "a" } })));
    scene.expect_fault("WaitingForCluster", "spec.controlPlaneRef");
    scene.create_cluster();
    scene.expect("RollingOut", "True", "v1.34.2");
    assert!(scene.control_plane()["status"]["initialization"].is_null());
    scene.roll_out("v1.34.2");

    let (hosted, control_plane) = (scene.hosted(), scene.control_plane());
    let services = &hosted["spec"]["networking"]["serviceNetwork"];
    assert_eq!(services[0]["cidr"], "10.95.0.0/16");
    assert_eq!(
        control_plane["spec"]["controlPlaneEndpoint"],
        hosted["status"]["controlPlaneEndpoint"]
    );
    let status = &control_plane["status"];
    assert_eq!(status["initialization"]["controlPlaneInitialized"], true);
    assert_eq!(status["externalManagedControlPlane"], true);
    for name in ["a-kubeconfig", "a-ca"] {
        let secret = fleet.expect(SECRET, name);
        assert_eq!(secret["type"], "cluster.x-k8s.io/secret");
        assert_eq!(secret.label(CLUSTER_NAME), Some("a"));
    }
    let root = fleet.inside("a").secret_text("root-ca", "ca.crt");
    assert_eq!(fleet.secret_text("a-ca", "tls.crt"), root);
    assert!(!fleet.secret_text("a-ca", "tls.key").contains("BEGIN"));
    scene.pass();
    let before = scene.writes();
    scene.pass();
    assert_eq!(scene.writes(), before, "a settled pass wrote");

    // The commands go on working on the HostedCluster, and Cluster API gets the new kubeconfig.
    let kubeconfig = || fleet.secret_text("a-kubeconfig", "value");
    let (former, rotation) = (kubeconfig(), "hostplane.dev/rotate-certificates");
    let request = json!({ "metadata": { "annotations": { rotation: "1" } } });
    fleet.patch(HOSTED_CLUSTER, "a", &request);
    wait_until("the new kubeconfig", || {
        fleet.roll_out("a");
        scene.pass();
        kubeconfig() != former
            && kubeconfig() == fleet.secret_text("a-admin-kubeconfig", "kubeconfig")
    });

    scene.change_cluster(&json!({ "paused": true }));
    scene.expect("Paused", "True", "");
    scene.change(&with_fields(json!({ "nodeSelector": null })));
    scene.change(&json!({ "version": "v1.34.3" }));
    scene.pass();
    assert_eq!(scene.hosted()["spec"], hosted["spec"]);
    scene.change_cluster(&json!({ "paused": false }));
    scene.roll_out("v1.34.3");
    assert!(scene.hosted()["spec"]["nodeSelector"].is_null());
    assert_eq!(scene.hosted().annotation(rotation), Some("1"));

    scene.change(&json!({ "version": "v1.32.0" }));
    scene.expect_fault("", "1.32");
    scene.expect("Stalled", "True", "1.32");
    scene.change(&json!({ "version": "v1.34.3" }));
    let elsewhere = json!({ "host": "balancer.example", "port": 6443 });
    scene.change_cluster(&json!({ "controlPlaneEndpoint": elsewhere }));
    scene.expect_fault("EndpointMismatch", "balancer.example:6443");

    fleet.delete(CONTROL_PLANE, NAME);
    scene.expect_fault("DeletionNotConfirmed", "deleting Cluster a");
    assert!(!scene.hosted().is_being_deleted());
    fleet.delete(CAPI_CLUSTER, "a");
    wait_until("the control plane to go", || {
        fleet.get(CONTROL_PLANE, NAME).is_none()
    });
    assert_eq!(fleet.get(HOSTED_CLUSTER, "a"), None);
    assert_eq!(
        fleet.get(kinds::NAMESPACE, &fleet.inside("a").namespace),
        None
    );
}

#[test]
fn a_control_plane_gets_no_more_than_an_owner_would() {
    let scene = Scene::new();
    let fleet = &scene.fleet;
    scene.create_cluster();
    scene.create_control_plane(&json!({ "imageRepository": "mirror.test" }));
    scene.expect_fault("ReconciliationError", "neither an official repository");
    fleet.expect_warning("neither an official repository");
    assert_eq!(fleet.get(HOSTED_CLUSTER, "a"), None);
    scene.change(&json!({ "imageRepository": null }));
    let admitted = scene.hosted();

    let image = |value: Option<&str>| json!({ "hostedCluster": { "metadata": { "annotations": { "hostplane.dev/image-overrides": value } } } });
    scene.change(&image(Some("etcd=a.test/a")));
    scene.expect_fault("ReconciliationError", "or the privilege images");
    scene.change(&image(None));
    let tolerations = json!({ "tolerations": [{ "operator": "Exists" }] });
    scene.change(&with_fields(tolerations.clone()));
    scene.expect_fault("ReconciliationError", "or the privilege placement");
    let hosted = scene.hosted();
    assert_eq!(hosted["spec"]["release"], admitted["spec"]["release"]);
    assert!(hosted["spec"]["tolerations"].is_null());
    assert_eq!(hosted.annotation("hostplane.dev/image-overrides"), None);

    // An administrator can give it to this one cluster.
    fleet.patch(HOSTED_CLUSTER, "a", &json!({ "spec": tolerations }));
    scene.expect("ReconciliationSucceeded", "True", "");

    scene.change(&with_fields(json!({ "nodeSelecter": { "a": "b" } })));
    scene.expect_fault("ReconciliationError", ".spec.nodeSelecter");
}

#[test]
fn nothing_is_taken_over_unasked_and_a_lost_cluster_is_not_made_again() {
    let scene = Scene::new();
    let fleet = &scene.fleet;
    fleet.create_cluster("a", &json!({}));
    let running = fleet.roll_out("a");
    fleet.put_secret("a-ca", &[("tls.crt", b"theirs")]);
    scene.create_cluster();
    let bare = json!({ "version": "v1.34.3", "hostedCluster": null });
    scene.create_control_plane(&bare);
    scene.expect_fault("InvalidConfiguration", "HostedCluster a exists already");
    assert_eq!(fleet.get(SECRET, "a-kubeconfig"), None);

    let handover = json!({ "metadata": { "labels": { CLUSTER_NAME: "a" } } });
    fleet.patch(HOSTED_CLUSTER, "a", &handover);
    scene.expect_fault("ReconciliationError", "immutable");
    scene.change_cluster(&json!({ "clusterNetwork": null }));
    scene.expect_fault("ReconciliationError", "Secret a-ca exists and is not");
    assert_eq!(fleet.secret_text("a-ca", "tls.crt"), "theirs");
    fleet.delete(SECRET, "a-ca");
    scene.pass();
    scene.expect("Available", "True", "");
    assert_eq!(scene.hosted()["spec"], running["spec"]);

    fleet.delete_cluster("a");
    scene.expect_fault("HostedClusterMissing", "restore that from a backup");
    assert_eq!(fleet.get(HOSTED_CLUSTER, "a"), None);
    scene.change(&json!({ "controlPlaneEndpoint": null }));
    assert_ne!(scene.hosted().uid(), running.uid());
}

#[test]
fn clusterctl_knows_the_contract_of_this_version() {
    let metadata = documents(&project_file("deploy/cluster-api/clusterctl/metadata.yaml"));
    let series = |one: &Value| format!("{}.{}.", one["major"], one["minor"]);
    let mut all = metadata[0]["releaseSeries"].items().iter();
    assert!(all.any(|one| env!("CARGO_PKG_VERSION").starts_with(&series(one))));
}
