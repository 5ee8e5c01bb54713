//! The life of a MachineDeployment.

use hostplane_api::node_pool::CURRENT_TEMPLATE;
use hostplane_api::workers::token::{EXPIRES_AT, REACHED};

use super::*;
use crate::support::server::PLAIN;
use crate::support::stdout_of;

const DEPLOYMENT: &Kind = kinds::MACHINE_DEPLOYMENT;
const CHECK: &Kind = kinds::MACHINE_HEALTH_CHECK;
const BOOTS_WITH: &[&str] = &["spec", "template", "spec", "bootstrap", "dataSecretName"];
const PAUSED: &[&str] = &["metadata", "annotations", "cluster.x-k8s.io/paused"];

pub fn agents() -> Value {
    json!({ "spec": { "replicas": 2, "platform": { "type": "Agent" } } })
}

fn on_aws() -> Scene {
    let roles = [
        "ingress",
        "imageRegistry",
        "storage",
        "network",
        "kubeCloudController",
        "nodePoolManagement",
    ];
    let roles = roles
        .into_iter()
        .chain(["controlPlaneOperator"])
        .map(|role| (format!("{role}ARN"), "arn"));
    let aws = json!({ "region": "eu-west-1", "rolesRef": Value::from_iter(roles) });
    Scene::new(&json!({ "spec": { "platform": { "type": "AWS", "aws": aws } } }))
}

fn template_of(deployment: &Value) -> String {
    deployment["spec"]["template"]["spec"]["infrastructureRef"]["name"]
        .text()
        .into()
}

/// Reports that every machine is as the deployment says.
pub fn roll_out(scene: &Scene) -> Value {
    let deployment = scene.plane.expect(DEPLOYMENT, NAME);
    scene
        .plane
        .patch_status(DEPLOYMENT, NAME, &rolled_out(&deployment));
    for condition in [
        "UpdatingVersion",
        "UpdatingConfig",
        "UpdatingPlatformMachineTemplate",
    ] {
        scene.expect(condition, "False/AsExpected", "");
    }
    deployment
}

#[test]
fn machines_are_replaced_for_a_new_version_or_template_and_for_nothing_else() {
    let scene = on_aws();
    let plane = &scene.plane;
    let tags = |key| json!([{ "key": key, "value": "yes" }]);
    let aws = json!({ "instanceType": "m5.large", "subnet": { "id": "subnet-1" }, "resourceTags": tags("old") });
    scene.create_pool(&json!({ "spec": {
        "replicas": 1,
        "release": { "image": "registry.example/kube-apiserver:v1.33.5" },
        "platform": { "type": "AWS", "aws": aws },
        "nodeLabels": { "example.com/old": "x" },
        "nodeDrainTimeout": "90s",
    }}));
    scene.expect("ValidPlatformImage", "False", "spec.platform.aws.ami");
    scene.change(&json!({ "platform": { "aws": { "ami": "ami-1" } } }));
    scene.expect("Ready", "False/Waiting", "generate the payload");
    assert_eq!(plane.get(DEPLOYMENT, NAME), None);

    let first = scene.generate_payload();
    let deployment = scene.expect_at(DEPLOYMENT, NAME, BOOTS_WITH, user_data(&first));
    let machine = &deployment["spec"]["template"]["spec"];
    assert_eq!(machine["version"], "v1.33.5");
    assert_eq!(
        machine["deletion"],
        json!({ "nodeDrainTimeoutSeconds": 90 })
    );
    let labels = json!({ "cluster.x-k8s.io/cluster-name": INFRA_ID, "infra-example-example": "infra-example-example" });
    assert_eq!(deployment["spec"]["selector"]["matchLabels"], labels);
    assert_eq!(
        deployment["spec"]["rollout"]["strategy"]["rollingUpdate"],
        json!({ "maxSurge": 1, "maxUnavailable": 0 })
    );
    scene.expect("UpdatingVersion", "True", "1.33.5");
    scene.expect("Reconciling", "True", "1.33.5");
    scene.expect("AllMachinesReady", "False/NotFound", "");

    scene.create_machine("one", &deployment);
    create(
        plane,
        kinds::AWS_MACHINE,
        json!({ "metadata": { "name": "one" }, "spec": { "instanceType": "m5.large" } }),
    );
    let unready = [
        condition("Ready", "False", "Slow", ""),
        condition("InfrastructureReady", "False", "Quota", "no vCPU"),
    ];
    plane.patch_status(kinds::MACHINE, "one", &json!({ "conditions": unready }));
    scene.expect(
        "AllMachinesReady",
        "False/Quota",
        "Machine one: Quota: no vCPU",
    );
    roll_out(&scene);
    scene.expect("Ready", "True/AsExpected", "");
    assert_eq!(scene.pool()["status"]["replicas"], 1);
    assert_eq!(scene.pool().condition("Reconciling"), None);
    scene.expect_at(
        kinds::AWS_MACHINE,
        "one",
        &["spec", "additionalTags", "old"],
        "yes",
    );

    // Labels, taints and tags change on the running machine. Cluster API's own fields stay.
    let theirs = json!({ "cluster.x-k8s.io/deployment-name": NAME });
    let theirs = json!({ "selector": { "matchLabels": theirs }, "template": { "metadata": { "labels": theirs } } });
    let deployment = plane.patch(DEPLOYMENT, NAME, &json!({ "spec": theirs }));
    scene.change(&json!({
        "nodeLabels": { "example.com/old": null, "example.com/new": "" },
        "taints": [{ "key": "a", "value": "b", "effect": "NoExecute" }],
        "platform": { "aws": { "resourceTags": tags("new") } },
    }));
    let tagged = scene.expect_at(
        kinds::AWS_MACHINE,
        "one",
        &["spec", "additionalTags", "new"],
        "yes",
    );
    assert!(tagged["spec"]["additionalTags"]["old"].is_null());
    let machine = plane.expect(kinds::MACHINE, "one");
    let label = |key| {
        machine.label(&format!(
            "managed.hypershift.openshift.io.example.com/{key}"
        ))
    };
    assert_eq!([label("old"), label("new")], [None, Some("")]);
    let taints = machine.annotation("hypershift.openshift.io/nodePoolTaints");
    assert_eq!(
        taints,
        Some(r#"[{"key":"a","value":"b","effect":"NoExecute"}]"#)
    );
    let old_template = template_of(&deployment);
    let template = plane.expect(kinds::AWS_MACHINE_TEMPLATE, &old_template);
    assert_eq!(
        template["metadata"]["generation"], 1,
        "providers refuse a change to a template"
    );
    scene.assert_settled();
    assert_eq!(plane.expect(DEPLOYMENT, NAME)["spec"], deployment["spec"]);

    // An upgrade with its boot image is one rollout, which waits for the payload. Scaling does not.
    scene.change(&json!({
        "replicas": 2,
        "release": { "image": "registry.example/kube-apiserver:v1.34.3" },
        "platform": { "aws": { "ami": "ami-2" } },
    }));
    let held = scene.expect_at(DEPLOYMENT, NAME, &["spec", "replicas"], 2);
    assert_eq!(held["spec"]["template"], deployment["spec"]["template"]);
    let second = scene.generate_payload();
    let moved = scene.expect_at(DEPLOYMENT, NAME, BOOTS_WITH, user_data(&second));
    assert_ne!(template_of(&moved), old_template);
    scene.pass();
    scene.expect(
        "UpdatingPlatformMachineTemplate",
        "True",
        &template_of(&moved),
    );
    assert_eq!(scene.pool()["status"]["version"], "1.33.5");

    roll_out(&scene);
    assert_eq!(scene.pool()["status"]["version"], "1.34.3");
    assert_eq!(
        scene.pool().annotation(CURRENT_TEMPLATE).unwrap(),
        template_of(&moved)
    );
    scene.expect_gone(kinds::AWS_MACHINE_TEMPLATE, &old_template);
    assert!(
        plane
            .expect(kinds::SECRET, &token(&first))
            .annotation(EXPIRES_AT)
            .is_some()
    );
    assert!(
        plane.get(kinds::SECRET, &user_data(&first)).is_some(),
        "a Machine still uses it"
    );
    plane.delete(kinds::MACHINE, "one");
    scene.expect_gone(kinds::SECRET, &user_data(&first));

    scene.change(&json!({ "nodeDrainTimeout": null }));
    let deletion = ["spec", "template", "spec", "deletion"];
    scene.expect_at(DEPLOYMENT, NAME, &deletion, Value::Null);
}

#[test]
fn a_pool_is_scaled_repaired_paused_and_deleted() {
    let scene = Scene::new(&json!({ "metadata": { "annotations": {
        "hypershift.openshift.io/machine-health-check-max-unhealthy": "40%",
        "hypershift.openshift.io/machine-health-check-node-startup-timeout": "1h",
    }}}));
    let Scene { fleet, plane, .. } = &scene;
    let mut pool = agents();
    merge(
        &mut pool,
        &json!({
            "metadata": { "annotations": {
                "hypershift.openshift.io/machine-health-check-timeout": "soon",
                "hypershift.openshift.io/machine-health-check-node-startup-timeout": "5m",
            }},
            "spec": { "replicas": null, "autoScaling": { "min": 2, "max": 5 }, "management": { "autoRepair": true } },
        }),
    );
    scene.create_pool(&pool);
    let hash = scene.generate_payload();
    let replicas = |count: u32| scene.expect_at(DEPLOYMENT, NAME, &["spec", "replicas"], count);
    let range = |deployment: Value| {
        let size = |end| format!("cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size");
        ["min", "max"].map(|end| deployment.annotation(&size(end)).unwrap().to_owned())
    };
    assert_eq!(range(replicas(2)), ["2", "5"]);
    plane.patch(DEPLOYMENT, NAME, &json!({ "spec": { "replicas": 4 } }));
    scene.assert_settled();
    assert_eq!(plane.expect(DEPLOYMENT, NAME)["spec"]["replicas"], 4);
    scene.change(&json!({ "autoScaling": { "max": 3 } }));
    replicas(3);
    scene.change(&json!({ "autoScaling": null, "replicas": 0 }));
    assert_eq!(range(replicas(0)), ["0", "0"]);
    stdout_of(fleet.server.kubectl().args([
        "-n",
        &fleet.namespace,
        "scale",
        "np",
        NAME,
        "--replicas=1",
    ]));
    let deployment = replicas(1);

    scene.expect("AutorepairEnabled", "False", "waiting for a machine");
    assert_eq!(plane.get(CHECK, NAME), None);
    plane.patch(
        kinds::SECRET,
        &token(&hash),
        &json!({ "metadata": { "annotations": { REACHED: "True" } } }),
    );
    scene.expect("AutorepairEnabled", "True", "");
    let check = plane.expect(CHECK, NAME)["spec"].take();
    let settings = [
        &check["remediation"]["triggerIf"]["unhealthyLessThanOrEqualTo"],
        &check["checks"]["nodeStartupTimeoutSeconds"],
        &check["checks"]["unhealthyNodeConditions"][1]["timeoutSeconds"],
    ];
    assert_eq!(json!(settings), json!(["40%", 300, 960]));

    // A pause holds changes back, and the status goes on.
    scene.change(
        &json!({ "pausedUntil": "true", "replicas": 7, "management": { "autoRepair": false } }),
    );
    scene.expect("ReconciliationActive", "False/ReconciliationPaused", "");
    scene.expect_at(CHECK, NAME, PAUSED, "true");
    scene.create_machine("one", &deployment);
    plane.patch_status(
        kinds::MACHINE,
        "one",
        &json!({ "conditions": [condition("NodeHealthy", "False", "Down", "")] }),
    );
    scene.expect("AllNodesHealthy", "False/Down", "Machine one");
    assert_eq!(
        scene.expect_at(DEPLOYMENT, NAME, PAUSED, "true")["spec"]["replicas"],
        1
    );
    // Nothing but the time ends this one.
    let end = hostplane_engine::conditions::now() + jiff::SignedDuration::from_secs(3);
    scene.change(&json!({ "pausedUntil": end }));
    assert_eq!(replicas(7).annotation(PAUSED[2]), None);
    scene.expect_gone(CHECK, NAME);

    // Deletion lifts a pause, and keeps the Secrets until the last Machine has gone.
    plane.patch(
        DEPLOYMENT,
        NAME,
        &json!({ "metadata": { "finalizers": ["cluster.x-k8s.io/test"] } }),
    );
    scene.change(&json!({ "pausedUntil": "true" }));
    scene.expect_at(DEPLOYMENT, NAME, PAUSED, "true");
    fleet.delete(kinds::NODE_POOL, NAME);
    scene.expect(
        "Ready",
        "False/Waiting",
        "deletion of MachineDeployment example",
    );
    assert_eq!(plane.expect(DEPLOYMENT, NAME).annotation(PAUSED[2]), None);
    plane.patch(
        DEPLOYMENT,
        NAME,
        &json!({ "metadata": { "finalizers": null } }),
    );
    scene.expect("Ready", "False/Waiting", "deletion of Machine one");
    assert_eq!(scene.names(kinds::SECRET).len(), 2);
    plane.delete(kinds::MACHINE, "one");
    wait_until("the pool to go", || {
        fleet.get(kinds::NODE_POOL, NAME).is_none()
    });
    for kind in [
        kinds::SECRET,
        kinds::CONFIG_MAP,
        kinds::AGENT_MACHINE_TEMPLATE,
    ] {
        assert_eq!(scene.names(kind), [""; 0]);
    }
}

#[test]
fn without_cluster_api_a_pool_says_so_and_can_be_deleted() {
    let scene = Scene::of(Fleet::on(&PLAIN), &json!({}));
    scene.create_pool(&agents());
    scene.expect(
        "ClusterAPIAvailable",
        "False/NotFound",
        "no MachineDeployment (cluster.x-k8s.io)",
    );
    scene.expect("Ready", "False/Waiting", "AgentMachineTemplate");
    scene.fleet.delete(kinds::NODE_POOL, NAME);
    wait_until("the pool to go", || {
        scene.fleet.get(kinds::NODE_POOL, NAME).is_none()
    });
    assert_eq!(scene.names(kinds::SECRET), [""; 0]);
}
