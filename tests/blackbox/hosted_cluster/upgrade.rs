//! `hostplane upgrade`, as a cluster's owner runs it. `make chaos` runs it on real pods.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use hostplane_engine::kinds::{JOB, MACHINE_DEPLOYMENT, NODE_POOL, POD, SECRET, UPGRADE};
use hostplane_engine::object::Fields;
use http::Method;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use super::privileges::Owner;
use super::upkeep::annotated;
use super::*;
use crate::support::fleet::example_of;
use crate::support::hosted::{Hosted, WORKLOADS, merge};
use crate::support::process::{Process, free_port};
use crate::support::{assert_contains, error_of, stdout_of, wait_for};

const OLD: &str = "1.34.3";
const NEW: &str = "1.34.4";

fn version(fleet: &Fleet, kind: &Kind, name: &str) -> String {
    let object = fleet.expect(kind, name);
    let image = object["spec"]["release"]["image"].text();
    image.rsplit_once(":v").unwrap().1.into()
}

fn create_pool(fleet: &Fleet, name: &str, spec: &Value) {
    let mut pool = example_of(NODE_POOL);
    pool["metadata"] = json!({ "name": name });
    merge(&mut pool["spec"], spec);
    fleet.create(NODE_POOL, &pool);
}

/// Plays a cluster's pods until the command says `text`.
#[track_caller]
fn play_until(inside: &Hosted, command: &Process, text: &str) {
    wait_until(text, || {
        WORKLOADS
            .iter()
            .for_each(|(kind, name)| _ = inside.report_ready(kind, name));
        for secret in inside.list(SECRET) {
            if secret.name().starts_with("token-") && secret["data"]["reason"].is_null() {
                inside.put_secret(secret.name(), &[("reason", b"AsExpected")]);
            }
        }
        command.output().contains(text)
    });
}

fn end_job(fleet: &Fleet, cause: &str, end: &str) {
    let is_open = |job: &Value| job["status"]["conditions"].is_null();
    let job = wait_for("a Job", || fleet.list(JOB).into_iter().find(is_open));
    assert_contains(job["spec"]["template"].to_string(), "--cluster=b");
    let time = "2026-01-01T00:00:00Z";
    let conditions = [cause, end].map(|name| json!({ "type": name, "status": "True" }));
    let completed = (end == "Complete").then_some(time);
    let status =
        json!({ "conditions": conditions, "startTime": time, "completionTime": completed });
    fleet.patch_status(JOB, job.name(), &status);
}

#[test]
fn clusters_move_batch_by_batch_without_the_command_and_none_after_a_failure() {
    let (owner, names) = (Owner::new(), ["a", "b", "c", "other"]);
    let fleet = &owner.fleet;
    let operator = fleet.start_operator();
    let agents = json!({ "type": "Agent", "agent": { "agentNamespace": fleet.namespace } });
    for name in names {
        let mut patch = json!({ "metadata": { "labels": { "wave": if name == "other" { "2" } else { "1" } } } });
        if name == "a" {
            patch["spec"] = json!({ "platform": agents });
        }
        fleet.create_cluster(name, &patch);
    }
    create_pool(
        fleet,
        "made",
        &json!({ "clusterName": "a", "replicas": 2, "platform": { "type": "Agent" } }),
    );
    create_pool(fleet, "own", &json!({ "clusterName": "c" }));
    names.iter().for_each(|name| drop(fleet.roll_out(name)));
    let [a, b, c, _] = names.map(|name| fleet.inside(name));
    let cloud = wait_for("an AgentCluster", || a.list(kinds::AGENT_CLUSTER).pop());
    a.patch_status(
        kinds::AGENT_CLUSTER,
        cloud.name(),
        &json!({ "ready": true }),
    );
    let kubelets = annotated(json!({ "hostplane.dev/kubelet-versions": format!("v{OLD}") }));
    c.patch(
        kinds::CONFIG_MAP,
        c.expect(kinds::CONFIG_MAP, "nodepool-own").name(),
        &kubelets,
    );
    let versions = || names.map(|name| version(fleet, HOSTED_CLUSTER, name));
    let line = format!("upgrade -l wave=1 --batch=1 --to={NEW}");

    // One cluster's obstacle keeps even the earlier ones as they are.
    fleet.patch(
        HOSTED_CLUSTER,
        "b",
        &annotated(json!({ "hostplane.dev/backup-to": "pvc://backups" })),
    );
    assert_contains(
        error_of(&mut owner.command(&line)),
        "b: it cannot be backed up first",
    );
    fleet.put_secret("b-backup-key", &[("key", &[b'a'; 64])]);
    fleet.expect(kinds::CRON_JOB, "hostplane-backup-b");
    let plan = stdout_of(&mut owner.command(&format!("{line} --dry-run")));
    for part in [
        "to do: the control plane from 1.34.3 to 1.34.4; new machines for pool made",
        "to do: a backup; the control plane",
        "new user data for pool own, whose machines you update",
    ] {
        assert_contains(&plan, part);
    }
    assert!(versions() == [OLD; 4] && fleet.list(JOB).is_empty() && fleet.list(UPGRADE).len() == 1);

    Process::start(&mut owner.command(&line)).wait_for_output("a: waiting for the control plane");
    drop(operator);
    let _operator = fleet.start_operator();
    assert_contains(
        stdout_of(&mut owner.command("status b")),
        "Queued: to do: a backup",
    );
    assert_contains(
        error_of(&mut owner.command("upgrade c --to=1.34.5 --dry-run")),
        "is under way for it",
    );
    assert_eq!(version(fleet, NODE_POOL, "made"), OLD);
    let mut again = Process::start(&mut owner.command(&line));
    play_until(&a, &again, "a: waiting for pool made: ");
    assert_eq!(versions(), [NEW, OLD, OLD, OLD]);
    assert!(version(fleet, NODE_POOL, "made") == NEW && fleet.list(JOB).is_empty());
    wait_until("the new machines", || {
        play_until(&a, &again, "");
        if let Some(group) = a.get(MACHINE_DEPLOYMENT, "made") {
            a.patch_status(
                MACHINE_DEPLOYMENT,
                "made",
                &crate::node_pool::rolled_out(&group),
            );
        }
        again.output().contains("b: waiting for the backup")
    });
    assert_eq!(fleet.expect(NODE_POOL, "made")["status"]["version"], NEW);

    end_job(fleet, "FailureTarget", "Failed");
    assert_eq!(again.wait().code(), Some(1));
    assert_contains(
        again.output(),
        "1 of 3 clusters upgraded; b: the backup failed",
    );
    assert_contains(
        stdout_of(&mut owner.command("status c")),
        "it was not changed, since the upgrade stopped",
    );
    assert_eq!(
        (versions(), fleet.list(UPGRADE).len()),
        ([NEW, OLD, OLD, OLD].map(String::from), 2)
    );

    let mut last = Process::start(&mut owner.command(&line));
    end_job(fleet, "SuccessCriteriaMet", "Complete");
    play_until(&b, &last, "c: waiting for the control plane");
    play_until(&c, &last, "3 of 3 clusters upgraded.");
    assert!(last.wait().success());
    assert_contains(
        last.output(),
        "the machines of pool own keep 1.34.3 until you update them",
    );
    assert!(versions() == [NEW, NEW, NEW, OLD] && version(fleet, NODE_POOL, "own") == NEW);
    assert!(!stdout_of(&mut owner.command("status c")).contains("upgrade"));

    // No pod of this one becomes ready.
    let stuck = "upgrade other c --batch=1 --to=1.34.5";
    assert_contains(
        error_of(owner.command(stuck).arg("--step-timeout=2s")),
        "other: gave up after 2s",
    );
    let mut cancelled = Process::start(&mut owner.command(stuck));
    cancelled.wait_for_output("other: waiting for the control plane");
    stdout_of(&mut owner.command("upgrade c --cancel"));
    assert_eq!(cancelled.wait().code(), Some(1));
    let mut back = Process::start(&mut owner.command(&format!("upgrade other --to={OLD}")));
    play_until(&fleet.inside("other"), &back, "1 of 1 clusters upgraded.");
    assert!(back.wait().success() && versions() == [NEW, NEW, NEW, OLD]);
}

/// A ready pod of the API server at `address`, which answers any request with `metrics`.
fn serve_metrics(inside: &Hosted, (address, port): (&str, u16), metrics: &'static str) {
    let [certificate, key] = inside.secret_texts("kas-server-private-crt", ["tls.crt", "tls.key"]);
    let tls = ServerConfig::builder_with_provider(hostplane_runtime::tls::provider().into());
    let tls = tls
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let tls = tls.with_single_cert(
        vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()],
        PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap(),
    );
    let (tls, listener) = (
        Arc::new(tls.unwrap()),
        TcpListener::bind((address, port)).unwrap(),
    );
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream);
            BufReader::new(&mut stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            let length = metrics.len();
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n{metrics}"
            );
        }
    });
    let mut pod = inside.pod("kube-apiserver");
    pod["metadata"]["name"] = format!("server-{address}").into();
    inside.create(POD, &pod);
    let ready = json!({ "type": "Ready", "status": "True" });
    inside.patch_status(
        POD,
        pod.name(),
        &json!({ "podIP": address, "conditions": [ready] }),
    );
}

#[test]
fn an_upgrade_is_refused_for_a_removed_api_and_for_what_its_writer_could_not_set() {
    let (owner, port) = (Owner::new(), free_port());
    let fleet = &owner.fleet;
    let _operator = fleet.start_operator();
    fleet.create_cluster(
        "a",
        &json!({ "spec": { "networking": { "apiServer": { "port": port } } } }),
    );
    let mirrored = "mirror.example.test/kube-apiserver";
    fleet.create_cluster(
        "b",
        &json!({ "spec": { "release": { "image": format!("{mirrored}:v{OLD}") } } }),
    );
    ["a", "b"]
        .iter()
        .for_each(|name| drop(fleet.roll_out(name)));
    let dry_run =
        |flags: &str| owner.command(&format!("upgrade {flags} --dry-run --step-timeout=3s"));
    let expect_refusal = |flags, why| assert_contains(error_of(&mut dry_run(flags)), why);
    expect_refusal("a --to=1.36.0", "only to the next minor version");
    expect_refusal("a --to=1.34.2", "it has 1.34.3, which is newer");
    expect_refusal("a --to=1.35.0", "an API server to ask");
    expect_refusal("-l no=such --to=1.35.0", "awake and matches");

    serve_metrics(&fleet.inside("a"), ("127.0.0.1", port), "other 1\n");
    stdout_of(&mut dry_run("a --to=1.35.0"));
    let used = "apiserver_requested_deprecated_apis{group=\"a.k8s.io\",removed_release=\"1.35\",resource=\"things\",subresource=\"\",version=\"v1beta1\"} 1\n";
    serve_metrics(&fleet.inside("a"), ("127.0.0.2", port), used);
    expect_refusal("a --to=1.35.0", "1.35 removes: things.v1beta1.a.k8s.io");
    stdout_of(&mut dry_run("a --to=1.35.0 --skip-api-check"));
    create_pool(
        fleet,
        "old",
        &json!({ "clusterName": "a", "release": { "image": "kube-apiserver:v1.31.0" } }),
    );
    fleet.expect_condition_of(NODE_POOL, "old", "ValidReleaseImage", "True", "");
    expect_refusal(
        "a --to=1.35.0 --control-plane-only",
        "pool old: 1.31 would be more than 3 minor versions behind",
    );

    // The owner could not change this cluster's tag by hand either.
    expect_refusal(
        "b --to=1.34.4",
        "neither an official repository nor a listed one",
    );
    expect_refusal(
        "a --to=mirror.example.test/kube-apiserver:v1.34.4",
        "or the privilege images",
    );
    owner.offer("repositories", mirrored);
    wait_until("the offer", || {
        dry_run("b --to=1.34.4").output().unwrap().status.success()
    });
    only_who_may_patch_clusters_and_pools_writes_an_upgrade(fleet);
    assert!(
        ["a", "b"]
            .iter()
            .all(|name| version(fleet, HOSTED_CLUSTER, name) == OLD)
    );
}

fn only_who_may_patch_clusters_and_pools_writes_an_upgrade(fleet: &Fleet) {
    let spec = json!({ "release": { "image": "registry.k8s.io/kube-apiserver:v1.34.4" }, "clusters": ["a"] });
    let object = json!({ "apiVersion": UPGRADE.api_version(), "kind": UPGRADE.name, "metadata": { "name": "idle" }, "spec": spec });
    let (all, one) = (
        fleet.path(UPGRADE, "") + "?dryRun=All",
        fleet.path(UPGRADE, "idle"),
    );
    // It has no scope, so no operator takes it.
    fleet.create(UPGRADE, &object);
    for (name, patched, why) in [
        ("pools", "nodepools", "every HostedCluster"),
        ("planes", "hostedclusters", "every NodePool"),
    ] {
        let upgrades = json!({ "apiGroups": [UPGRADE.group], "resources": ["*"], "verbs": ["*"] });
        let other = json!({ "apiGroups": [HOSTED_CLUSTER.group], "resources": [patched], "verbs": ["patch"] });
        fleet.command_with_role(name, &json!([upgrades, other]));
        let user = format!("system:serviceaccount:{}:{name}", fleet.namespace);
        let api = crate::support::api::Api::new(&fleet.server.kubeconfig(&user, "people"));
        let refusal =
            |method, path: &str, body: &Value| api.send(method, path, body).unwrap_err().message;
        wait_until("the Role", || {
            api.send(Method::GET, &one, &Value::Null).is_ok()
        });
        assert_contains(refusal(Method::POST, &all, &object), why);
        assert_contains(
            refusal(
                Method::PATCH,
                &format!("{one}/status"),
                &json!({ "status": { "phase": "Checking" } }),
            ),
            why,
        );
        assert_contains(
            refusal(
                Method::PATCH,
                &one,
                &json!({ "spec": { "clusters": ["b"] } }),
            ),
            "immutable",
        );
    }
}
