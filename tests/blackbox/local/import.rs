//! The guide's steps for importing a cluster, with the harder choices: a shared etcd as Kamaji has it, and encryption.

use std::fs;

use hostplane_engine::kinds;
use hostplane_engine::object::{self, Fields};
use hostplane_pki::Credential;
use serde_json::json;

use super::chaos::{self, Patient, manage};
use super::cluster::{Cluster, Kubectl};
use crate::support::kubeadm::{HOST, OldCluster};
use crate::support::process::tool;
use crate::support::{assert_contains, documents, error_of, stdout_of};

pub fn a_kubeadm_cluster_keeps_its_data_and_its_clients(local: &Cluster) {
    let mut old = OldCluster::start(&[
        "--etcd-prefix=/tenant",
        "--encryption-provider-config=encryption.yaml",
    ]);
    let create = |path: &str, object| old.api.create(&format!("/api/v1/{path}"), &object);
    create("nodes", json!({ "metadata": { "name": "old-node" } }));
    create(
        "namespaces/default/secrets",
        json!({ "metadata": { "name": "a" }, "stringData": { "a": "kept" } }),
    );
    create(
        "namespaces/default/serviceaccounts",
        json!({ "metadata": { "name": "a" } }),
    );
    let token = create(
        "namespaces/default/serviceaccounts/a/token",
        json!({ "spec": {} }),
    );
    stdout_of(&mut old.etcdctl("put /neighbour/namespaces/kube-system x"));
    old.shut_down();

    let import = |flags: &str| {
        let release = chaos::release(local);
        let line = format!(
            "import old --snapshot=snapshot.db --pki=pki --encryption-config=encryption.yaml --release-image={release} {flags}"
        );
        let mut command = manage(local, &line);
        command.current_dir(&old.folder);
        command
    };
    assert_contains(
        error_of(&mut import("--address=10.250.0.1")),
        "/neighbour, /tenant",
    );
    stdout_of(&mut import("--address=10.250.0.1 --etcd-prefix=/tenant"));
    let patient = Patient::named(local, "old");
    patient.fetch_kubeconfig();
    patient
        .clusters
        .run("wait hostedcluster/old --for=condition=Ready --timeout=3m");
    patient
        .inside
        .run("wait controlplanerestore --all --for=condition=Ready --timeout=0");

    let kubelet = as_old_client(&patient, &old, "kubelet.conf");
    assert_contains(kubelet.run("auth whoami"), "system:node:old-node");
    kubelet.run("get node old-node");
    let admin = as_old_client(&patient, &old, "super-admin.conf");
    assert_contains(admin.run("auth whoami"), "kubernetes-super-admin");
    let review = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": { "token": token["status"]["token"] } });
    fs::write(old.path("review.json"), review.to_string()).unwrap();
    let mut ask = patient
        .hosted
        .command("create --output=jsonpath={.status.user.username} --filename");
    assert_eq!(
        stdout_of(ask.arg(old.path("review.json"))),
        "system:serviceaccount:default:a"
    );
    a_kubelet_accepts_the_api_server_as_its_client(&patient, &old);

    let system = local.kubectl_with(patient.kubeconfig.clone(), "kube-system");
    system.run("delete configmap kubeadm-config");
    patient.annotate("hostplane.dev/disabled-add-ons-");
    let has = |workload: &str, volume: &str| {
        let volumes = system.get(workload)["spec"]["template"]["spec"]["volumes"].take();
        volumes.items().iter().any(|one| one["name"] == volume)
    };
    system.eventually("took the add-ons over", || {
        has("deployment coredns", "coredns-custom")
            && !has("deployment coredns", "config-volume")
            && !has("daemonset kube-proxy", "lib-modules")
    });
    let configuration = || entry(&patient, "kas-secret-encryption-config", "config.yaml");
    patient
        .inside
        .eventually("retired the old key", || !configuration().contains("key1"));
    assert_eq!(
        admin.run("get secret a --output=go-template={{.data.a|base64decode}}"),
        "kept"
    );
    patient.manage("delete cluster NAME --yes --no-wait");
}

fn entry(patient: &Patient, secret: &str, name: &str) -> String {
    let secret = patient.inside.get(&format!("secret {secret}"));
    String::from_utf8(object::data(kinds::SECRET, &secret).remove(name).unwrap()).unwrap()
}

/// With the old name of the server, the old authority alone, and a certificate that kubeadm made.
fn as_old_client(patient: &Patient, old: &OldCluster, kubeconfig: &str) -> Kubectl {
    let Credential { certificate, key } = old.credential(kubeconfig);
    let file = |ending: &str, text: String| {
        let path = old.path(&format!("{kubeconfig}.{ending}"));
        fs::write(&path, text).unwrap();
        path
    };
    let mut config = documents(&patient.kubeconfig).remove(0);
    let way = config["clusters"][0]["cluster"].take();
    config["clusters"][0]["cluster"] = json!({
        "server": way["server"],
        "proxy-url": way["proxy-url"],
        "tls-server-name": HOST,
        "certificate-authority": old.path("pki/ca.crt"),
    });
    config["users"][0]["user"] =
        json!({ "client-certificate": file("crt", certificate), "client-key": file("key", key) });
    patient
        .local
        .kubectl_with(file("new", config.to_string()), "default")
}

fn a_kubelet_accepts_the_api_server_as_its_client(patient: &Patient, old: &OldCluster) {
    fs::write(
        old.path("client.crt"),
        entry(patient, "kas-kubelet-client-crt", "tls.crt"),
    )
    .unwrap();
    let verify = [
        "verify",
        "-purpose",
        "sslclient",
        "-CAfile",
        "pki/ca.crt",
        "client.crt",
    ];
    stdout_of(tool("openssl").current_dir(&old.folder).args(verify));
}
