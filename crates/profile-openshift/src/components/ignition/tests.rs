use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;
use serde_json::json;

use super::*;
use crate::publishing::tests::by;
use crate::testing::{Example, script};
use hostplane_engine::Blocked;

fn on(platform: &str, way: &str) -> Example {
    Example::new(
        json!({ "platform": { "type": platform }, "services": by(["NodePort", "NodePort", "NodePort", way]) }),
    )
}

fn has_certificate(parts: &Parts) -> bool {
    parts
        .objects
        .iter()
        .any(|object| object.id().name == OUTER_CERTIFICATE)
}

#[test]
fn the_certificate_and_the_proxy_wait_for_the_routes_host() {
    let example = on("None", "Route");
    let server = example.plan(&SERVER).unwrap();
    assert_eq!(
        server.body(kinds::ROUTE, IGNITION)["spec"]["to"]["name"],
        IGNITION_PROXY
    );
    assert!(!has_certificate(&server));
    assert!(
        example
            .plan(&PROXY)
            .err()
            .unwrap()
            .downcast_ref()
            .is_some_and(Blocked::is_waiting)
    );

    let example = example.with_all(server);
    assert!(has_certificate(&example.plan(&SERVER).unwrap()) && example.plan(&PROXY).is_ok());
}

#[test]
fn the_node_port_is_the_proxys_except_on_ibm_cloud() {
    let port = |example: &Example, component: &Declaration| {
        example
            .plan(component)
            .unwrap()
            .body(kinds::SERVICE, component.name.0)["spec"]["ports"][0]["nodePort"]
            .as_u64()
    };
    let example = on("None", "NodePort");
    assert_eq!(
        [port(&example, &SERVER), port(&example, &PROXY)],
        [None, Some(31000)]
    );

    let ibm = on("IBMCloud", "NodePort");
    assert!(!has_proxy(&ibm.config().unwrap()));
    let server = ibm.plan(&SERVER).unwrap();
    assert!(
        server
            .body(kinds::DEPLOYMENT, IGNITION)
            .to_string()
            .contains(OUTER_CERTIFICATE)
    );
    let moved = on("IBMCloud", "Route").with_all(server);
    assert_eq!(port(&moved, &SERVER), Some(31000));
    assert_eq!(
        moved.plan(&SERVER).unwrap().body(kinds::ROUTE, IGNITION)["spec"]["to"]["name"],
        IGNITION
    );
}

#[test]
fn the_feature_gate_reaches_the_servers_file_as_it_is() {
    let selection = json!({ "featureSet": "CustomNoUpgrade", "customNoUpgrade": { "enabled": ["`A` %s \\n"] } });
    let parts = Example::new(json!({ "configuration": { "featureGate": selection } }))
        .plan(&SERVER)
        .unwrap();
    let container = parts.container("fetch-feature-gate");
    assert_eq!(container["args"][3], GATE_FILE);

    let sandbox = script(&[]);
    let variables = [
        ("SCRIPT", WRITE_GATE),
        ("FEATURE_GATE_YAML", container["env"][0]["value"].text()),
    ];
    assert!(
        sandbox
            .run(r#"bash -c "$SCRIPT" write-gate gate"#, &variables)
            .status
            .success()
    );
    assert_eq!(
        yaml::documents(&sandbox.read("gate").unwrap()).unwrap()[0]["spec"],
        selection
    );
}

mod with_tools {
    use super::*;

    #[test]
    fn the_proxys_script_writes_what_haproxy_takes() {
        let sandbox = script(&[(
            "haproxy",
            r#"PATH=/usr/sbin:/usr/bin exec haproxy -dW -c "$@""#,
        )]);
        // As a user may supply it: without the last line break.
        let issue = r#"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout tls.key -out ca.crt &&
        printf %s "$(<ca.crt)" >tls.crt"#;
        assert!(sandbox.run(issue, &[]).status.success());
        let run = || {
            sandbox.run(
                r#"bash -c "$SCRIPT" proxy . 127.0.0.1:443 ca.crt "$PWD""#,
                &[("SCRIPT", RUN_PROXY)],
            )
        };
        assert!(run().status.success(), "{:?}", run());

        std::fs::remove_file(sandbox.path("tls.key")).unwrap();
        assert!(!run().status.success());
    }
}
