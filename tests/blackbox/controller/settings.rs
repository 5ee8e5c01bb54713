//! Settings of the spec take effect on a real API server, or are named.

use std::fs;
use std::path::Path;
use std::time::Duration;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_pki::{Authority, Leaf, Usage};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::programs::{as_process, external_etcd};
use super::unmanaged_etcd;
use crate::support::hosted::{Hosted, merge, published_by};
use crate::support::process::{Process, free_port, tool};
use crate::support::server::{PLAIN, WITH_ADD_ONS};
use crate::support::{assert_contains, error_of, stdout_of, wait_until};

const HOST: &str = "api.example.test";
const APPLIED: &str = "AllSettingsApplied";

/// A chain for the published host and for the name that pods use, from an issuer of this name, and its key.
fn chain_through(issuer: &str, folder: &Path) -> [String; 2] {
    let issue = |name: &str, subject: &str, rest: &str| {
        let new = "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
        let line =
            format!("{new} -keyout {name}.key -out {name}.crt -subj {subject} -addext {rest}");
        stdout_of(tool("openssl").current_dir(folder).args(line.split(' ')));
    };
    let authority = "basicConstraints=critical,CA:true";
    issue("root", "/CN=root", authority);
    issue(
        issuer,
        &format!("/DC=test/DC=example/CN={issuer}"),
        &format!("{authority} -CA root.crt -CAkey root.key"),
    );
    let names = format!(
        "subjectAltName=DNS:*.example.test,DNS:kubernetes.default.svc -CA {issuer}.crt -CAkey {issuer}.key"
    );
    issue("leaf", "/CN=leaf", &names);
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    [
        read("leaf.crt") + &read(&format!("{issuer}.crt")),
        read("leaf.key"),
    ]
}

#[test]
fn a_users_certificate_and_flags_add_to_ours_and_break_no_worker() {
    let (folder, hosted, port) = (
        tempfile::tempdir().unwrap(),
        Hosted::on(&PLAIN),
        free_port(),
    );
    let (_etcd, etcd_url) = external_etcd(&hosted, folder.path());
    let supply = |[chain, key]: &[String; 2]| {
        hosted.put_secret(
            "own",
            &[("tls.crt", chain.as_bytes()), ("tls.key", key.as_bytes())],
        )
    };
    supply(&chain_through("first", folder.path()));
    let flags = "--bind-address=127.0.0.1\n--enable-admission-plugins=AlwaysPullImages\n--service-account-issuer=https://old.test";
    let named = json!({ "servingCerts": { "namedCertificates": [{ "names": [HOST, "kubernetes.default.svc"], "servingCertificate": { "name": "own" } }] } });
    let mut patch = json!({
        "metadata": { "annotations": { "hostplane.dev/kube-apiserver-flags": flags } },
        "spec": { "networking": { "apiServer": { "port": port } }, "configuration": { "apiServer": named } },
    });
    merge(&mut patch, &unmanaged_etcd(&etcd_url));
    merge(
        &mut patch,
        &published_by(&json!({ "type": "NodePort", "nodePort": { "address": HOST } })),
    );
    hosted.create_control_plane(&patch);
    let operator = hosted.start_operator();
    hosted.roll_out(&operator);
    for (name, secret) in [
        ("worker", "bootstrap-kubeconfig"),
        ("pod", "localhost-kubeconfig"),
    ] {
        fs::write(
            folder.path().join(name),
            hosted.secret_text(secret, "kubeconfig"),
        )
        .unwrap();
    }

    let (served, template) = (
        || hosted.secret_text("kas-named-crt-0", "tls.crt"),
        hosted.pod("kube-apiserver"),
    );
    let [chain, key] = chain_through("second", folder.path());
    supply(&[chain.clone(), key.clone()]);
    wait_until("the renewal", || served().starts_with(&chain));
    let leaf = fs::read_to_string(folder.path().join("leaf.crt")).unwrap();
    let other_key = fs::read_to_string(folder.path().join("root.key")).unwrap();
    let issued = |usage, host: &str, age: i64| {
        let then = Timestamp::now() - SignedDuration::from_hours(age);
        let (issuer, leaf) = (
            Authority::generate("ca", "test", then).unwrap(),
            Leaf::new("a", "test", usage),
        );
        let own = issuer
            .issue(&leaf.for_hosts([host]), Duration::from_hours(24), then)
            .unwrap();
        [own.certificate + &issuer.credential().certificate, own.key]
    };
    for (broken, cause) in [
        ([leaf, key], "its issuer is neither"),
        ([chain.clone(), other_key], "does not belong"),
        (issued(Usage::Server, "other.test", 0), "lacks that name"),
        (issued(Usage::Server, HOST, 48), "has expired"),
        (issued(Usage::Client, HOST, 0), "lacks serverAuth"),
    ] {
        supply(&broken);
        hosted.expect_condition("ReconciliationSucceeded", "False", cause);
        assert!(served().starts_with(&chain) && hosted.pod("kube-apiserver") == template);
    }

    let _server = Process::start(&mut as_process(
        &hosted,
        "kube-apiserver",
        folder.path(),
        &|text| text.into(),
    ));
    let kubectl = |kubeconfig: &str, name: &str, line: &str| {
        let mut kubectl = tool("kubectl");
        kubectl.env_clear().current_dir(&folder).args([
            "--kubeconfig",
            kubeconfig,
            "--tls-server-name",
            name,
        ]);
        kubectl
            .arg(format!("--server=https://127.0.0.1:{port}"))
            .args(line.split(' '));
        kubectl
    };
    let as_pod = |line: &str| kubectl("pod", "kubernetes.default.svc", line);
    wait_until("the API server", || {
        as_pod("get --raw /readyz")
            .output()
            .unwrap()
            .status
            .success()
    });
    assert_contains(
        stdout_of(&mut kubectl("worker", HOST, "auth whoami")),
        "system:bootstrap:node",
    );
    let mut outsider = tool("curl");
    outsider.current_dir(&folder).args([
        "-sSf",
        "--noproxy",
        "*",
        "--cacert",
        "root.crt",
        "--resolve",
    ]);
    stdout_of(
        outsider
            .arg(format!("{HOST}:{port}:127.0.0.1"))
            .arg(format!("https://{HOST}:{port}/livez")),
    );

    let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "a", "labels": { "node-restriction.kubernetes.io/a": "b" } } });
    fs::write(folder.path().join("node"), node.to_string()).unwrap();
    let refusal = error_of(&mut as_pod(
        "create -f node --validate=false --as=system:node:a --as-group=system:nodes",
    ));
    assert_contains(refusal, "is not allowed to set the following labels");
    stdout_of(&mut as_pod("create serviceaccount default"));
    assert_contains(
        stdout_of(&mut as_pod(
            "run a --image=a.test/a:1 --dry-run=server -o yaml",
        )),
        "imagePullPolicy: Always",
    );
    let arguments = template["spec"]["containers"][0]["args"].items().iter();
    let issuers: Vec<_> = arguments
        .filter_map(|one| one.text().strip_prefix("--service-account-issuer="))
        .collect();
    assert_eq!(
        issuers,
        [
            hosted.control_plane()["spec"]["issuerURL"].text(),
            "https://old.test"
        ]
    );
}

#[test]
fn a_setting_without_effect_stops_a_new_cluster_and_is_named_on_one_that_runs() {
    let hosted = Hosted::on(&PLAIN);
    hosted.create_control_plane(&json!({ "spec": { "fips": true } }));
    let operator = hosted.start_operator();
    hosted.expect_condition(
        "ValidHostedControlPlaneConfiguration",
        "False",
        "spec.fips: ",
    );
    assert_eq!(hosted.get(kinds::SECRET, "root-ca"), None);
    hosted.change(&json!({ "spec": { "fips": null } }));
    hosted.roll_out(&operator);
    assert_eq!(hosted.control_plane().condition(APPLIED), None);

    hosted.change(&json!({ "spec": { "channel": "stable-4.21", "labels": { "team": "blue" } } }));
    hosted.expect_condition(
        APPLIED,
        "False/SettingHasNoEffect",
        "spec.channel: only OpenShift has this",
    );
    hosted.roll_out(&operator);
    hosted.expect_condition("Available", "True", "spec.channel");
    assert_eq!(hosted.pod("kube-apiserver").label("team"), Some("blue"));
    hosted.change(&json!({ "spec": { "channel": null } }));
    hosted.expect_condition(APPLIED, "True", "");
}

#[test]
fn a_release_with_the_same_etcd_restarts_no_member() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let (etcd, release) = (hosted.pod("etcd"), "registry.k8s.io/kube-apiserver:v1.34.9");
    hosted.change(&json!({ "spec": { "releaseImage": release } }));
    hosted.roll_out(&operator);
    assert_eq!(
        hosted.pod("kube-apiserver")["spec"]["containers"][0]["image"],
        release
    );
    assert_eq!(
        (
            hosted.pod("etcd"),
            hosted.control_plane()["status"]["version"].take()
        ),
        (etcd, Value::from("1.34.9"))
    );
}

#[test]
fn a_route_lets_only_the_allowed_sources_through() {
    let hosted = Hosted::on(&WITH_ADD_ONS);
    let mut patch =
        published_by(&json!({ "type": "Route", "route": { "hostname": "limited.example.test" } }));
    patch["spec"]["networking"] =
        json!({ "apiServer": { "allowedCIDRBlocks": ["192.0.2.0/24", "198.51.100.7/32"] } });
    hosted.create_control_plane(&patch);
    let _operator = hosted.start_operator();
    let route = hosted.expect(kinds::ROUTE, "kube-apiserver");
    assert_eq!(
        route.annotation("haproxy.router.openshift.io/ip_allowlist"),
        Some("192.0.2.0/24 198.51.100.7/32")
    );
}

#[test]
fn a_refused_manifest_shows_in_the_message_of_an_available_control_plane() {
    let (hosted, _operator) = Hosted::available(&json!({}));
    let refusal = json!({
        "type": "ManifestsApplied", "status": "False", "reason": "ObjectsNotApplied",
        "message": "no such kind", "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let mut conditions = hosted.control_plane()["status"]["conditions"].take();
    conditions.as_array_mut().unwrap().push(refusal);
    hosted.patch_status(
        kinds::CONTROL_PLANE,
        "example",
        &json!({ "conditions": conditions }),
    );
    hosted.expect_condition("Available", "True/AsExpected", "no such kind");
}
