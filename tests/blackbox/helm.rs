//! The Helm chart, on an API server that has nothing of ours. `local` has it on real pods.

use std::process::Command;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use crate::support::fleet::example_of;
use crate::support::helm::{Helm, chart};
use crate::support::hosted::Hosted;
use crate::support::process::tool;
use crate::support::server::Server;
use crate::support::{assert_contains, error_of, hostplane, project_file, stdout_of};

const IMAGE: &str = "--set=image.repository=registry.example/hostplane,image.tag=1";
const THEIRS: &str = "controlplanecomponents.hypershift.openshift.io";
const OURS: &str = "controlplanerestores.hostplane.dev";

/// In one order, and without what only one tool needs.
fn objects(command: &mut Command) -> Vec<Value> {
    let mut objects = yaml::documents(&stdout_of(command)).unwrap();
    objects.retain(|object| object["kind"] != "Namespace");
    for object in &mut objects {
        if object.annotation("helm.sh/resource-policy").is_some() {
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .remove("annotations");
        }
    }
    objects.sort_by_key(|object| format!("{} {}", object["kind"], object.name()));
    objects
}

#[test]
fn the_chart_renders_what_install_applies() {
    let helm = Helm::offline();
    stdout_of(&mut helm.command("lint --strict CHART"));
    let render = |flags: &str| {
        objects(&mut helm.command(&format!("template hostplane CHART {IMAGE} {flags}")))
    };
    for (values, flags) in [
        ("-n=hostplane", "-n=hostplane"),
        (
            "-n=other --set=replicas=3,scope=a,pullSecret=b,extraArgs={--controllers=nodepool}",
            "-n=other --replicas=3 --scope=a --pull-secret-name=b -- --controllers=nodepool",
        ),
        (
            "-n=hostplane --set=shared.hypershiftCRDs=false",
            "--no-crds",
        ),
    ] {
        let mut install = hostplane();
        install.args([
            "install",
            "--dry-run",
            "--image=registry.example/hostplane:1",
        ]);
        assert!(
            render(values) == objects(install.args(flags.split(' '))),
            "{values}"
        );
    }

    let monitoring = objects(
        tool("kubectl")
            .arg("kustomize")
            .arg(project_file("deploy/monitoring")),
    );
    let rendered = render("-n=hostplane --set=monitoring.enabled=true");
    assert!(monitoring.len() == 3 && monitoring.iter().all(|one| rendered.contains(one)));

    // As Argo CD renders it beside HyperShift.
    let beside = render("--api-versions=certificates.hypershift.openshift.io/v1alpha1");
    let is_theirs =
        |one: &Value| one["kind"] == "PriorityClass" || one.name().ends_with("openshift.io");
    assert!(!beside.iter().any(is_theirs) && beside.iter().any(|one| one.name() == OURS));

    for (value, complaint) in [
        ("replica=2", "replica"),
        ("replicas=two", "replicas"),
        ("scope=A", "scope"),
        ("image.repository=a.example/b:1", "repository"),
        ("image.repository=", "image.repository is required"),
        (
            "extraArgs={--scope=a}",
            "use the values scope and pullSecret",
        ),
    ] {
        let line = format!("template hostplane CHART {IMAGE} --set={value}");
        assert_contains(error_of(&mut helm.command(&line)), complaint);
    }
}

#[test]
fn an_installed_operator_moves_to_helm_and_its_guards_outlive_the_release() {
    let server: &Server = Box::leak(Server::bare().into());
    let home = Hosted::at(server, "hostplane".into(), "nobody".into());
    let helm = Helm::on(&server.admin_kubeconfig);
    let run = |line: &str| stdout_of(&mut helm.command(line));
    let refuses = |line: &str, why| assert_contains(error_of(&mut helm.command(line)), why);
    let command = |line: &str| {
        let mut command = hostplane();
        command
            .env("KUBECONFIG", &server.admin_kubeconfig)
            .current_dir(&helm.home);
        command.args(line.split(' '));
        command
    };
    let operator = || home.expect(kinds::DEPLOYMENT, "operator")["spec"].take();
    let definition = |name| home.expect(kinds::DEFINITION, name);
    refuses(
        &format!("install hostplane CHART {IMAGE} --set=shared.enabled=false"),
        "no other installation",
    );

    home.api.define_without_schema(kinds::COMPONENT);
    let theirs = definition(THEIRS)["spec"].take();
    helm.write(
        "config.json",
        r#"{"auths":{"registry.example":{"auth":"YTpi"}}}"#,
    );
    let install = "install --image=registry.example/hostplane:1 --no-wait";
    stdout_of(&mut command(&format!(
        "{install} --scope=a --replicas=2 --pull-secret=config.json -- --controllers=nodepool"
    )));
    let installed = operator();
    assert_eq!(installed["replicas"], 2);
    assert_eq!(
        installed["template"]["spec"]["imagePullSecrets"][0]["name"],
        "pull-secret"
    );
    assert_contains(home.secret_text("pull-secret", ".dockerconfigjson"), "YTpi");
    stdout_of(&mut command(install));
    assert_eq!(
        operator(),
        installed,
        "an upgrade keeps what it is not told"
    );
    server.define(&[]);
    let mut cluster = example_of(kinds::HOSTED_CLUSTER);
    cluster["metadata"] =
        json!({ "name": "a", "annotations": { "hypershift.openshift.io/scope": "a" } });
    home.create(kinds::HOSTED_CLUSTER, &cluster);

    stdout_of(&mut command("move-to-helm --release=mistyped"));
    helm.write("values.yaml", stdout_of(&mut command("move-to-helm")));
    refuses(
        &format!("install hostplane CHART -n=hostplane {IMAGE}"),
        "abandon HostedCluster hostplane/a",
    );
    run("install hostplane CHART -n=hostplane -f=values.yaml");
    assert_eq!(operator(), installed, "the move restarts no pod");
    for line in [install, "uninstall", "move-to-helm --release=other"] {
        assert_contains(
            error_of(&mut command(line)),
            "belongs to the Helm release hostplane",
        );
    }

    // A later chart, whose CRDs all differ. No field is still held by `install`.
    stdout_of(
        Command::new("cp")
            .arg("-r")
            .arg(chart())
            .arg(helm.home.path().join("later")),
    );
    for file in ["crds/crds.yaml", "operator/crds.yaml"] {
        let text = std::fs::read_to_string(chart().join("files/install").join(file)).unwrap();
        helm.write(
            &format!("later/files/install/{file}"),
            text.replace("name: Age", "name: Later"),
        );
    }
    run(
        "upgrade hostplane later -n=hostplane -f=values.yaml --set=image.tag=2,pullSecret=,replicas=1",
    );
    let pod = operator()["template"]["spec"].take();
    assert_eq!(
        pod["containers"][0]["image"],
        "registry.example/hostplane:2"
    );
    assert!(pod["imagePullSecrets"].is_null());
    for name in [OURS, "hostedclusters.hypershift.openshift.io"] {
        assert_contains(definition(name)["spec"].to_string(), r#""Later""#);
    }

    let second = format!("install second CHART -n=second --create-namespace {IMAGE}");
    refuses(
        &format!("{second} --set=scope=a"),
        "takes the same clusters",
    );
    refuses(&format!("{second} --set=scope=b"), "cannot be imported");
    run(&format!("{second} --set=scope=b,shared.enabled=false"));
    run("uninstall second -n=second");

    let shared = || {
        let kinds = [
            kinds::DEFINITION,
            kinds::ADMISSION_POLICY,
            kinds::ADMISSION_POLICY_BINDING,
            kinds::PRIORITY_CLASS,
        ];
        let all = kinds.into_iter().flat_map(|kind| home.list(kind));
        Vec::from_iter(all.map(|object| (object.uid().to_owned(), object.is_being_deleted())))
    };
    let before = shared();
    run("uninstall hostplane -n=hostplane");
    assert_eq!(shared(), before);
    assert!(home.get(kinds::DEPLOYMENT, "operator").is_none());
    assert!(
        home.get(kinds::CLUSTER_ROLE, "hostplane-operator")
            .is_none()
    );
    assert!(home.get(kinds::HOSTED_CLUSTER, "a").is_some());
    run("install hostplane CHART -n=hostplane -f=values.yaml");
    assert_eq!(operator(), installed);
    assert_eq!(definition(THEIRS)["spec"], theirs);
    server.stop();
}
