//! The payload of a Kubernetes worker.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::workers::{ClusterSettings, NODE_POOL};
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_pki::Authority;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{machine_config, manifest, validated};
use crate::support::ignition::{CNI_SUM, KUBELET_SUM, RELEASE, Replica, Site, file_in};
use crate::support::process::tool;
use crate::support::{assert_contains, stdout_of, wait_for, wait_until};

const BOOTSTRAP: &str = "/etc/kubernetes/bootstrap-kubeconfig";
const KUBELET_CONFIG: &str = "/etc/kubernetes/kubelet.yaml";
const CLIENT_CA: &str = "/etc/kubernetes/kubelet-client-ca.crt";

#[track_caller]
fn payload_with(
    server: &Replica,
    token: &str,
    what: &str,
    holds: impl Fn(&Value) -> bool,
) -> Value {
    let current = || serde_json::from_str::<Value>(&server.payload(token)).unwrap();
    validated(&wait_for(what, || Some(current()).filter(&holds)).to_string())
}

#[test]
fn a_payload_holds_what_a_worker_needs_and_follows_its_inputs() {
    let mut site = Site::new();
    let (mirror, server) = (site.prepare_kubernetes(), site.start());
    let motd = json!({ "storage": { "files": [{ "path": "/etc/motd", "contents": { "source": "data:;base64,aGk=" } }] } });
    let more_pods = manifest(
        "KubeletConfig",
        "pods",
        &json!({ "kubeletConfig": { "maxPods": 300 } }),
    );
    let token = site.add_pool(
        "a",
        &format!("{}\n---\n{more_pods}", machine_config("motd", motd)),
    );

    let payload = validated(&server.payload(&token));
    let download = |path, sum| json!({ "source": format!("{}{path}", mirror.url), "verification": { "hash": format!("sha256-{sum}") } });
    let files = payload["storage"]["files"].items();
    assert_eq!(
        files[0]["contents"],
        download("/k8s/v1.34.3/bin/linux/amd64/kubelet", KUBELET_SUM)
    );
    assert_eq!(
        files[1]["contents"],
        download("/cni/v1.8.0/cni-plugins-linux-amd64-v1.8.0.tgz", CNI_SUM)
    );
    assert_eq!(file_in(&payload, "/etc/motd"), "hi");
    let kubelet: Value = serde_json::from_str(&file_in(&payload, KUBELET_CONFIG)).unwrap();
    assert_eq!(
        (&kubelet["maxPods"], &kubelet["clusterDNS"]),
        (&json!(300), &json!(["172.31.0.10"]))
    );
    assert_contains(
        payload["systemd"].to_string(),
        &format!("--node-labels={NODE_POOL}=a $KUBELET_EXTRA_ARGS"),
    );

    let containerd = site.folder.path().join("containerd.toml");
    std::fs::write(
        &containerd,
        file_in(&payload, "/etc/containerd/config.toml"),
    )
    .unwrap();
    let understood = stdout_of(
        tool("containerd")
            .arg("--config")
            .arg(containerd)
            .args(["config", "dump"]),
    );
    assert_contains(&understood, "SystemdCgroup = true");
    assert_contains(&understood, "/opt/cni/bin");
    assert_contains(&understood, "/pause:3.10.1");

    site.authority = Authority::generate("second", "test", Timestamp::now()).unwrap();
    let kubeconfig = site.issue_bootstrap_credential(Duration::from_hours(1));
    payload_with(&server, &token, "the new credential", |payload| {
        file_in(payload, BOOTSTRAP) == kubeconfig
    });
    let authority = site.authority.credential();
    site.put(
        kinds::CONFIG_MAP,
        "kubelet-client-ca",
        &[("ca.crt", &authority.certificate)],
    );
    payload_with(&server, &token, "the new authority", |payload| {
        file_in(payload, CLIENT_CA) == authority.certificate
    });
    site.put_pool_settings(
        "a",
        &json!({ "taints": [{ "key": "gpu", "effect": "NoSchedule" }] }),
    );
    payload_with(&server, &token, "the taint", |payload| {
        file_in(payload, KUBELET_CONFIG).contains("gpu")
    });

    let untidy = format!("# ours\n{}{}# end\n", authority.certificate, authority.key);
    site.put(
        kinds::CONFIG_MAP,
        "user-ca-bundle",
        &[("ca-bundle.crt", &untidy)],
    );
    site.put(
        kinds::SECRET,
        "ssh",
        &[(
            "id_rsa.pub",
            "# keys\nssh-ed25519 B\r\n\nssh-ed25519 A\nssh-ed25519 A\n",
        )],
    );
    site.put(
        kinds::SECRET,
        "pull",
        &[(".dockerconfigjson", r#"{"auths":{}}"#)],
    );
    let (ssh_key_secret, pull_secret) = (Some("ssh".into()), Some("pull".into()));
    site.put_settings(&ClusterSettings {
        ssh_key_secret,
        pull_secret,
        ..mirror.settings()
    });
    let is_whole = |payload: &Value| {
        payload["passwd"].is_object() && payload["ignition"]["security"].is_object()
    };
    let payload = payload_with(&server, &token, "keys and authorities", is_whole);
    let core = json!([{ "name": "core", "sshAuthorizedKeys": ["ssh-ed25519 A", "ssh-ed25519 B"] }]);
    assert_eq!(payload["passwd"]["users"], core);
    assert_eq!(
        file_in(&payload, "/var/lib/kubelet/config.json"),
        r#"{"auths":{}}"#
    );
    assert_eq!(
        file_in(&payload, "/etc/ssl/certs/user-ca-bundle.pem"),
        authority.certificate
    );
    let private = payload["storage"]["files"]
        .items()
        .iter()
        .filter(|file| file["mode"] == 0o600);
    assert_eq!(
        Vec::from_iter(private.map(|file| file["path"].text())),
        [BOOTSTRAP, "/var/lib/kubelet/config.json"]
    );

    validated(&server.payload(&site.add_pool("b", "")));
    assert_eq!(
        mirror.requests.lock().unwrap().len(),
        2,
        "each checksum is fetched once"
    );
}

#[test]
fn the_last_good_payload_is_served_only_while_it_is_sound() {
    let site = Site::new();
    let (mirror, server) = (site.prepare_kubernetes(), site.start());
    let token = site.add_pool("a", "");
    let good = server.payload(&token);
    let move_kubelet = |path: &str| {
        let kubelet_base_url = format!("{}{path}", mirror.url).replace("//", "//user:hunter2@");
        site.put_settings(&ClusterSettings {
            kubelet_base_url,
            ..mirror.settings()
        });
    };
    for (path, cause) in [
        ("/gone", "404"),
        ("/huge", "larger than 4096"),
        ("/html", "does not begin with a SHA-256"),
    ] {
        move_kubelet(path);
        let expected = format!(
            "cannot fetch {}{path}/v1.34.3/bin/linux/amd64/kubelet.sha256",
            mirror.url
        );
        assert_contains(site.failure("a", &expected), cause);
        assert_eq!(server.fetch(&token), (200, good.clone()));
    }
    assert!(!server.process.output().contains("hunter2"));

    // The server's own port stands in for a mirror with a private authority.
    let kubelet_base_url = format!("https://127.0.0.1:{}", server.port);
    site.put_settings(&ClusterSettings {
        kubelet_base_url,
        ..mirror.settings()
    });
    site.failure("a", "UnknownIssuer");
    site.put(
        kinds::CONFIG_MAP,
        "user-ca-bundle",
        &[("ca-bundle.crt", &site.authority.credential().certificate)],
    );
    site.failure("a", "404");

    let other = Authority::generate("other", "test", Timestamp::now()).unwrap();
    site.put(
        kinds::CONFIG_MAP,
        "kubelet-client-ca",
        &[("ca.crt", &other.credential().certificate)],
    );
    wait_until("a payload with the old authority to go", || {
        server.fetch(&token).0 == 511
    });
    site.put_settings(&mirror.settings());
    let good = server.payload(&token);
    site.delete(kinds::SECRET, "bootstrap-kubeconfig");
    site.failure("a", "waiting for Secret bootstrap-kubeconfig");
    assert_eq!(server.fetch(&token), (200, good));

    // Nobody renews this one.
    let builds = || server.metric("ign_server_payload_generation_seconds_count");
    let before = builds();
    wait_until("a payload with a brief credential", || {
        site.issue_bootstrap_credential(Duration::from_secs(3));
        builds() > before
    });
    site.failure("a", "the bootstrap credential expired at");
    assert_eq!(server.fetch(&token).0, 511);
    let kubeconfig = site.issue_bootstrap_credential(Duration::from_hours(1));
    assert_eq!(
        file_in(&validated(&server.payload(&token)), BOOTSTRAP),
        kubeconfig
    );
    wait_until("the report", || site.entry("a", "reason") == "AsExpected");
}

#[test]
fn a_bad_pool_is_told_why_and_holds_up_no_other() {
    let site = Site::new();
    let (mirror, server) = (site.prepare_kubernetes(), site.start());
    let mebibyte = BASE64_STANDARD
        .decode(hostplane_ignition::encode(vec![b' '; 1 << 20]))
        .unwrap();
    let bomb = BASE64_STANDARD.encode(mebibyte.repeat(500));
    let fips = hostplane_ignition::encode(manifest("MachineConfig", "m", &json!({ "fips": true })));
    let silent = format!("{RELEASE}-silent");
    let cases = [
        (
            "silent",
            "release",
            &*silent,
            "kubelet.sha256: no answer within 10s",
        ),
        (
            "bomb",
            "config",
            &bomb,
            "failed to decode and decompress config: it inflates to more than 16 MiB",
        ),
        (
            "plain",
            "config",
            "kind: x",
            "failed to decode and decompress config: it is neither gzip",
        ),
        (
            "fips",
            "config",
            &fips,
            "failed to generate payload: MachineConfig m: spec.fips: ",
        ),
        ("arch", "arch", "../amd64", "entry arch is none of amd64"),
        (
            "old",
            "release",
            "registry.example/kube-apiserver:v1.20.0",
            "Kubernetes 1.20 is too old",
        ),
    ];
    let tokens = cases.map(|(pool, key, value, _)| {
        site.put_pool_settings(pool, &json!({}));
        site.add_token(pool, RELEASE, "", &[(key, value)])
    });
    wait_until("the silent mirror's request", || {
        mirror.requests.lock().unwrap().concat().contains("-silent")
    });
    let token = site.add_pool("good", "");
    validated(&server.payload(&token));
    site.annotate("good", NODE_POOL, "clusters/a --port=1");
    site.failure("good", "is not NAMESPACE/NAME");
    for ((pool, _, _, cause), token) in cases.iter().zip(tokens) {
        site.failure(pool, cause);
        assert_eq!(server.fetch(&token).0, 511);
    }
}

#[test]
fn checksums_are_fetched_through_the_proxy() {
    let site = Site::new();
    let proxy = site.prepare_kubernetes();
    let kubelet_base_url = "http://127.0.0.1:1/k8s".into();
    site.put_settings(&ClusterSettings {
        kubelet_base_url,
        ..proxy.settings()
    });
    let server = site.start_with(site.command().env("HTTP_PROXY", &proxy.url));
    assert_contains(server.payload(&site.add_pool("a", "")), KUBELET_SUM);
    assert_contains(
        proxy.requests.lock().unwrap().concat(),
        "http://127.0.0.1:1/k8s/v1.34.3/",
    );
}

#[test]
fn a_token_gets_its_own_pools_credential_and_none_from_after_its_revocation() {
    const ROTATE: &str = "hostplane.dev/rotate-join";
    let site = Site::new();
    let mirror = site.prepare_kubernetes();
    site.put_settings(&hostplane_api::workers::ClusterSettings {
        has_pool_credentials: true,
        ..mirror.settings()
    });
    let put_credential = |generation: &str| {
        let (name, kubeconfig) = (
            "bootstrap-kubeconfig-a",
            site.issue_bootstrap_credential(Duration::from_hours(1)),
        );
        let own = format!("{kubeconfig}# of pool a, {generation}\n");
        let secret = json!({ "metadata": { "name": name, "annotations": { ROTATE: generation } }, "stringData": { "kubeconfig": own } });
        if site.api.get(&site.path(kinds::SECRET, name)).is_some() {
            site.api.patch(&site.path(kinds::SECRET, name), &secret);
        } else {
            site.api.create(&site.path(kinds::SECRET, ""), &secret);
        }
    };
    put_credential("0");
    let (old, server) = (site.add_pool("a", ""), site.start());
    let credential = |token: &str| {
        file_in(
            &serde_json::from_str(&server.payload(token)).unwrap(),
            "/etc/kubernetes/bootstrap-kubeconfig",
        )
    };
    assert_contains(credential(&old), "of pool a, 0");

    put_credential("7");
    site.failure("a", "to agree on");
    assert_contains(credential(&old), "of pool a, 0");
    let revocation = json!({ "metadata": { "annotations": { ROTATE: "7" } }, "stringData": { "token": "new", "old_token": "" } });
    site.api.patch(
        &site.path(kinds::SECRET, &crate::support::ignition::token_secret("a")),
        &revocation,
    );
    assert_contains(credential("new"), "of pool a, 7");
    assert_eq!(server.fetch(&old).0, 511);
}
