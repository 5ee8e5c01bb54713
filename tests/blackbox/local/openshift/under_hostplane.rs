//! Under our own parent operator, a cluster is backed up, hibernated, restored and handed to HyperShift's control-plane-operator.

use std::time::Duration;

use serde_json::json;

use super::site::{NAME, Site, holds};
use crate::support::programs::monitoring_crds;
use crate::support::{assert_contains, error_of, stdout_of};

pub fn run(site: &Site) {
    // Only this image trusts the registry.
    let container = json!({ "name": "operator", "image": site.release.overlay, "command": ["hostplane", "operator"] });
    let pod = json!({ "containers": [container], "securityContext": { "runAsUser": 65532 } });
    let patch = json!({ "spec": { "template": { "spec": pod } } });
    let home = site.local.kubectl("management", "hostplane");
    home.run(&format!("patch deployment/operator --patch={patch}"));
    site.create_cluster();
    site.settle();
    let manage = |words: &str| stdout_of(&mut site.manage(words));
    let templates = || {
        site.inside
            .run("get deployments,statefulsets --output=jsonpath={..spec.template}")
    };
    let note = |name: &str| {
        stdout_of(&mut site.guest(&format!("create configmap {name} --namespace=kube-public")))
    };
    let notes = || {
        site.output_at_last(
            "answered",
            &mut site.guest("get configmaps --namespace=kube-public --output=name"),
        )
    };
    let (password, user_data) = (
        site.entry("kubeadmin-password", "password"),
        site.user_data(),
    );
    let token = site.log_in("kubeadmin", &password);
    site.settle();

    note("before");
    let (unused, pods) = (templates(), site.pods());
    let backup = manage(&format!("backup {NAME}"));
    assert_eq!(site.pods(), pods);
    note("after");

    manage(&format!("hibernate {NAME}"));
    assert_eq!(
        Vec::from_iter(site.pods().into_keys()),
        ["control-plane-operator"]
    );
    assert!(!holds(&site.cluster(), "Available"));
    manage(&format!("wake {NAME}"));
    site.settle();
    assert_contains(notes(), "/after\n");
    assert!(templates() == unused, "a template has changed");

    let restore = format!("restore {NAME} --from {}", backup.trim());
    assert_contains(
        error_of(&mut site.manage(&format!("{restore} --as copy"))),
        "--as is for Kubernetes",
    );
    let is_as_saved = || {
        site.settle();
        assert!(notes().contains("/before\n") && !notes().contains("/after\n"));
        assert_eq!(site.whose(&token), "kube:admin");
        assert_eq!(site.user_data(), user_data);
        assert!(site.entry("kubeadmin-password", "password") == password);
    };
    manage(&format!("{restore} --force"));
    is_as_saved();

    manage(&format!("delete cluster {NAME} --yes"));
    manage(&restore);
    is_as_saved();
    site.payload();

    schedule(site);
    note("since");
    // The changes are stored every 5 s.
    std::thread::sleep(Duration::from_secs(20));
    manage(&format!("restore {NAME} --at latest --force"));
    is_as_saved();
    assert_contains(notes(), "/since\n");

    // HyperShift's etcd finds the restored data.
    for crd in monitoring_crds() {
        site.clusters.apply(&crd);
    }
    site.hand_to(&site.release.original);
    is_as_saved();
    assert_contains(notes(), "/since\n");
}

fn schedule(site: &Site) {
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    site.clusters.apply(&json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": "backups" }, "spec": spec }));
    site.clusters.run(&format!(
        "annotate hostedcluster {NAME} hostplane.dev/backup-to=pvc://backups hostplane.dev/backup-schedule=@yearly"
    ));
    site.clusters.patiently("had a continuous backup", || {
        holds(&site.cluster(), "ContinuousBackupReady")
    });
}
