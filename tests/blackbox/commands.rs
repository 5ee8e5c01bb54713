//! The commands for people, against a real API server and the operator.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use hostplane_engine::kinds::{CONTROL_PLANE, HOSTED_CLUSTER, NODE_POOL, SECRET};
use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use crate::create_files::SSH_KEY;
use crate::support::fleet::Fleet;
use crate::support::hosted::Hosted;
use crate::support::process::{Process, free_port, tool};
use crate::support::server::BARE;
use crate::support::{
    HOSTPLANE, assert_contains, documents, error_of, hostplane, stdout_of, wait_for, wait_until,
};

fn offline(line: &str) -> Command {
    let mut command = hostplane();
    command.env("HOME", "/nonexistent").args(line.split(' '));
    command
}

/// As the administrator, in the test's namespace.
fn command(home: &Hosted, line: &str) -> Command {
    let mut command = offline(&format!("-n {} {line}", home.namespace));
    command.env("KUBECONFIG", &home.server.admin_kubeconfig);
    command
}

/// In the test's scope, which no other test's operator takes.
fn create(home: &Hosted, line: &str) -> Command {
    command(
        home,
        &format!(
            "create cluster {line} --scope={} --release-image=registry.k8s.io/kube-apiserver:v1.34.3",
            home.namespace
        ),
    )
}

fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&stdout_of(command.args(["-o", "json"]))).unwrap()
}

/// With one space between the cells.
fn rows_of(command: &mut Command) -> String {
    stdout_of(command)
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
        .collect()
}

fn condition(name: &str, status: &str, message: &str) -> Value {
    json!({ "type": name, "status": status, "reason": "Test", "message": message, "lastTransitionTime": "2020-01-01T00:00:00Z" })
}

#[test]
fn a_cluster_is_created_looked_at_and_deleted() {
    let (fleet, folder) = (Fleet::new(), tempfile::tempdir().unwrap());
    let (namespace, inside) = (&fleet.namespace, fleet.inside("a"));
    fs::write(folder.path().join("key"), SSH_KEY).unwrap();
    let mut creation = create(
        &fleet,
        "a --address=127.0.0.1 --ssh-key=key --node-label=team=blue",
    );
    let mut creation = Process::start(creation.current_dir(&folder));
    creation.wait_for_output(&format!(
        "no operator has taken it; is one running with --scope {namespace}?"
    ));
    assert_contains(
        error_of(&mut command(&fleet, "kubeconfig a")),
        "no kubeconfig yet: no operator has taken it",
    );
    assert_contains(
        rows_of(&mut command(&fleet, "status a")),
        "Waiting it has not been created",
    );

    let _operator = fleet.start_operator();
    creation.wait_for_output("etcd has 0 of 1 replicas ready");
    wait_until("the tree to say what waits", || {
        rows_of(&mut command(&fleet, "status a"))
            .contains("─ kube-apiserver Waiting waiting for etcd")
    });
    let cluster = fleet.roll_out("a");
    assert!(creation.wait().success());
    let endpoint = format!(
        "https://127.0.0.1:{}",
        cluster["status"]["controlPlaneEndpoint"]["port"]
    );
    assert_contains(creation.output(), &format!("is available at {endpoint}"));
    assert_eq!(inside.secret_text("ssh-key", "id_rsa.pub"), SSH_KEY);
    assert_eq!(
        fleet.get(NODE_POOL, "a").unwrap()["spec"]["nodeLabels"],
        json!({ "team": "blue" })
    );

    assert_contains(
        error_of(&mut create(&fleet, "a --highly-available")),
        "HostedCluster a exists already",
    );
    assert_eq!(
        fleet.get(HOSTED_CLUSTER, "a").unwrap()["spec"],
        cluster["spec"]
    );
    assert_contains(
        rows_of(&mut command(&fleet, "get clusters")),
        &format!("\na Ready 1.34.3 {endpoint} "),
    );
    assert_contains(
        rows_of(&mut command(&fleet, "get -A hc")),
        &format!("\n{namespace} a Ready "),
    );
    assert_eq!(
        json_of(&mut command(&fleet, "get clusters"))["items"][0].uid(),
        cluster.uid()
    );
    assert_eq!(
        stdout_of(&mut command(&fleet, "kubeconfig a")),
        fleet.secret_text("a-admin-kubeconfig", "kubeconfig")
    );
    let kubeconfig = json_of(&mut command(&fleet, "kubeconfig a"));
    assert_eq!(kubeconfig["clusters"][0]["cluster"]["server"], endpoint);
    let context = json!({ "cluster": inside.namespace, "user": format!("{}-admin", inside.namespace), "namespace": "default" });
    assert_eq!(
        kubeconfig["contexts"],
        json!([{ "name": inside.namespace, "context": context }])
    );

    let pool = json_of(&mut command(
        &fleet,
        "create nodepool b --arch=arm64 --node-taint=gpu=yes:NoSchedule",
    ));
    assert_eq!(
        (&pool["spec"]["clusterName"], &pool["spec"]["release"]),
        (&json!("a"), &cluster["spec"]["release"])
    );
    assert_eq!(
        pool["spec"]["taints"],
        json!([{ "key": "gpu", "value": "yes", "effect": "NoSchedule" }])
    );
    assert_contains(
        error_of(&mut command(&fleet, "create nodepool b")),
        "already exists",
    );
    assert_contains(rows_of(&mut command(&fleet, "get nodepools")), "\nb a ");
    inside.patch_status(CONTROL_PLANE, "a", &json!({ "nodeCount": 2 }));
    let tree = rows_of(&mut command(&fleet, "status a"));
    for row in [
        "cluster a Ready 1.34.3",
        "─ etcd Ready 1.34.3",
        "├─ nodes: 2 ",
        "├─ pool a ",
        "└─ pool b ",
    ] {
        assert_contains(&tree, row);
    }
    let mut conditions = inside.expect(CONTROL_PLANE, "a")["status"]["conditions"]
        .items()
        .to_vec();
    conditions.push(json!({
        "type": "NodeAddressesValid", "status": "False", "reason": "InServiceNetwork",
        "message": "Node x has 10.95.0.5", "lastTransitionTime": "2026-01-01T00:00:00Z",
    }));
    inside.patch_status(CONTROL_PLANE, "a", &json!({ "conditions": conditions }));
    assert_contains(
        rows_of(&mut command(&fleet, "status a")),
        "├─ nodes: 2 Degraded Node x has 10.95.0.5",
    );
    let etcd = json!({ "kind": "component", "name": "etcd", "state": "Ready", "message": "", "version": "1.34.3", "parts": [] });
    assert_eq!(
        json_of(&mut command(&fleet, "status a"))["parts"][0]["parts"][0],
        etcd
    );

    assert_contains(
        error_of(&mut command(&fleet, "delete cluster a")),
        "needs --yes",
    );
    assert!(!fleet.get(HOSTED_CLUSTER, "a").unwrap().is_being_deleted());
    fleet.patch(
        NODE_POOL,
        "b",
        &json!({ "metadata": { "finalizers": ["example.test/hold"] } }),
    );
    let mut deletion = Process::start(&mut command(&fleet, "delete cluster a --yes"));
    deletion.wait_for_output("example.test/hold");
    fleet.patch(
        NODE_POOL,
        "b",
        &json!({ "metadata": { "finalizers": null } }),
    );
    assert!(deletion.wait().success());
    assert_eq!(
        fleet
            .api
            .get(&format!("/api/v1/namespaces/{}", inside.namespace)),
        None
    );
    assert_contains(
        error_of(&mut command(&fleet, "status a")),
        "HostedCluster a not found in namespace",
    );
    wait_until("its Secrets to go", || {
        ["a-pull-secret", "a-ssh-key"]
            .iter()
            .all(|name| fleet.get(SECRET, name).is_none())
    });
}

#[test]
fn a_creation_that_cannot_succeed_says_why_and_overwrites_nothing() {
    let (fleet, folder) = (Fleet::new(), tempfile::tempdir().unwrap());
    assert_contains(
        error_of(&mut create(&fleet, "slow --no-node-pool --timeout=2s")),
        "gave up waiting for cluster slow after 2s",
    );
    assert_eq!(fleet.get(NODE_POOL, "slow"), None);
    stdout_of(&mut command(&fleet, "delete cluster slow -y"));

    assert_contains(
        error_of(&mut create(&fleet, "refused --annotation=no/such/key=1")),
        "no/such/key",
    );
    assert_eq!(fleet.get(SECRET, "refused-pull-secret"), None);

    fleet.put_secret(
        "kept-pull-secret",
        &[(".dockerconfigjson", br#"{"auths":{"mine":{}}}"#)],
    );
    let before = fleet.get(SECRET, "kept-pull-secret");
    fs::write(folder.path().join("other"), r#"{"auths":{}}"#).unwrap();
    assert_contains(
        error_of(create(&fleet, "kept --pull-secret=other").current_dir(&folder)),
        "other content",
    );
    assert_eq!(fleet.get(HOSTED_CLUSTER, "kept"), None);
    let _operator = fleet.start_operator();
    let refusal = error_of(&mut create(
        &fleet,
        "kept --no-node-pool --annotation=hostplane.dev/bootstrap-lifetime=1s",
    ));
    assert_contains(
        refusal.lines().last().unwrap(),
        "hostplane.dev/bootstrap-lifetime",
    );
    assert_eq!(fleet.get(SECRET, "kept-pull-secret"), before);
}

#[test]
fn a_dry_run_needs_no_cluster_and_what_it_prints_is_accepted() {
    let fleet = Fleet::new();
    let objects = yaml::documents(&stdout_of(&mut offline("create cluster a --dry-run"))).unwrap();
    let names: Vec<_> = objects
        .iter()
        .map(|one| format!("{} {}/{}", one["kind"].text(), one.namespace(), one.name()))
        .collect();
    assert_eq!(
        names,
        [
            "Namespace /clusters",
            "Secret clusters/a-pull-secret",
            "HostedCluster clusters/a",
            "NodePool clusters/a"
        ]
    );
    assert_eq!(
        json_of(&mut offline("create cluster a --dry-run"))["items"],
        json!(objects)
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    for line in [
        "cluster a",
        "cluster a --publish=node-port --address=2001:db8::1 --highly-available --storage-class=fast --arch=arm64",
        "cluster a --pod-network=10.1.0.0/16 --service-network=10.2.0.0/16 --machine-network=10.3.0.0/16 --annotation=a=b --node-config=c",
        "cluster a --release-image=registry.example/ocp-release:4.21.0",
        "nodepool b --cluster=a --release-image=a.test/kube-apiserver:v1.33.1 --node-taint=a:NoExecute",
    ] {
        fs::write(
            &file,
            stdout_of(&mut offline(&format!(
                "create {line} --dry-run -n {}",
                fleet.namespace
            ))),
        )
        .unwrap();
        stdout_of(
            fleet
                .server
                .kubectl()
                .args(["apply", "--dry-run=server", "-f"])
                .arg(file.path()),
        );
    }
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, content: &[u8]| fs::write(folder.path().join(name), content).unwrap();
    write("private", b"-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n");
    write("broken", b"clusters: [hush\n");
    write("large", &vec![b' '; 600 * 1024]);
    for (line, cause) in [
        ("create cluster Upper", "lower-case"),
        (
            &format!("create cluster {}", "a".repeat(60)),
            "longer than 63",
        ),
        ("create cluster a --publish=node-port", "needs --address"),
        (
            "create cluster a --publish=load-balancer --address=b",
            "--address is for",
        ),
        (
            "create cluster a --release-image=a.test/kube-apiserver:latest",
            "v1.MINOR.PATCH",
        ),
        ("create cluster a --ssh-key=private", "a private key"),
        ("create cluster a --ssh-key=broken", "a public SSH key"),
        ("create cluster a --pull-secret=broken", "auths"),
        ("create cluster a --pull-secret=large", "512 KiB"),
        (
            "create cluster a --no-node-pool --arch=arm64",
            "cannot be used with",
        ),
        ("create nodepool a --node-taint=a:Never", "NoSchedule"),
        ("get clusters a -A", "--all-namespaces"),
        ("get clusters -n ../a", "lower-case"),
        ("status a stray", "stray"),
        ("status a", "found no kubeconfig"),
        ("status a --kubeconfig=missing", "missing"),
        ("status a --kubeconfig=broken", "not a kubeconfig"),
        ("status a --context=other", "no context \"other\""),
    ] {
        let error = error_of(offline(line).current_dir(&folder));
        assert!(
            error.contains(cause) && !error.contains("hush"),
            "{line}: {error}"
        );
    }
}

#[test]
fn the_kubeconfig_is_chosen_as_kubectl_does_and_each_obstacle_is_named() {
    let (fleet, folder) = (Fleet::new(), tempfile::tempdir().unwrap());
    let (admin, fresh) = (
        &fleet.server.admin_kubeconfig,
        format!("{}-fresh", fleet.namespace),
    );
    let mut context = documents(admin)[0]["contexts"][0]["context"].take();
    let gone = json!({ "name": "gone", "context": { "cluster": "gone", "user": context["user"] } });
    let plain = json!({ "name": "plain", "context": { "cluster": context["cluster"], "user": context["user"] } });
    context["namespace"] = fresh.as_str().into();
    let port = free_port();
    let first = json!({
        "current-context": "mine",
        "contexts": [{ "name": "mine", "context": context }, plain, gone],
        "clusters": [{ "name": "gone", "cluster": { "server": format!("https://127.0.0.1:{port}"), "insecure-skip-tls-verify": true } }],
    });
    fs::write(folder.path().join("first"), first.to_string()).unwrap();
    let listed = |line: &str| {
        let mut command = offline(line);
        command
            .current_dir(&folder)
            .env("KUBECONFIG", format!("missing::first:{}", admin.display()));
        command
    };
    let created = json_of(&mut listed(&format!(
        "create cluster a --no-wait --scope={fresh}"
    )));
    assert_eq!(created.namespace(), fresh);
    assert_contains(
        error_of(listed("status a --kubeconfig").arg(admin)),
        "not found in namespace default",
    );
    assert_contains(
        error_of(&mut listed("status a --context=plain")),
        "not found in namespace clusters",
    );
    let unreachable = error_of(&mut listed("--context gone get clusters"));
    assert_contains(
        &unreachable,
        &format!("cannot reach the API server at 127.0.0.1:{port}"),
    );
    assert_contains(&unreachable, "refused");
    for line in [
        "get clusters",
        "status a",
        "create cluster a",
        "user-data a",
    ] {
        assert_contains(
            error_of(offline(line).env("KUBECONFIG", &BARE.admin_kubeconfig)),
            "has no CRD for",
        );
    }

    // Somebody with rights in one namespace alone.
    let rule =
        |group, resources| json!({ "apiGroups": [group], "resources": resources, "verbs": ["*"] });
    let rules = json!([
        rule("", json!(["secrets"])),
        rule(
            "hypershift.openshift.io",
            json!(["hostedclusters", "nodepools"])
        )
    ]);
    let tenant = |line: String| {
        let mut command = fleet.command_with_role("tenant", &rules);
        command.args(line.split(' ')).args(["-n", &fleet.namespace]);
        command
    };
    wait_until("the Role to count", || {
        tenant("get clusters".into())
            .output()
            .unwrap()
            .status
            .success()
    });
    stdout_of(&mut tenant(format!(
        "create cluster b --no-wait --scope={fresh}"
    )));
    assert_contains(
        rows_of(&mut tenant("status b".into())),
        "-b Waiting no operator has taken it",
    );
    assert_contains(error_of(&mut tenant("get clusters -A".into())), "forbidden");
}

#[test]
fn user_data_is_printed_and_no_text_from_the_cluster_steers_the_terminal() {
    let fleet = Fleet::new();
    stdout_of(&mut create(&fleet, "a --no-wait"));
    assert_contains(
        error_of(&mut command(&fleet, "user-data a")),
        "no user data yet: no operator has taken it",
    );

    let hostile = "red\u{1b}[31m\u{9b}2J\rforged\nrow";
    fleet.patch_status(
        HOSTED_CLUSTER,
        "a",
        &json!({ "conditions": [condition("Available", "False", hostile)] }),
    );
    fleet.patch_status(
        NODE_POOL,
        "a",
        &json!({ "conditions": [condition("Ready", "False", hostile)] }),
    );
    for line in [
        "get clusters",
        "get np -o json",
        "get np a -o yaml",
        "status a",
        "status a -o yaml",
        "kubeconfig a",
        "user-data a",
    ] {
        let output = command(&fleet, line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            text.contains("forged") && !text.contains(['\u{1b}', '\u{9b}', '\r']),
            "{line}: {text:?}"
        );
    }
    assert_eq!(
        json_of(&mut command(&fleet, "status a"))["message"],
        hostile
    );

    let inside = fleet.inside("a");
    fleet.api.create(
        "/api/v1/namespaces",
        &json!({ "metadata": { "name": inside.namespace } }),
    );
    fleet.patch(
        NODE_POOL,
        "a",
        &json!({ "metadata": { "annotations": { "hostplane.dev/user-data": "user-data-a-1" } } }),
    );
    assert_contains(
        error_of(&mut command(&fleet, "user-data a")),
        "Secret user-data-a-1 not found",
    );
    let config = r#"{"ignition":{"version":"3.2.0"}}"#;
    inside.put_secret("user-data-a-1", &[("value", config.as_bytes())]);
    assert_eq!(stdout_of(&mut command(&fleet, "user-data a")), config);

    let openshift =
        "create nodepool b --release-image a.example/release:4.21.0 --user-data-format script";
    assert_contains(
        error_of(&mut command(&fleet, openshift)),
        "OpenShift's machines take only",
    );
    let pool = json_of(&mut command(
        &fleet,
        "create nodepool b --user-data-format cloud-init",
    ));
    assert_eq!(
        pool["metadata"]["annotations"]["hostplane.dev/user-data-format"],
        "cloud-init"
    );

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut unread = command(&fleet, "user-data a");
    assert!(
        unread
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn on_a_terminal_a_deletion_asks_for_the_name() {
    let fleet = Fleet::new();
    stdout_of(&mut create(&fleet, "a --no-wait"));
    let answer = |text: &str| {
        let mut terminal = tool("script");
        terminal
            .env_clear()
            .env("KUBECONFIG", &fleet.server.admin_kubeconfig)
            .env("PROGRAM", HOSTPLANE);
        terminal.args([
            "-qec",
            &format!("\"$PROGRAM\" delete cluster a -n {}", fleet.namespace),
            "/dev/null",
        ]);
        let mut child = terminal
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        writeln!(child.stdin.as_ref().unwrap(), "{text}").unwrap();
        wait_for("the command to end", || child.try_wait().unwrap());
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    };
    assert_contains(answer("yes"), "nothing was deleted");
    assert!(fleet.get(HOSTED_CLUSTER, "a").is_some());
    assert_contains(answer("a"), "Cluster a is deleted");
    wait_until("its pool to go", || fleet.get(NODE_POOL, "a").is_none());
}
