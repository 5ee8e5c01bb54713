//! What the commands print.

use super::*;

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
