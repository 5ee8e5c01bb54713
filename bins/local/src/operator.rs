//! Our operator, installed from `deploy/`.

use anyhow::Context;
use hostplane_engine::Blocked;
use hostplane_runtime::yaml;
use serde_json::json;

use crate::files::{self, Access};
use crate::images::Images;
use crate::kubectl::Kubectl;
use crate::mirror;
use crate::state_dir::{self, StateDir};

const NAMESPACE: &str = "hostplane";
const NAME: &str = "operator";
/// The operator's, and that of each cluster's hosted-cluster-config-operator.
const LEASES: [&str; 2] = [
    "hostplane-operator",
    "hosted-cluster-config-operator-leader-elect",
];

/// The files of `deploy/`, by relative path.
pub const DEPLOY: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/deploy.rs"));

/// Applies `deploy/` as a user would: through an overlay. That names the image, and gives every
/// cluster what it would otherwise take from the internet.
pub fn install(dir: &StateDir, kubectl: &Kubectl, images: &Images) -> anyhow::Result<()> {
    let overlay = dir.join(state_dir::MANIFESTS).join(NAME);
    files::remove(&overlay)?;
    for (name, text) in DEPLOY {
        files::write(&overlay.join("deploy").join(name), Access::Everyone, text)?;
    }
    let flags = [
        format!(
            "--image-overrides=etcd={},coredns={}",
            images.etcd, images.coredns
        ),
        format!("--kubelet-base-url={}", mirror::kubelet_base_url()),
        format!("--cni-plugins-base-url={}", mirror::cni_plugins_base_url()),
    ];
    let patch =
        json!([{ "op": "add", "path": "/spec/template/spec/containers/0/args", "value": flags }]);
    let image = &images.hostplane;
    let kustomization = yaml::to_string(&json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": ["deploy"],
        "images": [{ "name": "hostplane", "newName": image.repository, "newTag": image.tag }],
        "patches": [{ "target": { "kind": "Deployment", "name": NAME }, "patch": yaml::to_string(&patch)? }],
    }))?;
    files::write(
        &overlay.join("kustomization.yaml"),
        Access::Everyone,
        kustomization,
    )?;
    kubectl
        .apply_kustomization(&overlay)
        .context("cannot install the operator")?;
    let kinds = ["hostedclusters", "hostedcontrolplanes", "nodepools"]
        .map(|kind| format!("crd/{kind}.hypershift.openshift.io"));
    let wait = ["wait", "--for=condition=Established", "--timeout=60s"].map(String::from);
    kubectl
        .run([wait, kinds].concat())
        .map(drop)
        .context("the CRDs were not accepted")
}

/// Call this when the node has just started. Every operator died with it, and its successor would
/// wait a minute for the lease to run out.
pub fn free_leases(kubectl: &Kubectl) -> anyhow::Result<()> {
    LEASES.iter().try_for_each(|lease| {
        let by_name = format!("--field-selector=metadata.name={lease}");
        kubectl
            .run([
                "delete",
                "leases",
                "--all-namespaces",
                "--wait=false",
                &by_name,
            ])
            .map(drop)
    })
}

pub fn is_rolled_out(kubectl: &Kubectl) -> Result<(), Blocked> {
    kubectl.rolled_out(&["deployments", &format!("--namespace={NAMESPACE}")])
}

/// The operator's pod and the end of its log, for an error message.
pub fn diagnosis(kubectl: &Kubectl) -> String {
    let log = [
        "logs",
        "--tail=20",
        &format!("--namespace={NAMESPACE}"),
        &format!("deployment/{NAME}"),
    ];
    kubectl.diagnosis(NAMESPACE) + &kubectl.excerpt("The end of the operator's log", &log)
}
