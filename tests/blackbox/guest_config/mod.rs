//! `hosted-cluster-config-operator`, between two real API servers.

mod add_ons;
mod joining;
mod manifests;
mod nodes;
mod openshift;
mod resources;
mod serving;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use hostplane_engine::{Kind, kinds};
use http::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::api::Api;
use crate::support::hosted::{Hosted, merge};
use crate::support::operator::{Operator, get};
use crate::support::server::{BARE, PLAIN, Server};
use crate::support::{
    assert_contains, error_of, hostplane, project_file, stdout_of, wait_for, wait_until,
};

const PROGRAM: &str = "hosted-cluster-config-operator";
const CONFIGURED: &str = "GuestConfigured";
const API_ADDRESS: &str = "192.0.2.10";
/// The audit log has the writes of service accounts.
const GUEST_USER: &str = "system:serviceaccount:test:guest-config";

static GUEST: LazyLock<&Server> = LazyLock::new(|| {
    grant(&BARE.api(), GUEST_USER, "cluster-admin");
    &BARE
});

fn grant(api: &Api, user: &str, role: &str) {
    let binding = json!({
        "metadata": { "generateName": "test-" },
        "roleRef": { "kind": "ClusterRole", "name": role },
        "subjects": [{ "kind": "User", "name": user }],
    });
    api.create(&path(kinds::CLUSTER_ROLE_BINDING, ""), &binding);
}

/// In the guest.
fn path(kind: &Kind, name: &str) -> String {
    let root = if kind.group.is_empty() { "api" } else { "apis" };
    let namespace = match name {
        _ if !kind.is_namespaced => "",
        "kubernetes" => "/namespaces/default",
        _ => "/namespaces/kube-system",
    };
    format!(
        "/{root}/{}{namespace}/{}/{name}",
        kind.api_version(),
        kind.plural
    )
}

/// A control plane's namespace and its guest. Tests take turns at the guest.
struct Pair {
    hosted: Hosted,
    guest: Api,
    guest_kubeconfig: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

impl Pair {
    fn new() -> Self {
        Self::on(&PLAIN)
    }

    fn on(management: &'static Server) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let hosted = Hosted::on(management);
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let guest = GUEST.api();
        guest
            .send(Method::DELETE, &path(kinds::NODE, ""), &Value::Null)
            .unwrap();
        let networking = json!({ "serviceNetwork": [{ "cidr": "127.80.0.0/16" }] });
        hosted.create_control_plane(&json!({ "spec": { "networking": networking } }));
        let guest_kubeconfig = GUEST.kubeconfig(GUEST_USER, "system:serviceaccounts");
        Self {
            hosted,
            guest,
            guest_kubeconfig,
            _turn,
        }
    }

    fn command(&self) -> Command {
        let mut command = self.hosted.command_with_role(PROGRAM, &rules());
        command.args([
            PROGRAM,
            "--platform-type=None",
            "--hosted-control-plane=example",
        ]);
        command.arg(format!("--namespace={}", self.hosted.namespace));
        command
            .arg("--target-kubeconfig")
            .arg(&self.guest_kubeconfig)
            .env("POD_NAME", "guest-config");
        command
    }

    fn start(&self, controllers: &str) -> Operator {
        Operator::start(self.command().arg(format!("--controllers={controllers}"))).started()
    }

    fn put_config_map(&self, name: &str, entry: &str, text: &str) {
        let object = json!({ "metadata": { "name": name }, "data": { entry: text } });
        match self.hosted.get(kinds::CONFIG_MAP, name) {
            Some(_) => self.hosted.patch(kinds::CONFIG_MAP, name, &object),
            None => self.hosted.create(kinds::CONFIG_MAP, &object),
        };
    }

    /// The usual settings, changed by `patch`.
    fn put_settings(&self, patch: &Value) {
        let mut settings = json!({
            "apiServer": { "host": API_ADDRESS, "port": 30443 },
            "tunnel": { "host": API_ADDRESS, "port": 30091 },
            "dnsAddresses": ["127.80.0.10"],
            "podNetworks": ["10.132.0.0/14"],
            "addOns": { "coredns": "a.test/coredns", "kube-proxy": "a.test/proxy", "konnectivity-agent": "a.test/own" },
        });
        merge(&mut settings, patch);
        self.put_config_map("worker-settings", "settings.json", &settings.to_string());
    }

    fn put_agent_files(&self, key: &str) {
        self.hosted.put_secret(
            "konnectivity-agent",
            &[("tls.crt", b"crt"), ("tls.key", key.as_bytes())],
        );
        self.put_config_map("konnectivity-ca-bundle", "ca.crt", "ca");
    }

    fn add_node(&self, name: &str, patch: &Value) {
        let mut node = json!({ "metadata": { "name": name } });
        merge(&mut node, patch);
        self.guest.create(&path(kinds::NODE, ""), &node);
    }

    fn get(&self, kind: &Kind, name: &str) -> Option<Value> {
        self.guest.get(&path(kind, name))
    }

    /// Waits for an object in the guest of which `holds` is true.
    #[track_caller]
    fn expect(&self, kind: &Kind, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("{} {name}", kind.name), || {
            self.get(kind, name).filter(&holds)
        })
    }

    fn guest_writes(&self) -> Vec<String> {
        GUEST.writes_of(GUEST_USER)
    }

    /// Waits for whole passes of `controller` that began after this call.
    fn pass(&self, operator: &Operator, controller: &str) {
        let passes = || {
            operator.metric(&format!(
                "controller_runtime_reconcile_total{{controller=\"{controller}\""
            ))
        };
        for _ in 0..2 {
            let before = passes();
            let poke = self.hosted.control_plane()["metadata"]["generation"].to_string();
            self.hosted
                .change(&json!({ "spec": { "labels": { "poke": poke } } }));
            wait_until("another pass", || passes() > before);
        }
    }
}

/// What the control plane's Role gives the program.
fn rules() -> Value {
    let plan = stdout_of(
        hostplane()
            .arg("render")
            .arg(project_file("deploy/examples/local.yaml")),
    );
    let mut objects = hostplane_runtime::yaml::documents(&plan)
        .unwrap()
        .into_iter();
    objects
        .find(|object| object["kind"] == "Role" && object["metadata"]["name"] == PROGRAM)
        .unwrap()["rules"]
        .take()
}

#[test]
fn it_takes_upstreams_flags_holds_the_lease_and_is_ready_with_nothing_to_do() {
    let pair = Pair::new();
    let mut command = pair.command();
    command.args([
        "--controllers",
        "hcpstatus,drainer",
        "--controllers=machine,inplaceupgrader",
    ]);
    command.args([
        "--controllers=controller-manager-ca",
        "--enable-ci-debug-output=false",
    ]);
    command.args([
        "--initial-ca-file=/none",
        "--cluster-signer-ca-file=/none",
        "--kubevirt-infra-kubeconfig=",
    ]);
    command.args([
        "--konnectivity-address=a",
        "--konnectivity-port=1",
        "--oauth-address=b",
        "--oauth-port=2",
    ]);
    command
        .args(["--registry-overrides", "="])
        .env("OPENSHIFT_RELEASE_VERSION", "4.21.0");
    let mut operator = Operator::start(&mut command).started();
    assert_eq!(get(operator.health_port, "/readyz"), "ok");
    let holder = || {
        pair.hosted.expect(kinds::LEASE, "hosted-cluster-config-operator-leader-elect")["spec"]["holderIdentity"].take()
    };
    assert_eq!(holder(), "guest-config");
    assert!(operator.process.end(Signal::TERM).success());
    assert_eq!(holder(), "");
}

#[test]
fn it_tells_of_a_full_etcd_and_answers_once_every_secret_is_written_anew() {
    let pair = Pair::new();
    let member = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "--etcd-health-url=http://{}/{{}}",
        member.local_addr().unwrap()
    );
    std::thread::spawn(move || {
        for mut client in member.incoming().flatten() {
            let _ = std::io::Read::read(&mut client, &mut [0; 1024]);
            let health = json!({ "freeBytes": 1_u64 << 40, "hasSpaceAlarm": true });
            let _ = std::io::Write::write_all(
                &mut client,
                format!("HTTP/1.1 200 OK\r\n\r\n{health}").as_bytes(),
            );
        }
    });
    let secret = pair.guest.create(
        &path(kinds::SECRET, ""),
        &json!({ "metadata": { "generateName": "old-" } }),
    );
    pair.put_settings(&json!({}));
    pair.put_config_map("rotated-keys", "retiring", "17");
    let _operator =
        Operator::start(pair.command().args(["--controllers=resources", &url])).started();
    pair.hosted.expect_condition(
        "EtcdWritable",
        "False/EtcdNoSpace",
        "etcd-0 has reached its quota",
    );

    let answer =
        || pair.hosted.expect(kinds::CONFIG_MAP, "rotated-keys")["metadata"]["annotations"].take();
    wait_until("the answer", || answer()["hostplane.dev/rewritten"] == "17");
    assert_contains(
        pair.guest_writes().concat(),
        secret["metadata"]["name"].as_str().unwrap(),
    );
}

#[test]
fn bad_flags_are_named() {
    let refusal = |flags: &[&str]| {
        error_of(
            hostplane()
                .args([PROGRAM, "--namespace=a", "--target-kubeconfig=/none"])
                .args(flags),
        )
    };
    assert_contains(refusal(&[]), "--platform-type");
    assert_contains(
        refusal(&["--platform-type=None", "--controllers=node,nope"]),
        "nope",
    );
    assert_contains(
        refusal(&["--platform-type=None", "--controllers="]),
        "at least one",
    );
    assert_contains(
        refusal(&["--platform-type=None", "--kubeconfig=/missing"]),
        "/missing",
    );
}
