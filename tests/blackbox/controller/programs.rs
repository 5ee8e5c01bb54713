//! The planned command lines and files start the real programs, in forms that the local cluster
//! lacks: unmanaged etcd, IPv6 and dual stack, a named certificate, and bodies in the audit log.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use hostplane_engine::kinds;
use hostplane_engine::object::{self, Fields};
use hostplane_pki::{Authority, Credential, Leaf, Usage};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::unmanaged_etcd;
use crate::support::api::Api;
use crate::support::hosted::{Hosted, merge};
use crate::support::process::{Process, free_port, tool};
use crate::support::server::PLAIN;
use crate::support::{assert_contains, wait_for, wait_until};

#[test]
fn an_ipv6_cluster_serves_on_unmanaged_etcd() {
    serves(&["fd01::/48"], &["fd02::/112"], &json!(["fd01::/64"]));
}

#[test]
fn a_dual_stack_cluster_serves_on_unmanaged_etcd() {
    serves(
        &["10.132.0.0/14", "fd01::/48"],
        &["172.31.0.0/16", "fd02::/112"],
        &json!(["10.132.0.0/24", "fd01::/64"]),
    );
}

fn serves(pod_ranges: &[&str], service_ranges: &[&str], first_nodes_share: &Value) {
    let folder = tempfile::tempdir().unwrap();
    let hosted = Hosted::on(&PLAIN);
    let (_etcd, etcd_url) = external_etcd(&hosted, folder.path());
    let own = issue(&authority(), "localhost");
    hosted.put_secret(
        "own-certificate",
        &[
            ("tls.crt", own.certificate.as_bytes()),
            ("tls.key", own.key.as_bytes()),
        ],
    );

    let port = free_port();
    let ranges = |cidrs: &[&str]| {
        cidrs
            .iter()
            .map(|cidr| json!({ "cidr": cidr }))
            .collect::<Value>()
    };
    let named = json!({ "names": ["api.example.com"], "servingCertificate": { "name": "own-certificate" } });
    let mut patch = json!({
        "metadata": { "annotations": { "hostplane.dev/kube-apiserver-flags": "--bind-address=127.0.0.1" } },
        "spec": {
            "networking": {
                "clusterNetwork": ranges(pod_ranges),
                "serviceNetwork": ranges(service_ranges),
                "apiServer": { "port": port },
            },
            "configuration": { "apiServer": {
                "audit": { "profile": "WriteRequestBodies" },
                "servingCerts": { "namedCertificates": [named] },
            }},
        },
    });
    merge(&mut patch, &unmanaged_etcd(&etcd_url));
    hosted.create_control_plane(&patch);
    hosted.roll_out(&hosted.start_operator());

    // Outside a cluster the Service's name does not resolve.
    let here = |text: &str| {
        text.replace("kube-apiserver:6443", &format!("127.0.0.1:{port}"))
            .replace("/etc/hostplane", "etc/hostplane")
    };
    let api_server = Process::start(&mut as_process(
        &hosted,
        "kube-apiserver",
        folder.path(),
        &here,
    ));
    let kubeconfig = folder.path().join("kubeconfig");
    fs::write(
        &kubeconfig,
        here(&hosted.secret_text("service-network-admin-kubeconfig", "kubeconfig")),
    )
    .unwrap();
    let api = Api::new(&kubeconfig);
    wait_until("the hosted API server", || api.is_ready());
    let _controllers = Process::start(
        as_process(&hosted, "kube-controller-manager", folder.path(), &here).arg("--secure-port=0"),
    );

    let spec = json!({ "ports": [{ "port": 80 }], "ipFamilyPolicy": "PreferDualStack" });
    let service = api.create(
        "/api/v1/namespaces/default/services",
        &json!({ "metadata": { "name": "web" }, "spec": spec }),
    );
    assert_eq!(
        service["spec"]["clusterIPs"].items().len(),
        service_ranges.len()
    );
    api.create(
        "/api/v1/nodes",
        &json!({ "metadata": { "name": "worker" } }),
    );
    let share = wait_for("the node's ranges", || {
        api.get("/api/v1/nodes/worker")?["spec"]
            .get("podCIDRs")
            .cloned()
    });
    assert_eq!(share, *first_nodes_share);

    let body =
        |field: &str, value: &str| json!({ "metadata": { "name": "a" }, field: { "a": value } });
    api.create(
        "/api/v1/namespaces/default/secrets",
        &body("data", "aGlkZGVuLXZhbHVl"),
    );
    api.create(
        "/api/v1/namespaces/default/configmaps",
        &body("data", "audited-value"),
    );
    api_server.wait_for_output("audited-value");
    assert!(!api_server.output().contains("aGlkZGVuLXZhbHVl"));

    let mut curl = Command::new("curl");
    curl.args([
        "-sk",
        "--noproxy",
        "*",
        "-w",
        "%{certs}",
        "--resolve",
        &format!("api.example.com:{port}:127.0.0.1"),
    ]);
    let served =
        crate::support::stdout_of(curl.arg(format!("https://api.example.com:{port}/livez")));
    assert_contains(served, own.certificate.lines().nth(1).unwrap());
}

/// A workload's command line, with its mounts written below `folder`.
pub fn as_process(
    hosted: &Hosted,
    name: &str,
    folder: &Path,
    adapt: &dyn Fn(&str) -> String,
) -> Command {
    let pod = hosted.pod(name)["spec"].take();
    let container = &pod["containers"][0];
    let root = folder.join(name);
    for mount in container["volumeMounts"].items() {
        let volume = pod["volumes"]
            .items()
            .iter()
            .find(|volume| volume["name"] == mount["name"])
            .unwrap();
        let (kind, source, items) = match (&volume["secret"], &volume["configMap"]) {
            (Value::Null, Value::Null) => continue,
            (Value::Null, config_map) => {
                (kinds::CONFIG_MAP, &config_map["name"], &config_map["items"])
            }
            (secret, _) => (kinds::SECRET, &secret["secretName"], &secret["items"]),
        };
        let data = object::data(kind, &hosted.expect(kind, source.text()));
        let directory = root.join(&mount["mountPath"].text()[1..]);
        fs::create_dir_all(&directory).unwrap();
        for key in items.items().iter().map(|item| item["key"].text()) {
            fs::write(
                directory.join(key),
                adapt(std::str::from_utf8(&data[key]).unwrap()),
            )
            .unwrap();
        }
    }
    let mut command = tool(container["command"][0].text());
    let relative = |argument: &Value| {
        argument
            .text()
            .replace("/etc/hostplane", "etc/hostplane")
            .replace("/tmp/", "")
    };
    command
        .current_dir(root)
        .args(container["args"].items().iter().map(relative));
    command
}

pub fn external_etcd(hosted: &Hosted, folder: &Path) -> (Process, String) {
    let authority = authority();
    let (trusted, own) = (
        &authority.credential().certificate,
        issue(&authority, "127.0.0.1"),
    );
    let entries = [
        ("etcd-client.crt", &own.certificate),
        ("etcd-client.key", &own.key),
        ("etcd-client-ca.crt", trusted),
    ];
    hosted.put_secret(
        "external-etcd",
        &entries.map(|(key, text)| (key, text.as_bytes())),
    );
    let mut etcd = tool("etcd");
    for (flag, (name, text)) in ["--cert-file", "--key-file", "--trusted-ca-file"]
        .into_iter()
        .zip(entries)
    {
        fs::write(folder.join(name), text).unwrap();
        etcd.args([flag, name]);
    }
    let url = format!("https://127.0.0.1:{}", free_port());
    etcd.current_dir(folder).args([
        "--client-cert-auth",
        "--listen-client-urls",
        &url,
        "--advertise-client-urls",
        &url,
    ]);
    (
        Process::start(etcd.arg(format!(
            "--listen-peer-urls=http://127.0.0.1:{}",
            free_port()
        ))),
        url,
    )
}

fn authority() -> Authority {
    Authority::generate("elsewhere", "test", Timestamp::now()).unwrap()
}

fn issue(authority: &Authority, host: &str) -> Credential {
    let leaf = Leaf::new(host, "test", Usage::ClientAndServer).for_hosts([host]);
    authority
        .issue(&leaf, Duration::from_hours(1), Timestamp::now())
        .unwrap()
}
