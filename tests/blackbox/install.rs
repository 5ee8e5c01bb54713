//! `hostplane install`, on an API server that has nothing of ours.

use std::process::Command;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use crate::support::fleet::example_of;
use crate::support::hosted::Hosted;
use crate::support::operator::{IMAGE, Operator};
use crate::support::process::Process;
use crate::support::server::Server;
use crate::support::{assert_contains, error_of, hostplane, project_file, stdout_of, wait_until};

fn install(server: &Server, flags: &[&str]) -> Command {
    let mut command = hostplane();
    command
        .env("KUBECONFIG", &server.admin_kubeconfig)
        .args(["install", "--image", IMAGE])
        .args(flags);
    command
}

fn view(server: &'static Server, namespace: &str) -> Hosted {
    Hosted::at(
        server,
        namespace.into(),
        format!("system:serviceaccount:{namespace}:operator"),
    )
}

fn arguments(home: &Hosted) -> Value {
    home.expect(kinds::DEPLOYMENT, "operator")["spec"]["template"]["spec"]["containers"][0]["args"]
        .take()
}

#[test]
fn a_dry_run_prints_what_kustomize_makes_of_deploy() {
    let sorted = |text: String| {
        let mut objects = yaml::documents(&text).unwrap();
        // kustomize does not know that these have no namespace. The API server drops it.
        for policy in objects
            .iter_mut()
            .filter(|object| object["kind"].text().contains("AdmissionPolicy"))
        {
            policy["metadata"]
                .as_object_mut()
                .unwrap()
                .remove("namespace");
        }
        objects.sort_by_key(|object| format!("{} {}", object["kind"], object.name()));
        objects
    };
    let printed = |flags: &[&str]| {
        sorted(stdout_of(
            hostplane()
                .args(["install", "--dry-run", "--image=hostplane:latest"])
                .args(flags),
        ))
    };
    let built = |path| {
        sorted(stdout_of(
            crate::support::process::tool("kubectl")
                .arg("kustomize")
                .arg(project_file(path)),
        ))
    };
    assert!(printed(&[]) == built("deploy"));
    assert!(printed(&["--no-crds"]) == built("deploy/operator"));
}

#[test]
fn it_installs_upgrades_and_keeps_out_of_other_operators_way() {
    let server: &Server = Box::leak(Server::bare().into());
    let (home, theirs) = (view(server, "hostplane"), view(server, "hypershift"));
    let refuses =
        |flags: &[&str], why: &str| assert_contains(error_of(&mut install(server, flags)), why);

    // HyperShift, with one of its CRDs.
    theirs.create(
        kinds::NAMESPACE,
        &json!({ "metadata": { "name": "hypershift" } }),
    );
    let container = json!({ "name": "operator", "image": "theirs", "command": ["/usr/bin/hypershift-operator"], "args": ["run"] });
    let labels = json!({ "name": "operator" });
    let template =
        json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
    let spec = json!({ "selector": { "matchLabels": labels }, "template": template });
    theirs.create(
        kinds::DEPLOYMENT,
        &json!({ "metadata": { "name": "operator" }, "spec": spec }),
    );
    theirs.api.define_without_schema(kinds::COMPONENT);
    let their_crd = || {
        theirs.expect(
            kinds::DEFINITION,
            "controlplanecomponents.hypershift.openshift.io",
        )["spec"]
            .take()
    };
    let before = their_crd();
    refuses(&[], "pass --scope");
    refuses(
        &["--scope=ours", "-n", "hypershift"],
        "that of HyperShift's operator",
    );
    refuses(&["--", "--scope", "ours"], "goes before");
    refuses(
        &["--scope=ours", "--", "--controlers=nodepool"],
        "--controlers",
    );
    let bystander = json!({ "kind": "ServiceAccount", "name": "operator", "namespace": "overlay" });
    let role = json!({ "kind": "ClusterRole", "name": "hostplane-operator" });
    let binding = json!({ "metadata": { "name": "hostplane-operator" }, "roleRef": role, "subjects": [bystander] });
    home.create(kinds::CLUSTER_ROLE_BINDING, &binding);
    refuses(&["--scope=ours"], r#"of namespace "overlay""#);
    home.delete(kinds::CLUSTER_ROLE_BINDING, "hostplane-operator");
    assert!(home.get(kinds::NAMESPACE, "hostplane").is_none());

    let mut installing = Process::start(&mut install(
        server,
        &["--scope=ours", "--", "--controllers=hostedcluster"],
    ));
    installing.wait_for_output("0 of 1 replicas ready");
    home.report_ready(kinds::DEPLOYMENT, "operator");
    assert!(installing.wait().success());
    assert_contains(
        installing.output(),
        "ENABLE_HOSTEDCLUSTERS_ANNOTATION_SCOPING=true",
    );
    assert_eq!(their_crd(), before);

    // An upgrade keeps the flags, and with them and the installed rights the operator does its work.
    stdout_of(&mut install(server, &["--no-wait"]));
    assert_eq!(
        arguments(&home),
        json!(["--scope=ours", "--controllers=hostedcluster"])
    );
    server.define(&[]);
    let mut command = hostplane();
    command
        .args(["operator", "--image", IMAGE])
        .args(arguments(&home).items().iter().map(Fields::text));
    let operator = Operator::start(command.env("KUBECONFIG", &home.kubeconfig)).started();
    let mut cluster = example_of(kinds::HOSTED_CLUSTER);
    cluster["metadata"] =
        json!({ "name": "a", "annotations": { "hypershift.openshift.io/scope": "ours" } });
    home.put_secret(
        "example-pull-secret",
        &[(".dockerconfigjson", br#"{"auths":{}}"#)],
    );
    home.create(kinds::HOSTED_CLUSTER, &cluster);
    view(server, "hostplane-a").expect(kinds::CONTROL_PLANE, "a");

    refuses(&["--scope=other"], "abandon HostedCluster hostplane/a");
    refuses(&["--scope=ours", "-n", "second"], "takes the same clusters");
    stdout_of(&mut install(
        server,
        &["--scope=other", "-n", "second", "--no-wait"],
    ));
    assert_eq!(arguments(&view(server, "second")), json!(["--scope=other"]));
    assert_eq!(
        home.expect(kinds::CLUSTER_ROLE_BINDING, "hostplane-operator")["subjects"][0]["namespace"],
        "hostplane"
    );
    stdout_of(&mut install(server, &["--reset-flags", "--no-wait"]));
    assert_eq!(arguments(&home), json!(["--scope=ours"]));

    drop(operator);
    uninstalling_leaves_the_cluster_and_what_guards_it(server);
    server.stop();
}

fn uninstalling_leaves_the_cluster_and_what_guards_it(server: &'static Server) {
    let uninstall = |namespace: &str| {
        let mut command = hostplane();
        command
            .env("KUBECONFIG", &server.admin_kubeconfig)
            .args(["uninstall", "-n", namespace]);
        command
    };
    let (home, inside) = (view(server, "hostplane"), view(server, "hostplane-a"));
    let guards = || home.list(kinds::ADMISSION_POLICY).len();
    let installed = guards();
    assert_contains(error_of(&mut uninstall("hypershift")), "is not ours");
    for namespace in ["hostplane", "second"] {
        stdout_of(&mut uninstall(namespace));
        assert!(
            view(server, namespace)
                .get(kinds::DEPLOYMENT, "operator")
                .is_none()
        );
    }
    assert_eq!(home.get(kinds::CLUSTER_ROLE, "hostplane-operator"), None);
    assert!(installed > 0 && guards() == installed);
    assert!(
        !home.expect(kinds::HOSTED_CLUSTER, "a").is_being_deleted()
            && !inside.expect(kinds::CONTROL_PLANE, "a").is_being_deleted()
    );

    stdout_of(&mut install(server, &["--no-wait"]));
    assert_eq!(
        arguments(&home),
        json!(["--scope=ours"]),
        "the arguments outlive the operator"
    );

    // With the last cluster and the last operator gone, so do the policies and the CRDs that are ours.
    for (place, kind) in [
        (&home, kinds::HOSTED_CLUSTER),
        (&inside, kinds::CONTROL_PLANE),
    ] {
        place.confirm_deletion(kind, "a", "a");
        place.patch(kind, "a", &json!({ "metadata": { "finalizers": null } }));
        place.delete(kind, "a");
    }
    view(server, "hypershift").delete(kinds::DEPLOYMENT, "operator");
    stdout_of(&mut uninstall("hostplane"));
    wait_until("our CRDs to go", || home.list(kinds::DEFINITION).len() == 1);
    assert_eq!(guards(), 0);
}
