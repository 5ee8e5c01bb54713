//! What `hostplane import` reads from a snapshot. `local` has a whole import on real pods.

use std::fs::{self, File};

use hostplane_etcd::extract::Source;
use hostplane_runtime::yaml;
use serde_json::json;

use crate::support::kubeadm::{HOST, OldCluster, POD_NETWORK, SERVICE_NETWORK};
use crate::support::process::{Process, free_port, tool};
use crate::support::{assert_contains, error_of, hostplane, stdout_of, wait_until};

const RELEASE: &str = "--release-image=registry.example/kube-apiserver:v1.34.3";

#[test]
fn a_dry_run_takes_the_settings_from_the_snapshot_and_refuses_what_would_not_work() {
    let mut old = OldCluster::start(&["--encryption-provider-config=encryption.yaml"]);
    old.api.create(
        "/api/v1/namespaces/default/secrets",
        &json!({ "metadata": { "name": "a" } }),
    );
    let lease = stdout_of(&mut old.etcdctl("lease grant 3600"));
    let lease = lease.split(' ').nth(1).unwrap();
    for line in [
        "put /neighbour/secrets/a/b the-neighbours-value",
        "put /registry/x/deleted a-former-value",
        "del /registry/x/deleted",
        "put /registry/x/changed a-former-value",
        &format!("put /registry/x/changed present --lease={lease}"),
    ] {
        stdout_of(&mut old.etcdctl(line));
    }
    let stored = stdout_of(&mut old.etcdctl("get --prefix /registry/ --keys-only"));
    old.shut_down();

    let import = |flags: &str| {
        let mut command = hostplane();
        command
            .current_dir(&old.folder)
            .args(["import", "a", "-n=b", "--dry-run"]);
        command.args(flags.split(' '));
        command
    };
    let files = "--pki=pki --snapshot=snapshot.db --encryption-config=encryption.yaml";
    let objects = yaml::documents(&stdout_of(&mut import(&format!("{files} {RELEASE}")))).unwrap();
    let cluster = objects
        .iter()
        .find(|one| one["kind"] == "HostedCluster")
        .unwrap();
    let networks = json!({ "clusterNetwork": [{ "cidr": POD_NETWORK }], "serviceNetwork": [{ "cidr": SERVICE_NETWORK }] });
    assert_eq!(cluster["spec"]["networking"], networks);
    assert_eq!(cluster["spec"]["kubeAPIServerDNSName"], HOST);
    assert!(cluster["metadata"]["annotations"]["hostplane.dev/add-ons"].is_null());

    let whole = fs::read(old.path("snapshot.db")).unwrap();
    fs::write(old.path("cut.db"), &whole[..whole.len() / 2]).unwrap();
    fs::copy(old.path("pki/sa.key"), old.path("pki/etcd/sa.key")).unwrap();
    let encryption = fs::read_to_string(old.path("encryption.yaml")).unwrap();
    fs::write(old.path("wrong.yaml"), encryption.replace("MDEy", "MTEy")).unwrap();
    let valid = format!("{files} {RELEASE}");
    for (from, to, complaint) in [
        ("snapshot.db", "cut.db", "cut off or damaged"),
        ("=pki", "=pki/etcd", "not the authority of the cluster"),
        ("=pki", "=.", "cannot read ./ca.crt"),
        (
            "=encryption.yaml",
            "=kubeadm.yaml",
            "first provider is aescbc",
        ),
        (
            " --encryption-config=encryption.yaml",
            "",
            "secrets/default/a is encrypted",
        ),
        ("=encryption.yaml", "=wrong.yaml", "the same secret"),
        ("v1.34.3", "v1.35.0", "the snapshot is of v1.34.3"),
        (
            "v1.34.3",
            "v1.34.3 --service-network=10.9.0.0/16",
            "cannot change",
        ),
        (
            "v1.34.3",
            "v1.34.3 --etcd-prefix=/neighbour",
            "only under /registry",
        ),
    ] {
        assert_contains(error_of(&mut import(&valid.replace(from, to))), complaint);
    }
    etcd_serves_the_extract_and_nothing_else_is_in_it(&old, &stored, lease);
}

fn etcd_serves_the_extract_and_nothing_else_is_in_it(old: &OldCluster, keys: &str, lease: &str) {
    let source = Source::open(File::open(old.path("snapshot.db")).unwrap()).unwrap();
    let output = File::options()
        .read(true)
        .write(true)
        .create_new(true)
        .open(old.path("extract.db"));
    source
        .extract((b"/registry/", b"/moved/"), &output.unwrap(), |_, _| Ok(()))
        .unwrap();
    let bytes = fs::read(old.path("extract.db")).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    assert!(!text.contains("the-neighbours-value") && !text.contains("a-former-value"));

    let mut restore = crate::backups::snapshot_tool();
    stdout_of(restore.current_dir(&old.folder).args([
        "snapshot",
        "restore",
        "extract.db",
        "--data-dir=new",
    ]));
    let [url, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
    let mut etcd = tool("etcd");
    etcd.current_dir(&old.folder)
        .args(["--data-dir=new", "--listen-peer-urls", &peers]);
    let _etcd = Process::start(etcd.args([
        "--listen-client-urls",
        &url,
        "--advertise-client-urls",
        &url,
    ]));
    let ctl = |line: &str| {
        let mut command = tool("etcdctl");
        command
            .env_clear()
            .args(["--endpoints", &url])
            .args(line.split(' '));
        command
    };
    wait_until("etcd", || ctl("get any").output().unwrap().status.success());
    // The API server wrote on between the list and the snapshot.
    let served = stdout_of(&mut ctl("get --prefix / --keys-only"));
    let lasting = |key: &&str| !key.contains("/masterleases/");
    for key in keys.split_whitespace().filter(lasting) {
        assert_contains(
            &served,
            &format!("{}\n", key.replacen("/registry/", "/moved/", 1)),
        );
    }
    assert!(
        served
            .split_whitespace()
            .all(|key| key.starts_with("/moved/"))
    );
    let attached = stdout_of(&mut ctl(&format!("lease timetolive --keys {lease}")));
    assert_contains(attached, "/moved/x/changed");
}
