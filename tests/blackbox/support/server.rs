//! A real kube-apiserver on a real etcd, shared by the tests of one run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use hostplane_pki::{Authority, Leaf, SigningKey, Usage};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::api::Api;
use super::process::{Process, free_port, tool};
use super::{project_file, stdout_of, wait_until};

/// Has Kubernetes' own kinds alone, and no controller.
pub static BARE: LazyLock<Server> = LazyLock::new(Server::bare);
/// Has no Routes, no monitoring kinds, no Cluster API and no admission policies.
pub static PLAIN: LazyLock<Server> = LazyLock::new(|| Server::start(&[]));
pub static WITH_ADD_ONS: LazyLock<Server> = LazyLock::new(|| Server::start(ADD_ONS));

const OURS: [&Kind; 4] = [
    kinds::HOSTED_CLUSTER,
    kinds::CONTROL_PLANE,
    kinds::COMPONENT,
    kinds::NODE_POOL,
];
const ADD_ONS: &[&Kind] = &[
    kinds::ROUTE,
    kinds::GATEWAY,
    kinds::TLS_ROUTE,
    kinds::SERVICE_MONITOR,
    kinds::AUTOSCALER,
    kinds::AGENT,
    kinds::AGENT_CLUSTER,
    kinds::AGENT_MACHINE_TEMPLATE,
    kinds::AWS_CLUSTER,
    kinds::AWS_ENDPOINT_SERVICE,
    kinds::AWS_MACHINE,
    kinds::AWS_MACHINE_TEMPLATE,
    kinds::AZURE_CLUSTER,
    kinds::AZURE_IDENTITY,
    kinds::AZURE_MACHINE_TEMPLATE,
    kinds::CAPI_CLUSTER,
    kinds::DATA_VOLUME,
    kinds::KUBEVIRT_CLUSTER,
    kinds::KUBEVIRT_MACHINE,
    kinds::KUBEVIRT_MACHINE_TEMPLATE,
    kinds::MACHINE,
    kinds::MACHINE_DEPLOYMENT,
    kinds::MACHINE_HEALTH_CHECK,
    kinds::MACHINE_SET,
    kinds::OPENSTACK_CLUSTER,
    kinds::OPENSTACK_IMAGE,
    kinds::OPENSTACK_MACHINE_TEMPLATE,
    kinds::POWERVS_CLUSTER,
    kinds::POWERVS_IMAGE,
    kinds::POWERVS_MACHINE_TEMPLATE,
];

/// A folder with other projects' own CRDs, which then take the place of ours and of the stand-ins.
fn real_crds() -> Option<PathBuf> {
    std::env::var_os("HOSTPLANE_TEST_CRDS").map(PathBuf::from)
}

/// The file of a kind in that folder.
pub fn real_crd(kind: &Kind) -> Option<PathBuf> {
    let name = match kind.fallback() {
        // The folder itself has HyperShift's copies of Cluster API's, which lack v1beta2.
        Some(_) => format!("cluster-api/{}.yaml", kind.plural),
        None if kind.group == kinds::GATEWAY.group => format!("gateway-api/{}.yaml", kind.plural),
        None => format!("{}.{}.yaml", kind.plural, kind.group),
    };
    Some(real_crds()?.join(name)).filter(|file| file.exists())
}

/// As [`WITH_ADD_ONS`], but never with HyperShift's CRDs, which lack OpenStack.
pub fn with_our_crds() -> &'static Server {
    static APART: LazyLock<Server> = LazyLock::new(|| Server::start_with(ADD_ONS, true));
    if real_crds().is_some() {
        &APART
    } else {
        &WITH_ADD_ONS
    }
}

/// What has been read of the audit log, which all tests of a server share.
#[derive(Default)]
struct Audit {
    read: u64,
    /// By user.
    writes: BTreeMap<String, Vec<String>>,
}

pub struct Server {
    pub port: u16,
    pub admin_kubeconfig: PathBuf,
    folder: PathBuf,
    pub authority: Authority,
    processes: Vec<(Process, Child)>,
    audit: Mutex<Audit>,
}

impl Server {
    pub fn bare() -> Self {
        let folder = tempfile::tempdir().unwrap().keep();
        let authority = Authority::generate("test", "test", Timestamp::now()).unwrap();
        let mut server = Self {
            port: free_port(),
            admin_kubeconfig: PathBuf::new(),
            folder,
            authority,
            processes: Vec::new(),
            audit: Mutex::default(),
        };
        server.admin_kubeconfig = server.kubeconfig("admin", "system:masters");
        server.start_api_server();
        server
    }

    pub fn start(add_ons: &[&Kind]) -> Self {
        Self::start_with(add_ons, real_crds().is_none())
    }

    fn start_with(add_ons: &[&Kind], has_our_crds: bool) -> Self {
        let mut server = Self::bare();
        if has_our_crds {
            stdout_of(
                server
                    .kubectl()
                    .args(["apply", "-k"])
                    .arg(project_file("deploy/crds")),
            );
        } else {
            OURS.iter().for_each(|kind| _ = server.define_real(kind));
        }
        // With `PLAIN`, tests see what the operator does where admission is bypassed.
        let policies = ["admission.yaml", "annotations.yaml", "privileges.yaml"]
            .into_iter()
            .filter(|_| !add_ons.is_empty());
        for file in ["crds.yaml", "../priority-classes/priority-classes.yaml"]
            .into_iter()
            .chain(policies)
        {
            stdout_of(
                server
                    .kubectl()
                    .args(["apply", "-f"])
                    .arg(project_file("deploy/operator").join(file)),
            );
        }
        server.define(add_ons);
        server.collect_garbage();
        server
    }

    /// No other controller runs, so the tests decide what a workload's status says.
    pub fn collect_garbage(&mut self) {
        let mut collector = tool("kube-controller-manager");
        collector.args([
            "--controllers=garbagecollector,namespace",
            "--leader-elect=false",
            "--secure-port=0",
        ]);
        self.keep(collector.arg("--kubeconfig").arg(&self.admin_kubeconfig));
    }

    /// For a server that one test had to itself.
    pub fn stop(&self) {
        self.processes
            .iter()
            .for_each(|(process, _)| process.signal(rustix::process::Signal::KILL));
    }

    fn start_api_server(&mut self) {
        let (clients, peers) = (
            format!("http://127.0.0.1:{}", free_port()),
            format!("http://127.0.0.1:{}", free_port()),
        );
        let mut etcd = tool("etcd");
        etcd.current_dir(&self.folder)
            .args(["--data-dir=etcd", "--unsafe-no-fsync"]);
        etcd.args([
            "--listen-client-urls",
            &clients,
            "--advertise-client-urls",
            &clients,
        ]);
        self.keep(etcd.args(["--listen-peer-urls", &peers]));

        let serving =
            self.issue(&Leaf::new("server", "test", Usage::Server).for_hosts(["127.0.0.1"]));
        let verbs = ["create", "update", "patch", "delete", "deletecollection"];
        let rule = json!({ "level": "Metadata", "verbs": verbs, "userGroups": ["system:serviceaccounts"] });
        let audit = json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["ResponseComplete"], "rules": [rule] });
        let token_key = SigningKey::generate().unwrap();
        let files = [
            (
                "client-ca-file",
                self.authority.credential().certificate.clone(),
            ),
            ("tls-cert-file", serving.certificate),
            ("tls-private-key-file", serving.key),
            ("service-account-key-file", token_key.public),
            ("service-account-signing-key-file", token_key.private),
            ("audit-policy-file", audit.to_string()),
        ];
        let mut command = tool("kube-apiserver");
        for (flag, content) in files {
            fs::write(self.folder.join(flag), content).unwrap();
            command.arg(format!("--{flag}={flag}"));
        }
        command.current_dir(&self.folder).args([
            "--etcd-servers",
            &clients,
            "--secure-port",
            &self.port.to_string(),
        ]);
        self.keep(command.args([
            "--bind-address=127.0.0.1",
            "--advertise-address=192.0.2.1",
            "--endpoint-reconciler-type=none",
            // On loopback, so that a test can be the server behind a Service.
            "--service-cluster-ip-range=127.80.0.0/16",
            // The usual range is too small for a thousand clusters.
            "--service-node-port-range=30000-34999",
            "--service-account-issuer=https://test",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection",
            "--audit-log-path=audit.log",
            // In megabytes. The log is read by offset, so it must never be rotated.
            "--audit-log-maxsize=100000",
        ]));
        let api = self.api();
        wait_until("kube-apiserver to be ready", || api.is_ready());
    }

    /// Returns whether this run has the kind's own CRD.
    pub fn define_real(&self, kind: &Kind) -> bool {
        real_crd(kind)
            .map(|file| stdout_of(self.kubectl().args(["create", "-f"]).arg(file)))
            .is_some()
    }

    pub fn define(&self, add_ons: &[&Kind]) {
        add_ons
            .iter()
            .filter(|kind| !self.define_real(kind))
            .for_each(|kind| self.api().define_without_schema(kind));
        stdout_of(self.kubectl().args([
            "wait",
            "crd",
            "--all",
            "--for=condition=Established",
            "--timeout=180s",
        ]));
    }

    pub fn api(&self) -> Api {
        Api::new(&self.admin_kubeconfig)
    }

    pub fn kubectl(&self) -> Command {
        let mut command = tool("kubectl");
        command
            .env("KUBECONFIG", &self.admin_kubeconfig)
            .env("KUBECACHEDIR", self.folder.join("cache"));
        command
    }

    pub fn kubeconfig(&self, user: &str, group: &str) -> PathBuf {
        let client = self.issue(&Leaf::new(user, group, Usage::Client));
        let (url, trusted) = (
            format!("https://127.0.0.1:{}", self.port),
            &self.authority.credential().certificate,
        );
        let path = self.folder.join(format!(
            "{}-{}",
            user.replace(':', "-"),
            super::hosted::unique()
        ));
        fs::write(
            &path,
            hostplane_pki::kubeconfig(&url, trusted, &client).unwrap(),
        )
        .unwrap();
        path
    }

    /// Every write that a service account has sent, by the API server's own audit log.
    pub fn writes_of(&self, user: &str) -> Vec<String> {
        let Audit { read, writes } = &mut *self.audit.lock().unwrap();
        let (mut log, mut news) = (
            File::open(self.folder.join("audit.log")).unwrap(),
            Vec::new(),
        );
        log.seek(SeekFrom::Start(*read)).unwrap();
        log.read_to_end(&mut news).unwrap();
        // The last line may be half written.
        for line in news
            .split_inclusive(|byte| *byte == b'\n')
            .filter(|line| line.ends_with(b"\n"))
        {
            let event: Value = serde_json::from_slice(line).unwrap();
            let write = format!("{} {}", event["verb"].text(), event["requestURI"].text());
            writes
                .entry(event["user"]["username"].text().into())
                .or_default()
                .push(write);
            *read += line.len() as u64;
        }
        writes.get(user).cloned().unwrap_or_default()
    }

    /// It grows with each of those writes.
    #[allow(dead_code, reason = "for `make bench`")]
    pub fn audit_bytes(&self) -> u64 {
        self.folder.join("audit.log").metadata().unwrap().len()
    }

    fn issue(&self, leaf: &Leaf) -> hostplane_pki::Credential {
        self.authority
            .issue(leaf, Duration::from_hours(24), Timestamp::now())
            .unwrap()
    }

    fn keep(&mut self, command: &mut Command) {
        let process = Process::start(command);
        let guard = process.end_with_the_test_run(&self.folder);
        self.processes.push((process, guard));
    }
}
