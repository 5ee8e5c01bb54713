//! What needs no running operator.

use std::fs;

use super::*;
use crate::support::server::WITH_ADD_ONS;
use crate::support::{assert_contains, error_of};

fn render(patch: &Value) -> (Command, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, example(patch).to_string()).unwrap();
    let mut command = hostplane();
    command.arg("render").arg(file.path());
    (command, file)
}

#[test]
fn the_crd_is_that_of_the_types() {
    let stored = fs::read_to_string(project_file("deploy/agent-service/crd/crd.yaml")).unwrap();
    let printed = stdout_of(hostplane().args(["crds", "--agent-service"]));
    assert!(
        stored == printed,
        "run `cargo run -- crds --agent-service > deploy/agent-service/crd/crd.yaml`"
    );
}

#[test]
fn render_prints_what_an_api_server_accepts_and_no_secret() {
    let must_gather = json!([
        { "openshiftVersion": "4.21.3", "name": "ocp", "url": "a" },
        { "openshiftVersion": "4.21.3", "name": "cnv", "url": "b" },
        { "openshiftVersion": "4.21.3", "cpuArchitecture": "arm64", "name": "ocp", "url": "c" },
    ]);
    let spec = json!({ "iPXEHTTPRoute": "enabled", "mirrorRegistryRef": { "name": "mirror" }, "mustGatherImages": must_gather });
    let (mut command, file) = render(&json!({ "spec": spec }));
    let plain = stdout_of(&mut command);
    assert_contains(&plain, "generated once: Secret postgres");
    assert_contains(
        &plain,
        r#"{"4.21":{"cnv":"b","ocp":"a"},"4.21.3-arm64":{"ocp":"c"}}"#
            .replace('"', "\\\"")
            .as_str(),
    );
    assert!(
        plain.contains("\nkind: Ingress")
            && !plain.contains("\nkind: Route")
            && !plain.contains("\nkind: Secret")
    );

    fs::write(&file, stdout_of(command.arg("--openshift"))).unwrap();
    let accepted = stdout_of(
        WITH_ADD_ONS
            .kubectl()
            .args(["apply", "--validate=strict", "--dry-run=server", "-f"])
            .arg(file.path()),
    );
    assert_contains(
        accepted,
        "route.route.openshift.io/assisted-image-service-ipxe",
    );
}

#[test]
fn render_refuses_what_the_operator_would() {
    let cases = [
        (
            json!({ "metadata": { "name": "other" } }),
            "only the name agent",
        ),
        (
            json!({ "spec": { "databaseStorage": null } }),
            "databaseStorage",
        ),
        (
            json!({ "spec": { "databaseStorage": { "resources": "many" } } }),
            "expected at least 1Gi",
        ),
        (
            json!({ "spec": { "iPXEHTTPRoute": "on" } }),
            "spec.iPXEHTTPRoute",
        ),
        (
            json!({ "spec": { "ingress": { "imageServiceHostname": "https://a" } } }),
            "spec.ingress.imageServiceHostname",
        ),
    ];
    for (patch, cause) in cases {
        let (mut command, _file) = render(&patch);
        assert_contains(error_of(&mut command), cause);
    }
}

#[test]
fn the_operator_names_the_variable_that_it_cannot_use() {
    let start = |variables: &[(&str, &str)]| {
        error_of(
            hostplane()
                .arg("agent-service-operator")
                .envs(variables.to_vec()),
        )
    };
    assert_contains(start(&[]), "NAMESPACE is required");
    assert_contains(start(&[("NAMESPACE", "a")]), "OS_IMAGES is required");
    assert_contains(
        start(&[("NAMESPACE", "a"), ("OS_IMAGES", "{")]),
        "invalid OS_IMAGES",
    );
}
