//! A Cluster of a ClusterClass, with our control plane and the stock kubeadm bootstrap provider.

use std::fs;

use hostplane_engine::object::Fields;
use serde_json::json;

use super::infrastructure::Infrastructure;
use super::{Management, has_workers, holds};
use crate::local::chaos::Patient;
use crate::local::cluster::Kubectl;
use crate::local::workloads;
use crate::support::{assert_contains, project_file, stdout_of};

pub fn run(management: &Management) {
    let Management { earlier, later, .. } = management;
    let guest = Patient::named(&management.local, "classy");
    let clusters = &guest.clusters;
    let infrastructure = Infrastructure::new(&guest, clusters, "cloud-init");
    install_provider(management);
    the_template_for_clusterctl_is_admitted(management, clusters);

    let class = project_file("tests/blackbox/local/cluster_api/class.yaml");
    stdout_of(clusters.command("apply --filename").arg(class));
    let workers = json!([{ "class": "workers", "name": "a", "replicas": 1 }]);
    clusters.apply(&json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "Cluster",
        "metadata": { "name": guest.name },
        "spec": {
            "clusterNetwork": { "pods": { "cidrBlocks": ["10.64.0.0/16"] }, "services": { "cidrBlocks": ["10.95.0.0/16"] } },
            "topology": { "classRef": { "name": "local" }, "version": earlier, "workers": { "machineDeployments": workers } },
        },
    }));
    let cluster = || clusters.get("cluster classy");
    infrastructure.run_until("showed admission's refusal on the Cluster", || {
        let available = cluster().condition("ControlPlaneAvailable").cloned();
        let message = available.unwrap_or_default()["message"].take();
        message.text().contains("neither an official repository")
    });
    offer_the_local_registry(clusters);

    let settle = |what, version: &str| {
        infrastructure.run_until(what, || {
            let cluster = cluster();
            holds(&cluster, "Available")
                && cluster["status"]["workers"]["availableReplicas"] == 1
                && clusters.list("machines").len() == 1
                && has_workers(&guest, 1, version)
        });
        assert_contains(guest.hosted.run("get --raw=/version"), version);
    };
    settle("had a worker", earlier);
    let node = guest.hosted.list("nodes").remove(0);
    assert_eq!(node["spec"]["podCIDR"], "10.64.0.0/24");
    workloads::start_pod(&guest.hosted, "client", node.name());
    workloads::a_pod_reaches_the_api_with_its_service_account(&guest.hosted);
    let patched = guest.inside.list("pods --selector=of-cluster=classy");
    assert!(!patched.is_empty(), "the class's patch reached no pod");

    let upgrade = json!({ "spec": { "topology": { "version": later } } });
    clusters.run(&format!(
        "patch cluster classy --type=merge --patch={upgrade}"
    ));
    settle("was upgraded", later);
    assert_eq!(infrastructure.drained.get(), 1);

    clusters.run("delete cluster classy --wait=false");
    infrastructure.run_until("was deleted", || {
        let left = "get cluster-api,agentclusters,agentmachines,agentmachinetemplates,\
                    hostedclusters,secrets,namespaces --output=name";
        !clusters.run(left).contains("classy")
    });
    assert_eq!(management.local.pids().len(), 1, "a worker is left");
}

/// As the guide does it with Kustomize.
fn install_provider(management: &Management) {
    let (local, kubectl) = (
        &management.local,
        management.local.kubectl("management", "hostplane"),
    );
    let operator = kubectl.get("deployment operator");
    let image = operator["spec"]["template"]["spec"]["containers"][0]["image"].text();
    let overlay = local.scratch.path().join("overlay");
    fs::create_dir(&overlay).unwrap();
    std::os::unix::fs::symlink(project_file("deploy"), overlay.join("deploy")).unwrap();
    let (name, tag) = image.rsplit_once(':').unwrap();
    let images = json!([{ "name": "hostplane", "newName": name, "newTag": tag }]);
    let kustomization = json!({ "resources": ["deploy/cluster-api"], "images": images });
    fs::write(
        overlay.join("kustomization.yaml"),
        kustomization.to_string(),
    )
    .unwrap();

    let kubectl = local.kubectl("management", "hostplane-cluster-api");
    stdout_of(kubectl.command("apply --kustomize").arg(overlay));
    kubectl.eventually("ran the provider", || {
        kubectl.get("deployment provider")["status"]["readyReplicas"] == 1
    });
}

fn offer_the_local_registry(management: &Kubectl) {
    management.apply(&json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": { "name": "offers" },
        "rules": [{
            "apiGroups": ["admission.hostplane.dev"],
            "verbs": ["use"],
            "resources": ["repositories"],
            "resourceNames": ["10.250.0.1:5000/kube-apiserver"],
        }],
    }));
    management.run(
        "create clusterrolebinding offers --clusterrole=offers --serviceaccount=hostplane-cluster-api:provider",
    );
}

fn the_template_for_clusterctl_is_admitted(management: &Management, clusters: &Kubectl) {
    let template = project_file("deploy/cluster-api/clusterctl/cluster-template.yaml");
    let template = fs::read_to_string(template).unwrap();
    let mut parts = template.split("${");
    let mut text = parts.next().unwrap().to_owned();
    for (variable, rest) in parts.map(|part| part.split_once('}').unwrap()) {
        text += match variable {
            "CLUSTER_NAME" => "tried",
            "KUBERNETES_VERSION" => &management.later,
            "WORKER_MACHINE_COUNT" => "3",
            "INFRASTRUCTURE" => "Docker",
            other => other.split_once(":=").unwrap().1,
        };
        text += rest;
    }
    let file = management.local.scratch.path().join("cluster.yaml");
    fs::write(&file, text).unwrap();
    let mut apply = clusters.command("apply --dry-run=server --validate=strict --filename");
    assert_eq!(stdout_of(apply.arg(file)).lines().count(), 4);
}
