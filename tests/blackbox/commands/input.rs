//! Flags and kubeconfigs, with their mistakes.

use super::*;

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
