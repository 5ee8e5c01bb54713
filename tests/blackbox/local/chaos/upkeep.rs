//! What an administrator asks for.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::process::Command;

use hostplane_engine::kinds;
use hostplane_engine::object::{self, Fields};
use serde_json::{Value, json};

use super::{Patient, Toll};
use crate::support::process::tool;
use crate::support::{HOSTPLANE, assert_contains, error_of, stdout_of};

pub fn pod_ids(patient: &Patient, selector: &str) -> Vec<String> {
    patient
        .inside
        .list(&format!("pods --selector={selector}"))
        .iter()
        .map(|pod| pod.uid().into())
        .collect()
}

fn set_release(patient: &Patient, kind: &str, release: &str) {
    let patch = json!({ "spec": { "release": { "image": release } } });
    patient.clusters.run(&format!(
        "patch {kind} {} --type=merge --patch={patch}",
        patient.name
    ));
}

/// The patient has one worker, `worker-1`, which `worker-2` replaces.
pub fn kubernetes_is_upgraded(patient: &Patient, earlier: &str, release: &str) -> Toll {
    let [from, to] = [earlier, release].map(|image| image.rsplit_once(":v").unwrap().1);
    let proxies = || {
        patient
            .hosted
            .list("pods --all-namespaces")
            .into_iter()
            .filter(|pod| {
                pod["spec"]["containers"][0]["image"]
                    .text()
                    .ends_with(&format!("kube-proxy:v{to}"))
            })
    };
    let toll = patient.endure(|_| {
        set_release(patient, "hostedcluster", release);
        let version = || {
            patient
                .inside
                .get(&format!("hostedcontrolplane {}", patient.name))["status"]["version"]
                .take()
        };
        patient
            .inside
            .eventually("was upgraded", || version() == to && proxies().count() == 1);
    });
    assert_contains(patient.hosted.run("get --raw=/version"), to);
    let stages = [
        patient.pods("etcd"),
        patient.pods("kube-apiserver"),
        patient.pods("kube-scheduler"),
        proxies().collect(),
    ];
    let starts = stages.map(|pods| {
        pods.iter()
            .map(|pod| pod["metadata"]["creationTimestamp"].text().to_owned())
            .collect::<Vec<_>>()
    });
    assert!(
        starts
            .windows(2)
            .all(|pair| pair[0].iter().max() <= pair[1].iter().min()),
        "{starts:?}"
    );

    set_release(patient, "hostedcluster", earlier);
    patient.inside.eventually("refused to go back", || {
        patient.condition("ValidReleaseInfo")["status"] == "False"
    });
    set_release(patient, "hostedcluster", release);

    let pool = || patient.clusters.get(&format!("nodepool {}", patient.name));
    let user_data = || {
        pool()
            .annotation("hostplane.dev/user-data")
            .map(String::from)
    };
    let before = user_data();
    set_release(patient, "nodepool", release);
    patient
        .clusters
        .eventually("had new user data", || user_data() != before);
    patient.local.succeeds(&["add-node", patient.name]);
    assert_eq!(pool()["status"]["version"], from);
    assert_contains(
        pool().condition("UpdatingVersion").unwrap()["message"].text(),
        &format!("some kubelets have v{from}"),
    );
    patient.local.succeeds(&["remove-node", "worker-1"]);
    patient
        .clusters
        .eventually("reported the version", || pool()["status"]["version"] == to);
    toll
}

pub fn every_leaf_is_renewed(patient: &Patient) -> Toll {
    let leaves = || -> BTreeMap<String, Value> {
        let is_leaf = |secret: &Value| {
            let names: Vec<_> = secret["data"]
                .as_object()
                .into_iter()
                .flat_map(|entries| entries.keys())
                .collect();
            // The credentials for joining are replaced every few hours anyway, and by `rotate join`.
            names
                .iter()
                .any(|name| name.ends_with(".key") && !name.starts_with("service-account"))
                && secret["data"]["ca.key"].is_null()
                && secret.name() != "kas-bootstrap-client"
                && !secret
                    .name()
                    .starts_with(&hostplane_api::join::kubeconfig_of(""))
        };
        patient
            .inside
            .list("secrets")
            .into_iter()
            .filter(is_leaf)
            .map(|secret| (secret.name().into(), secret["data"].clone()))
            .collect()
    };
    let (before, reloading) = (leaves(), pod_ids(patient, "app=etcd"));
    let toll = patient.endure(|_| {
        patient.manage("rotate NAME certificates");
        // The kubelet takes up to a minute and a half to bring a running pod its new files.
        let renewed = object::data(kinds::SECRET, &patient.inside.get("secret etcd-server-tls"))
            .remove("server.crt")
            .unwrap();
        let members = super::super::host::processes_in_pods(
            patient.local,
            "etcd",
            &[format!(".clusters-{}.svc", patient.name)],
        );
        let has_it = |pid: &i32| {
            fs::read(format!(
                "/proc/{pid}/root/etc/hostplane/secrets/etcd-server-tls/server.crt"
            ))
            .unwrap()
                == renewed
        };
        patient
            .inside
            .eventually("had the new files", || members.iter().all(has_it));
    });
    let kept: Vec<_> = leaves()
        .into_iter()
        .filter(|(name, data)| before[name] == *data)
        .map(|(name, _)| name)
        .collect();
    assert!(before.len() > 15 && kept.is_empty(), "{kept:?}");
    assert_eq!(
        pod_ids(patient, "app=etcd"),
        reloading,
        "etcd reloads its certificates"
    );
    toll
}

pub fn the_encryption_key_is_rotated(patient: &Patient) -> Toll {
    patient
        .hosted
        .run("create secret generic older --from-literal=value=kept");
    let toll = patient.endure(|_| drop(patient.manage("rotate NAME encryption-key")));
    let configuration = object::data(
        kinds::SECRET,
        &patient.inside.get("secret kas-secret-encryption-config"),
    )
    .remove("config.yaml");
    let configuration: Value = serde_json::from_slice(&configuration.unwrap()).unwrap();
    let keys = configuration["resources"][0]["providers"][0]["aescbc"]["keys"].items();
    assert_eq!(keys.len(), 2);
    let mut stored = etcdctl(patient.etcd_processes("etcd-0")[0]);
    let stored = stored
        .args(["get", "--prefix", "/registry/secrets/default/older"])
        .output()
        .unwrap();
    assert_contains(
        String::from_utf8_lossy(&stored.stdout),
        &format!("k8s:enc:aescbc:v1:{}:", keys[0]["name"].text()),
    );
    toll
}

/// In the network of a member, with the certificate of its pod.
pub fn etcdctl(pid: i32) -> Command {
    let file = |path: &str| format!("/proc/{pid}/root/etc/hostplane/{path}");
    let mut command = tool("nsenter");
    command
        .args(["--net", "--target", &pid.to_string()])
        .arg(tool("etcdctl").get_program())
        .env_clear();
    command.args([
        "--endpoints=https://127.0.0.1:2379",
        "--cacert",
        &file("configmaps/etcd-ca/ca.crt"),
    ]);
    command.args([
        "--cert",
        &file("secrets/etcd-client-tls/etcd-client.crt"),
        "--key",
        &file("secrets/etcd-client-tls/etcd-client.key"),
    ]);
    command
}

/// Afterwards the patient has the new kubeconfig.
pub fn a_rotated_out_admin_is_refused(patient: &Patient) {
    let trusted = || {
        patient.hosted.run("get configmap extension-apiserver-authentication --namespace=kube-system --output=jsonpath={.data.client-ca-file}")
    };
    let former = object::data(
        kinds::SECRET,
        &patient.inside.get("secret system-admin-signer"),
    )
    .remove("ca.crt")
    .unwrap();
    let former = String::from_utf8(former).unwrap();
    assert_contains(trusted(), &former);
    let personal = patient.local.scratch.path().join("ada.kubeconfig");
    let issued = patient.manage("kubeconfig NAME --user=ada --group=dev --group=ops --ttl=1h");
    fs::write(&personal, issued).unwrap();
    let proxy = patient
        .hosted
        .run("config view --output=jsonpath={.clusters[0].cluster.proxy-url}");
    let ada = patient.local.kubectl_with(personal, "default");
    let who = || {
        let mut kubectl = ada.command("auth whoami");
        kubectl.env("HTTPS_PROXY", &proxy);
        kubectl
    };
    let known = stdout_of(&mut who());
    assert_contains(&known, " ada\n");
    assert_contains(&known, "[dev ops system:authenticated]");
    patient.manage("rotate NAME admin");
    assert_contains(error_of(&mut who()), "Unauthorized");
    for _each_server in 0..10 {
        assert_contains(
            error_of(&mut patient.hosted.command("get --raw=/api")),
            "Unauthorized",
        );
    }
    patient.fetch_kubeconfig();
    assert!(!trusted().contains(&former));
}

/// With the sidecar's own flags, files and names, but at once and whatever the size.
pub fn every_member_is_defragmented(patient: &Patient) -> Toll {
    let sidecar = patient.inside.get("pod etcd-0")["spec"]["containers"][1].take();
    let mut once = patient
        .inside
        .command("exec etcd-0 --container=etcd-defrag -- etcd-defrag");
    once.args(sidecar["args"].items().iter().map(Fields::text));
    once.args([
        "--once",
        "--min-db-bytes=0",
        "--min-fragmented-percent=0",
        "--settle-time=1s",
    ]);
    patient.endure(|_| {
        let output = once.output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success()
                && ["etcd-0", "etcd-1", "etcd-2"]
                    .iter()
                    .all(|name| log.contains(name)),
            "{log}"
        );
    })
}

/// The other build is this one with one more byte.
pub fn the_operator_is_upgraded(patient: &Patient) -> Toll {
    let newer = patient.local.scratch.path().join("hostplane");
    fs::copy(HOSTPLANE, &newer).unwrap();
    fs::File::options()
        .append(true)
        .open(&newer)
        .unwrap()
        .write_all(&[0])
        .unwrap();
    let image = || {
        patient
            .local
            .kubectl("management", "hostplane")
            .get("deployment operator")["spec"]["template"]["spec"]["containers"][0]["image"]
            .take()
    };
    let (before, pods) = (image(), pod_ids(patient, "app"));
    let toll = patient.endure(|_| {
        stdout_of(
            Command::new(&newer)
                .args(["local", "up", "--nodes=0", "--dir"])
                .arg(&patient.local.dir),
        );
    });
    assert_ne!(image(), before);
    assert_eq!(
        pod_ids(patient, "app"),
        pods,
        "a newer operator restarted a pod"
    );
    toll
}

pub fn the_pin_is_moved(patient: &Patient) -> Toll {
    let image = || patient.pods("etcd")[0]["spec"]["initContainers"][0]["image"].clone();
    let before = image();
    let toll = patient.endure(|_| drop(patient.manage("repin NAME")));
    assert_ne!(image(), before);
    toll
}

pub fn one_member_grows_to_three(patient: &Patient) -> Toll {
    let first = pod_ids(patient, "app=etcd");
    let toll = patient.endure(|_| {
        patient.annotate("hostplane.dev/etcd-members=3");
        let servers = || patient.inside.get("deployment kube-apiserver")["spec"].to_string();
        patient
            .inside
            .eventually("knew three members", || servers().contains("etcd-2."));
    });
    let members = stdout_of(etcdctl(patient.etcd_processes("etcd-0")[0]).args(["member", "list"]));
    assert_eq!(
        members
            .lines()
            .filter(|member| member.contains(", started,") && member.ends_with("false"))
            .count(),
        3,
        "{members}"
    );
    assert_eq!(
        pod_ids(patient, "app=etcd")[..1],
        first,
        "the first member was restarted"
    );
    toll
}

/// On one node, from the default rule that members must be apart.
pub fn it_grows_and_may_share_a_node_in_one_edit(patient: &Patient) {
    patient.annotate("hostplane.dev/etcd-members=3 hostplane.dev/spread=preferred");
    patient.inside.eventually("had three members", || {
        patient.inside.get("statefulset etcd")["status"]["readyReplicas"] == 3
    });
}

pub fn a_mistyped_flag_stops_no_member(patient: &Patient) {
    let members = pod_ids(patient, "app=etcd");
    patient.annotate("hostplane.dev/etcd-flags=--quota-backend-byts=1");
    patient.inside.eventually("refused", || {
        patient.condition("ReconciliationSucceeded")["reason"] == "EtcdTrialFailed"
    });
    assert_eq!(pod_ids(patient, "app=etcd"), members);
    patient.annotate("hostplane.dev/etcd-flags-");
}

pub fn it_hibernates_and_wakes(patient: &Patient) -> Toll {
    patient.endure(|writer| {
        patient.manage("hibernate NAME");
        assert_eq!(patient.inside.list("pods").len(), 0);
        assert_contains(
            String::from_utf8(patient.command("status NAME").output().unwrap().stdout).unwrap(),
            "Hibernated",
        );
        writer.excuse_outage_so_far();
        patient.manage("wake NAME");
    })
}

pub fn a_dump_holds_no_secret(patient: &Patient) {
    let folder = tempfile::tempdir().unwrap();
    let archive = folder.path().join("dump.tar.gz");
    stdout_of(patient.command("dump NAME --to").arg(&archive));
    let names = stdout_of(Command::new("tar").arg("-tzf").arg(&archive));
    for part in [
        "/logs/etcd-0/etcd.log",
        "/secrets/root-ca.yaml",
        "/hostplane/logs/operator-",
        "/nodepools/",
    ] {
        assert_contains(&names, part);
    }
    let text = stdout_of(Command::new("tar").arg("-xOzf").arg(&archive));
    assert!(!text.contains("PRIVATE KEY"));
    for secret in [
        patient.inside.list("secrets"),
        patient.clusters.list("secrets"),
    ]
    .concat()
    {
        let is_public = |entry: &str| {
            secret.name().starts_with("token-")
                && ["release", "arch", "reason", "message"].contains(&entry)
        };
        for (entry, bytes) in object::data(kinds::SECRET, &secret)
            .into_iter()
            .filter(|(entry, bytes)| bytes.len() > 5 && !is_public(entry))
        {
            let is_there = text.contains(secret["data"][&entry].text())
                || text.contains(String::from_utf8_lossy(&bytes).trim());
            assert!(!is_there, "the dump holds {entry} of {}", secret.name());
        }
    }
}
