//! The controllers of an OpenShift guest. Its kinds have no schema here, and the tests play its operators.

mod kubevirt;
mod objects;
mod pull_secret;
mod status;
mod teardown;
mod upgrade;

use std::process::Command;
use std::sync::{LazyLock, Mutex, Once, PoisonError};

use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use http::Method;
use serde_json::{Value, json};

use super::{PROGRAM, Pair, grant};
use crate::support::api::Api;
use crate::support::hosted::{Hosted, merge};
use crate::support::operator::Operator;
use crate::support::server::{Server, WITH_ADD_ONS};
use crate::support::{wait_for, wait_until};

/// The admission policies let only this one change the configuration.
const GUEST_USER: &str = "system:hosted-cluster-config";
/// Nothing listens there.
const RELEASE: &str = "127.0.0.1:1/ocp-release:4.21.0";

const fn kind(
    name: &'static str,
    group: &'static str,
    plural: &'static str,
    is_namespaced: bool,
) -> Kind {
    Kind {
        name,
        group,
        version: "v1",
        plural,
        is_namespaced,
    }
}

const CONFIG: &str = "config.openshift.io";
const AUTHENTICATION: &Kind = &kind("Authentication", CONFIG, "authentications", false);
const CLUSTER_VERSION: &Kind = &kind("ClusterVersion", CONFIG, "clusterversions", false);
const FEATURE_GATE: &Kind = &kind("FeatureGate", CONFIG, "featuregates", false);
const INFRASTRUCTURE: &Kind = &kind("Infrastructure", CONFIG, "infrastructures", false);
const PROXY: &Kind = &kind("Proxy", CONFIG, "proxies", false);
const INGRESS_CONTROLLER: &Kind = &kind(
    "IngressController",
    "operator.openshift.io",
    "ingresscontrollers",
    true,
);
const REGISTRY_CONFIG: &Kind = &kind(
    "Config",
    "imageregistry.operator.openshift.io",
    "configs",
    false,
);
const VIRTUAL_MACHINE: &Kind = &kind("VirtualMachine", "kubevirt.io", "virtualmachines", true);

/// The Kubernetes profile's tests keep their guest without these kinds.
static GUEST: LazyLock<Server> = LazyLock::new(guest);
/// For `resources`, whose admission policies would hinder the other tests.
static FURNISHED_GUEST: LazyLock<Server> = LazyLock::new(guest);

fn guest() -> Server {
    let server = Server::bare();
    grant(&server.api(), GUEST_USER, "cluster-admin");
    let all = [
        AUTHENTICATION,
        CLUSTER_VERSION,
        FEATURE_GATE,
        INFRASTRUCTURE,
        PROXY,
        INGRESS_CONTROLLER,
        REGISTRY_CONFIG,
    ];
    define(&server.api(), &all);
    static AT_HOME: Once = Once::new();
    AT_HOME.call_once(|| define(&WITH_ADD_ONS.api(), &[VIRTUAL_MACHINE]));
    server
}

fn define(api: &Api, kinds: &[&Kind]) {
    kinds
        .iter()
        .for_each(|kind| api.define_without_schema(kind));
    for kind in kinds {
        wait_until(kind.plural, || {
            api.send(Method::GET, &path(kind, ""), &Value::Null).is_ok()
        });
    }
}

/// `address` is `NAMESPACE/NAME`, or the name alone.
fn path(kind: &Kind, address: &str) -> String {
    let root = if kind.group.is_empty() { "api" } else { "apis" };
    match address.split_once('/') {
        Some((namespace, name)) => {
            format!(
                "/{root}/{}/namespaces/{namespace}/{}/{name}",
                kind.api_version(),
                kind.plural
            )
        }
        None => format!("/{root}/{}/{}/{address}", kind.api_version(), kind.plural),
    }
}

/// Creates the object, with its status and its namespace.
fn add(api: &Api, kind: &Kind, address: &str, mut object: Value) -> Value {
    let (namespace, name) = address.split_once('/').unwrap_or(("", address));
    if !namespace.is_empty() && api.get(&path(kinds::NAMESPACE, namespace)).is_none() {
        add(api, kinds::NAMESPACE, namespace, json!({}));
    }
    merge(
        &mut object,
        &json!({ "apiVersion": kind.api_version(), "kind": kind.name, "metadata": { "name": name } }),
    );
    let created = api.create(&path(kind, &address[..address.len() - name.len()]), &object);
    match object.get("status") {
        Some(status) => api.patch(
            &format!("{}/status", path(kind, address)),
            &json!({ "status": status }),
        ),
        None => created,
    }
}

fn pod(patch: Value) -> Value {
    let mut pod = json!({ "spec": { "containers": [{ "name": "a", "image": "a.test/a" }] } });
    merge(&mut pod, &patch);
    pod
}

fn owner(object: &Value) -> Value {
    let (version, kind) = (&object["apiVersion"], &object["kind"]);
    json!([{ "apiVersion": version, "kind": kind, "name": object.name(), "uid": object.uid(), "controller": true }])
}

/// The program's Role on KubeVirt, which has the most rights.
fn rules() -> Value {
    use hostplane_profile_openshift::{GUEST_KUBEVIRT_RIGHTS, GUEST_RIGHTS};
    GUEST_RIGHTS
        .iter()
        .chain(GUEST_KUBEVIRT_RIGHTS)
        .map(|right| json!(hostplane_objects::rbac::rule(right)))
        .collect()
}

struct OpenShift(Pair);

impl OpenShift {
    /// `patch` changes the HostedControlPlane.
    fn new(patch: Value) -> Self {
        let cluster = Self::without_control_plane();
        cluster.create_control_plane(patch);
        cluster
    }

    fn furnished(patch: Value) -> Self {
        let cluster = Self::inside(&FURNISHED_GUEST);
        cluster.create_control_plane(patch);
        cluster
    }

    fn without_control_plane() -> Self {
        let cluster = Self::inside(&GUEST);
        for kind in [kinds::NODE, PROXY] {
            cluster
                .0
                .guest
                .send(Method::DELETE, &path(kind, ""), &Value::Null)
                .unwrap();
        }
        cluster
    }

    fn inside(server: &Server) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let hosted = Hosted::on(&WITH_ADD_ONS);
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let (guest, guest_kubeconfig) = (
            server.api(),
            server.kubeconfig(GUEST_USER, "system:serviceaccounts"),
        );
        hosted.put_secret(
            "pull-secret",
            &[(
                ".dockerconfigjson",
                br#"{"auths":{"a.test":{"auth":"b3duOjE="}}}"#,
            )],
        );
        Self(Pair {
            hosted,
            guest,
            guest_kubeconfig,
            _turn,
        })
    }

    fn create_control_plane(&self, patch: Value) {
        let mut all = json!({ "spec": { "releaseImage": RELEASE } });
        merge(&mut all, &patch);
        self.0.hosted.create_control_plane(&all);
    }

    fn command(&self, platform: &str) -> Command {
        let Pair {
            hosted,
            guest_kubeconfig,
            ..
        } = &self.0;
        let mut command = hosted.command_with_role(PROGRAM, &rules());
        command.args([
            PROGRAM,
            "--platform-type",
            platform,
            "--namespace",
            &hosted.namespace,
        ]);
        command
            .arg("--target-kubeconfig")
            .arg(guest_kubeconfig)
            .env("POD_NAME", "guest-config");
        command.env("HOSTED_CLUSTER_CONFIG_OPERATOR_IMAGE", "a.test/own");
        command
    }

    fn start(&self, platform: &str, controllers: &str) -> Operator {
        Operator::start(self.command(platform).args(["--controllers", controllers])).started()
    }

    fn add(&self, kind: &Kind, address: &str, object: Value) -> Value {
        add(&self.0.guest, kind, address, object)
    }

    fn add_at_home(&self, kind: &Kind, name: &str, object: Value) -> Value {
        add(
            &self.0.hosted.api,
            kind,
            &format!("{}/{name}", self.0.hosted.namespace),
            object,
        )
    }

    fn add_machine(&self, name: &str, patch: Value) {
        let machine = json!({ "apiGroup": "example.test", "kind": "Metal", "name": name });
        let mut object = json!({ "spec": { "clusterName": "c", "bootstrap": {}, "infrastructureRef": machine } });
        merge(&mut object, &patch);
        self.add_at_home(kinds::MACHINE, name, object);
    }

    fn get(&self, kind: &Kind, address: &str) -> Option<Value> {
        self.0.guest.get(&path(kind, address))
    }

    fn patch(&self, kind: &Kind, address: &str, patch: Value) {
        self.0.guest.patch(&path(kind, address), &patch);
    }

    fn patch_status(&self, kind: &Kind, address: &str, status: Value) {
        self.0.guest.patch(
            &format!("{}/status", path(kind, address)),
            &json!({ "status": status }),
        );
    }

    /// At once, as no kubelet confirms the end of a pod.
    fn delete(&self, kind: &Kind, address: &str) {
        self.0
            .guest
            .send(
                Method::DELETE,
                &path(kind, address),
                &json!({ "gracePeriodSeconds": 0 }),
            )
            .unwrap();
    }

    #[track_caller]
    fn expect(&self, kind: &Kind, address: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("{} {address}", kind.name), || {
            self.get(kind, address).filter(&holds)
        })
    }

    #[track_caller]
    fn expect_gone(&self, kind: &Kind, address: &str) {
        wait_until(&format!("{} {address} to go", kind.name), || {
            self.get(kind, address).is_none()
        });
    }

    #[track_caller]
    fn expect_at_home(&self, kind: &Kind, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("{} {name}", kind.name), || {
            self.0.hosted.get(kind, name).filter(&holds)
        })
    }

    /// Further passes of `controller` write no object of `kind`.
    #[track_caller]
    fn assert_settled(&self, operator: &Operator, controller: &str, kind: &Kind) {
        let writes = || operator.metric(&format!("hostplane_writes_total{{kind=\"{}\"", kind.name));
        self.0.pass(operator, controller);
        let before = writes();
        self.0.pass(operator, controller);
        assert!(
            before > 0 && writes() == before,
            "{before}, and then {}",
            writes()
        );
    }
}
