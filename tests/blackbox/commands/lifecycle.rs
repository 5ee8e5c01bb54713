//! Creating, looking at and deleting a cluster.

use super::*;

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
fn a_creation_waits_while_reconciliation_fails_although_the_cluster_is_available() {
    let fleet = Fleet::new();
    let mut creating = Process::start(&mut create(&fleet, "a --no-node-pool"));
    wait_for("the cluster", || fleet.get(HOSTED_CLUSTER, "a"));
    let conditions = [
        condition("Available", "True", ""),
        condition("ReconciliationSucceeded", "False", "it cannot move"),
    ];
    fleet.patch_status(HOSTED_CLUSTER, "a", &json!({ "conditions": conditions }));
    creating.wait_for_output("it cannot move");
    fleet.delete_cluster("a");
    assert_eq!(creating.wait().code(), Some(1));
    assert_contains(creating.output(), "was deleted meanwhile");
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
