//! Cluster API's own core and kubeadm bootstrap controllers, as processes in the management node's network.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::object::Fields;
use hostplane_pki::{Authority, Leaf, Usage};
use hostplane_runtime::yaml;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::local::cluster::Cluster;
use crate::support::process::{Process, tool};
use crate::support::root::say_skipped;

const FOLDER: &str = "HOSTPLANE_CLUSTER_API";
/// Each program, the file of its release, and the port of its webhooks.
const PROVIDERS: [(&str, &str, u16); 2] = [
    ("cluster-api-controller", "core-components.yaml", 9443),
    (
        "kubeadm-bootstrap-controller",
        "bootstrap-components.yaml",
        9444,
    ),
];
/// These would run the program as a pod, and get its certificate.
const REPLACED: [&str; 4] = ["Deployment", "Service", "Certificate", "Issuer"];

/// Without one, it says that the test is skipped.
pub fn folder() -> Option<PathBuf> {
    let folder = std::env::var_os(FOLDER).filter(|folder| !folder.is_empty());
    if folder.is_none() {
        say_skipped(&format!(
            "{FOLDER} names no folder with Cluster API's controllers; see CONTRIBUTING.md"
        ));
    }
    folder.map(PathBuf::from)
}

/// They have their own rights, and all of their webhooks.
pub fn start(local: &Cluster, folder: &Path) -> [Process; 2] {
    let scratch = local.scratch.path();
    let authority = Authority::generate("test", "test", Timestamp::now()).unwrap();
    let leaf = Leaf::new("webhooks", "test", Usage::Server).for_hosts(["127.0.0.1"]);
    let serving = authority.issue(&leaf, Duration::from_hours(24), Timestamp::now());
    let serving = serving.unwrap();
    let resolver = "nameserver 10.250.0.1\nsearch cluster.local\noptions ndots:5\n";
    for (name, content) in [
        ("tls.crt", &*serving.certificate),
        ("tls.key", &serving.key),
        ("resolv.conf", resolver),
    ] {
        fs::write(scratch.join(name), content).unwrap();
    }
    let trusted = BASE64_STANDARD.encode(&authority.credential().certificate);

    let processes = PROVIDERS.map(|(program, components, port)| {
        let objects = read_components(&folder.join(components), port, &trusted);
        let account = objects.iter().find(|one| one["kind"] == "ServiceAccount");
        let account = account.unwrap();
        let kubectl = local.kubectl("management", account.namespace());
        kubectl.apply(&json!({ "apiVersion": "v1", "kind": "List", "items": objects }));
        kubectl.run("wait crd --all --for=condition=Established --timeout=180s");
        let token = kubectl.run(&format!("create token {} --duration=2h", account.name()));
        let kubeconfig = scratch.join(format!("{program}.kubeconfig"));
        fs::write(&kubeconfig, kubeconfig_with(local, token.trim())).unwrap();

        // The resolver's file is covered only in a mount namespace of the program's own.
        let mut command = tool("nsenter");
        command
            .env_clear()
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .env("KUBECONFIG", kubeconfig)
            .current_dir(scratch)
            .args(["--net", "--target", &local.pid("management").to_string()])
            .args(["unshare", "--mount", "--propagation=private", "sh", "-c"])
            .arg(r#"mount --bind resolv.conf /etc/resolv.conf && exec "$0" "$@""#)
            .arg(folder.join(program).canonicalize().unwrap())
            .arg(format!("--webhook-port={port}"))
            .args(["--webhook-cert-dir=.", "--health-addr=0"])
            .args([
                "--diagnostics-address=0",
                "--feature-gates=ClusterTopology=true",
            ]);
        Process::start(&mut command)
    });
    for process in &processes {
        process.wait_for_output("Starting workers");
    }
    processes
}

fn read_components(file: &Path, port: u16, trusted: &str) -> Vec<Value> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    // Together, the CRDs are past our reader's limit.
    let documents = text.split("\n---\n");
    let mut objects: Vec<_> = documents
        .flat_map(|document| yaml::documents(document).unwrap())
        .filter(|object| !REPLACED.contains(&object["kind"].text()))
        .collect();
    let redirect = |client: &mut Value| {
        let url = format!(
            "https://127.0.0.1:{port}{}",
            client["service"]["path"].text()
        );
        *client = json!({ "url": url, "caBundle": trusted });
    };
    for object in &mut objects {
        if let Some(client) = object.pointer_mut("/spec/conversion/webhook/clientConfig") {
            redirect(client);
        }
        if let Some(Value::Array(webhooks)) = object.get_mut("webhooks") {
            for webhook in webhooks {
                redirect(&mut webhook["clientConfig"]);
            }
        }
    }
    objects
}

fn kubeconfig_with(local: &Cluster, token: &str) -> String {
    let authority = local.dir.join("pki/ca.crt");
    let server = json!({ "server": "https://10.250.0.1:6443", "certificate-authority": authority });
    json!({
        "clusters": [{ "name": "a", "cluster": server }],
        "users": [{ "name": "a", "user": { "token": token } }],
        "contexts": [{ "name": "a", "context": { "cluster": "a", "user": "a" } }],
        "current-context": "a",
    })
    .to_string()
}
