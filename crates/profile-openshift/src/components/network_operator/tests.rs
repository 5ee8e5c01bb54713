use hostplane_control_plane::annotations::RESTART_DATE;
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use super::*;
use crate::components::guest_operators::tests::{invocation, mirrored, variable};
use crate::testing::{Example, script};

#[test]
fn the_kubeconfigs_lead_to_both_clusters_in_either_ip_family() {
    let parts = Example::new(json!({})).plan(&COMPONENT).unwrap();
    for (host, server) in [
        ("10.0.0.1", "https://10.0.0.1:443"),
        ("fd02::1", "https://[fd02::1]:443"),
    ] {
        let sandbox = script(&[]);
        sandbox.write("configs/hosted", "from an earlier attempt");
        let variables = [
            ("KUBERNETES_SERVICE_HOST", host),
            ("KUBERNETES_SERVICE_PORT", "443"),
        ];
        let output = sandbox.run(
            &invocation(parts.container("rewrite-config"), &[CONFIGS]),
            &variables,
        );
        assert!(output.status.success(), "{output:?}");
        let expected = [
            ("management", server, "clusters-demo", "serviceaccount"),
            (
                "hosted",
                "https://kube-apiserver:6443",
                GUEST_NAMESPACE,
                "hosted",
            ),
        ];
        for (name, server, namespace, token) in expected {
            let file = yaml::documents(&sandbox.read(&format!("configs/{name}")).unwrap())
                .unwrap()
                .remove(0);
            let (context, cluster, user) = (
                &file["contexts"][0],
                &file["clusters"][0],
                &file["users"][0],
            );
            assert_eq!(file["current-context"], context["name"]);
            let joined =
                json!({ "cluster": cluster["name"], "user": user["name"], "namespace": namespace });
            assert_eq!(context["context"], joined);
            assert_eq!(cluster["cluster"]["server"], server);
            assert_eq!(
                user["user"]["tokenFile"],
                format!("/var/run/secrets/kubernetes.io/{token}/token")
            );
        }
    }
}

#[test]
fn the_management_clusters_mirror_and_proxy_are_only_for_its_own_pods() {
    let mut example = mirrored(Example::new(json!({})), "ovn-kubernetes");
    example
        .settings
        .inherited_variables
        .push(("HTTPS_PROXY", "http://proxy.test".into()));
    let parts = example.plan(&COMPONENT).unwrap();
    let value = |name| variable(parts.container(NAME), name);
    assert_eq!(
        value("OVN_CONTROL_PLANE_IMAGE"),
        Some("mirror.test/ovn-kubernetes")
    );
    assert_eq!(value("OVN_IMAGE"), Some("source.test/ovn-kubernetes"));
    assert_eq!(
        (value("MGMT_HTTPS_PROXY"), value("HTTPS_PROXY")),
        (Some("http://proxy.test"), None)
    );
}

#[test]
fn the_restart_date_reaches_a_template_without_annotations() {
    let parts = Example::new(json!({}))
        .annotated(RESTART_DATE, "today")
        .plan(&COMPONENT)
        .unwrap();
    let live = json!({ "spec": { "template": { "metadata": { "labels": { "app": "a" } } } } });
    let mut steps = Vec::new();
    for action in &parts.actions {
        let id = &action.id;
        match action.presence {
            hostplane_engine::Presence::IfPresent => {
                let sent = action
                    .patch_for(&hostplane_engine::Live::<()>::new(id.kind, live.clone()))
                    .unwrap();
                assert_eq!(
                    sent["spec"]["template"]["metadata"]["annotations"][RESTART_DATE],
                    "today"
                );
                steps.push(format!("restart {}", id.name));
            }
            hostplane_engine::Presence::Absent => steps.push(format!("delete {id}")),
            _ => steps.push("another".into()),
        }
    }
    let expected = [
        "restart ovnkube-control-plane",
        "restart network-node-identity",
        "restart multus-admission-controller",
        "delete Service ovnkube-master-external",
        "delete Service ovnkube-master-internal",
        "delete Route ovnkube-sbdb",
    ];
    assert_eq!(steps, expected);
}

#[test]
fn only_operands_that_the_operator_makes_are_awaited() {
    let awaited = |spec: Value| {
        Example::new(spec)
            .plan(&COMPONENT)
            .unwrap()
            .awaited_operands
    };
    let bare = awaited(json!({})).unwrap();
    assert!(bare.contains("ovnkube") && bare.contains("multus") && !bare.contains("cloud-network"));
    let aws = json!({ "platform": { "type": "AWS", "aws": { "region": "us-east-1" } } });
    assert!(awaited(aws).unwrap().contains("cloud-network"));
    let foreign = json!({
        "networking": { "networkType": "Other" },
        "operatorConfiguration": { "clusterNetworkOperator": { "disableMultiNetwork": true } },
    });
    assert_eq!(awaited(foreign), None);
}
