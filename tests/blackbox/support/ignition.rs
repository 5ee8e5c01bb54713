//! ignition-server in a namespace of its own, and a machine's requests to it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::workers::token::{GENERATED_AT, IS_TOKEN, UPGRADE_TYPE};
use hostplane_api::workers::{ClusterSettings, NODE_POOL, SETTINGS_ENTRY};
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{Data, Kind, kinds};
use hostplane_pki::{Authority, Leaf, Usage};
use http::Method;
use jiff::Timestamp;
use rustls::{ClientConnection, StreamOwned};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::Api;
use super::operator::get;
use super::process::{Process, free_port};
use super::server::PLAIN;
use super::{DEADLINE, hostplane, stdout_of, wait_for};

pub const RELEASE: &str = "registry.example/kube-apiserver:v1.34.3";
pub const KUBELET_SUM: &str = "1111111111111111111111111111111111111111111111111111111111111111";
pub const CNI_SUM: &str = "2222222222222222222222222222222222222222222222222222222222222222";

/// A control plane's namespace, as ignition-server sees it.
pub struct Site {
    pub api: Api,
    pub namespace: String,
    pub folder: TempDir,
    /// Signs the serving certificate and the bootstrap credential.
    pub authority: Authority,
    user: String,
    kubeconfig: PathBuf,
}

impl Site {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let (api, namespace) = (
            PLAIN.api(),
            format!("ignition-{}", NEXT.fetch_add(1, Ordering::Relaxed)),
        );
        api.create(
            "/api/v1/namespaces",
            &json!({ "metadata": { "name": namespace } }),
        );
        let user = format!("system:serviceaccount:{namespace}:ignition-server");
        let site = Self {
            kubeconfig: PLAIN.kubeconfig(&user, "system:serviceaccounts"),
            authority: Authority::generate("first", "test", Timestamp::now()).unwrap(),
            folder: tempfile::tempdir().unwrap(),
            api,
            namespace,
            user,
        };
        site.grant("", "secrets", &["get", "list", "watch", "patch", "delete"]);
        site.grant("", "configmaps", &["get", "list", "watch"]);
        site.grant("", "events", &["create", "patch"]);
        site.issue_serving_certificate();
        site
    }

    /// The server has no right but those granted here. Each resource has a Role of its name.
    pub fn grant(&self, group: &str, resource: &str, verbs: &[&str]) {
        let name = resource.replace('/', "-");
        let rules = json!([{ "apiGroups": [group], "resources": [resource], "verbs": verbs }]);
        self.api.create(
            &self.path(kinds::ROLE, ""),
            &json!({ "metadata": { "name": name }, "rules": rules }),
        );
        let binding = json!({
            "metadata": { "name": name },
            "roleRef": { "kind": "Role", "name": name },
            "subjects": [{ "kind": "User", "name": self.user }],
        });
        self.api
            .create(&self.path(kinds::ROLE_BINDING, ""), &binding);
    }

    pub fn issue_serving_certificate(&self) {
        let leaf = Leaf::new("ignition-server", "test", Usage::Server).for_hosts(["127.0.0.1"]);
        let serving = self
            .authority
            .issue(&leaf, Duration::from_hours(1), Timestamp::now())
            .unwrap();
        let trusted = &self.authority.credential().certificate;
        for (name, content) in [
            ("tls.crt", &serving.certificate),
            ("tls.key", &serving.key),
            ("ca.crt", trusted),
        ] {
            fs::write(self.folder.path().join(name), content).unwrap();
        }
    }

    /// An empty name stands for the collection.
    pub fn path(&self, kind: &Kind, name: &str) -> String {
        let root = if kind.group.is_empty() { "api" } else { "apis" };
        let path = format!(
            "/{root}/{}/namespaces/{}/{}/{name}",
            kind.api_version(),
            self.namespace,
            kind.plural
        );
        path.trim_end_matches('/').into()
    }

    /// Creates a Secret or a ConfigMap, or sets these entries in it.
    pub fn put(&self, kind: &Kind, name: &str, entries: &[(&str, &str)]) {
        let object = json!({ "metadata": { "name": name }, "data": encoded(kind, entries) });
        if self
            .api
            .send(Method::PATCH, &self.path(kind, name), &object)
            .is_err()
        {
            self.api.create(&self.path(kind, ""), &object);
        }
    }

    pub fn delete(&self, kind: &Kind, name: &str) {
        self.api
            .send(Method::DELETE, &self.path(kind, name), &Value::Null)
            .unwrap();
    }

    /// Creates the pool's token Secret, and returns the token. `more` adds or replaces entries.
    pub fn add_token(
        &self,
        pool: &str,
        release: &str,
        config: &str,
        more: &[(&str, &str)],
    ) -> String {
        let token = format!(
            "{:032x}",
            u128::from_le_bytes(hostplane_pki::random_bytes().unwrap())
        );
        let config = hostplane_ignition::encode(config);
        let entries = [
            &[
                ("token", &*token),
                ("release", release),
                ("config", &config),
                ("arch", "amd64"),
            ],
            more,
        ];
        let annotations = json!({
            IS_TOKEN: "true",
            NODE_POOL: format!("clusters/{pool}"),
            UPGRADE_TYPE: "Replace",
            GENERATED_AT: Timestamp::now(),
        });
        let secret = json!({
            "metadata": { "name": token_secret(pool), "annotations": annotations },
            "data": encoded(kinds::SECRET, &entries.concat()),
        });
        self.api.create(&self.path(kinds::SECRET, ""), &secret);
        token
    }

    pub fn secret(&self, pool: &str) -> Option<Value> {
        self.api.get(&self.path(kinds::SECRET, &token_secret(pool)))
    }

    /// Of the pool's token Secret. A missing entry is empty.
    pub fn entry(&self, pool: &str, key: &str) -> String {
        let mut data = object::data(kinds::SECRET, &self.secret(pool).unwrap());
        String::from_utf8(data.remove(key).unwrap_or_default()).unwrap()
    }

    /// Waits for a failure that mentions `cause`, and returns its message.
    #[track_caller]
    pub fn failure(&self, pool: &str, cause: &str) -> String {
        let message = wait_for(cause, || {
            Some(self.entry(pool, "message")).filter(|text| text.contains(cause))
        });
        assert_eq!(self.entry(pool, "reason"), "InvalidConfig");
        message
    }

    pub fn annotate(&self, pool: &str, key: &str, value: impl Into<Value>) {
        let patch = json!({ "metadata": { "annotations": { key: value.into() } } });
        self.api
            .patch(&self.path(kinds::SECRET, &token_secret(pool)), &patch);
    }

    pub fn writes(&self) -> Vec<String> {
        PLAIN.writes_of(&self.user)
    }

    /// Another program of the binary, with the server's credentials.
    pub fn program(&self, name: &str) -> Command {
        let mut command = hostplane();
        command
            .arg(name)
            .env("KUBECONFIG", &self.kubeconfig)
            .current_dir(self.folder.path());
        command
    }

    pub fn command(&self) -> Command {
        let mut command = self.program("ignition-server");
        command
            .env("MY_NAMESPACE", &self.namespace)
            .arg("--work-dir")
            .arg(self.folder.path());
        command.args([
            "--cert-file=tls.crt",
            "--key-file=tls.key",
            "--registry-overrides",
            "=",
            "--platform",
            "",
        ]);
        command.args(["--addr=127.0.0.1:0", "--metrics-addr=0"]);
        command
    }

    pub fn start(&self) -> Replica {
        self.start_with(&mut self.command())
    }

    pub fn start_with(&self, command: &mut Command) -> Replica {
        let (port, metrics_port) = (free_port(), free_port());
        command
            .arg(format!("--addr=127.0.0.1:{port}"))
            .arg(format!("--metrics-addr=127.0.0.1:{metrics_port}"));
        let process = Process::start(command);
        process.wait_for_output("listening");
        Replica {
            process,
            port,
            metrics_port,
            trusted: self.folder.path().join("ca.crt"),
        }
    }

    /// Writes what the control plane's controller writes for Kubernetes workers.
    pub fn prepare_kubernetes(&self) -> Mirror {
        let mirror = Mirror::start();
        self.put_settings(&mirror.settings());
        self.put(
            kinds::CONFIG_MAP,
            "kubelet-client-ca",
            &[("ca.crt", &self.authority.credential().certificate)],
        );
        self.issue_bootstrap_credential(Duration::from_hours(24));
        mirror
    }

    pub fn put_settings(&self, settings: &ClusterSettings) {
        let text = serde_json::to_string(settings).unwrap();
        self.put(
            kinds::CONFIG_MAP,
            ClusterSettings::CONFIG_MAP,
            &[(SETTINGS_ENTRY, &text)],
        );
    }

    /// Returns the kubeconfig.
    pub fn issue_bootstrap_credential(&self, lifetime: Duration) -> String {
        let leaf = Leaf::new(
            "system:bootstrap:node",
            "system:bootstrappers",
            Usage::Client,
        );
        let client = self
            .authority
            .issue(&leaf, lifetime, Timestamp::now())
            .unwrap();
        let trusted = &self.authority.credential().certificate;
        let kubeconfig =
            hostplane_pki::kubeconfig("https://api.invalid:6443", trusted, &client).unwrap();
        self.put(
            kinds::SECRET,
            "bootstrap-kubeconfig",
            &[("kubeconfig", &kubeconfig)],
        );
        kubeconfig
    }

    /// Writes what the NodePool controller writes for a Kubernetes pool, and returns the token.
    pub fn add_pool(&self, pool: &str, config: &str) -> String {
        self.put_pool_settings(pool, &json!({}));
        self.add_token(pool, RELEASE, config, &[])
    }

    pub fn put_pool_settings(&self, pool: &str, settings: &Value) {
        self.put(
            kinds::CONFIG_MAP,
            &format!("nodepool-{pool}"),
            &[(SETTINGS_ENTRY, &settings.to_string())],
        );
    }
}

pub fn token_secret(pool: &str) -> String {
    format!("token-{pool}-0a1b2c3d")
}

pub fn authorization(token: &str) -> String {
    format!("Authorization: Bearer {}", BASE64_STANDARD.encode(token))
}

fn encoded(kind: &Kind, entries: &[(&str, &str)]) -> Value {
    let data: Data = entries
        .iter()
        .map(|(key, value)| ((*key).into(), value.as_bytes().into()))
        .collect();
    object::encode_data(kind, &data)
}

pub struct Replica {
    pub process: Process,
    pub port: u16,
    metrics_port: u16,
    pub trusted: PathBuf,
}

impl Replica {
    pub fn curl(&self, path: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "--cacert"])
            .arg(&self.trusted);
        curl.arg(format!("https://127.0.0.1:{}{path}", self.port));
        curl
    }

    /// Past the TLS handshake, with no request sent.
    pub fn connect(&self) -> StreamOwned<ClientConnection, TcpStream> {
        let config = hostplane_runtime::tls::client(self.trusted.clone(), None, &[])
            .unwrap()
            .current();
        let connection = ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap();
        let socket = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        socket
            .set_nodelay(true)
            .and_then(|()| socket.set_read_timeout(Some(DEADLINE)))
            .unwrap();
        let mut stream = StreamOwned::new(connection, socket);
        stream.conn.complete_io(&mut stream.sock).unwrap();
        stream
    }

    /// The status and the body.
    #[track_caller]
    pub fn request(&self, path: &str, headers: &[&str]) -> (u16, String) {
        let headers = headers.iter().flat_map(|header| ["-H", header]);
        let mut body = stdout_of(self.curl(path).args(headers).args(["-w", "%{http_code}"]));
        (body.split_off(body.len() - 3).parse().unwrap(), body)
    }

    #[track_caller]
    pub fn fetch(&self, token: &str) -> (u16, String) {
        self.request("/ignition", &[&authorization(token)])
    }

    /// Waits for the token to work.
    #[track_caller]
    pub fn payload(&self, token: &str) -> String {
        wait_for("a payload", || {
            Some(self.fetch(token)).filter(|(status, _)| *status == 200)
        })
        .1
    }

    /// The sum of the series that begin with `prefix`.
    pub fn metric(&self, prefix: &str) -> u64 {
        let text = get(self.metrics_port, "/metrics");
        let series = text.lines().filter(|line| line.starts_with(prefix));
        series
            .map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap())
            .sum()
    }
}

/// The content of a file that a payload holds inline.
#[track_caller]
pub fn file_in(payload: &Value, path: &str) -> String {
    let file = payload["storage"]["files"]
        .items()
        .iter()
        .find(|file| file["path"] == path)
        .expect(path);
    let (_, encoded) = file["contents"]["source"]
        .text()
        .split_once(";base64,")
        .unwrap();
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

/// A web server with checksum files. It is a bad one below `/huge` and `/html`, and for versions that end in `-silent`.
pub struct Mirror {
    pub url: String,
    /// The target of each request so far.
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl Mirror {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = mirror.requests.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                requests.lock().unwrap().push(target.into());
                let (status, body) = match target {
                    _ if target.contains("-silent") => {
                        unanswered.push(stream);
                        continue;
                    }
                    _ if target.contains("/huge") => (200, KUBELET_SUM.repeat(1000)),
                    _ if target.contains("/html") => (200, "<html>".into()),
                    _ if target.contains("/k8s/") => (200, KUBELET_SUM.into()),
                    _ if target.contains("/cni/") => (200, format!("{CNI_SUM}  cni-plugins.tgz\n")),
                    _ => (404, String::new()),
                };
                let _ = write!(
                    stream,
                    "HTTP/1.0 {status} \r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        mirror
    }

    pub fn settings(&self) -> ClusterSettings {
        ClusterSettings {
            dns_addresses: vec!["172.31.0.10".parse().unwrap()],
            pod_networks: vec!["10.132.0.0/14".into()],
            kubelet_base_url: format!("{}/k8s/", self.url),
            cni_plugins_base_url: format!("{}/cni", self.url),
            cni_plugins_version: "v1.8.0".into(),
            ..ClusterSettings::default()
        }
    }
}
