//! Our operator, installed from `deploy/`, and the hosted cluster that it creates.

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use crate::files::{self, Access};
use crate::images::Images;
use crate::kubectl::{self, Kubectl};
use crate::logs;
use crate::management::Published;
use crate::progress::Check;
use crate::state_dir::{self, StateDir};

pub const NAME: &str = "example";
const IN_NAMESPACE: &str = "--namespace=clusters-example";
const OPERATOR: &str = "deployment/control-plane-operator";
const OPERATOR_LEASE: &str = "control-plane-operator-leader-elect";
const MANIFEST: &str = "examples/local.yaml";

/// The files of `deploy/`, by relative path.
const DEPLOY: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/deploy.rs"));

fn manifest() -> anyhow::Result<Vec<Value>> {
    let (_, text) =
        DEPLOY.iter().find(|(name, _)| *name == MANIFEST).context("the example is not built in")?;
    yaml::documents(text)
}

fn control_plane(objects: &mut [Value]) -> anyhow::Result<&mut Value> {
    let found = objects.iter_mut().find(|object| object["kind"] == "HostedControlPlane");
    found.with_context(|| format!("{MANIFEST} has no HostedControlPlane"))
}

pub fn published() -> anyhow::Result<Published> {
    let mut objects = manifest()?;
    let mut services = control_plane(&mut objects)?["spec"]["services"].as_array().into_iter().flatten();
    let node_port = services
        .find(|entry| entry["service"] == "APIServer")
        .and_then(|entry| entry["servicePublishingStrategy"]["nodePort"]["port"].as_u64()?.try_into().ok())
        .with_context(|| format!("{MANIFEST} gives the API server no node port"))?;
    Ok(Published { cluster: NAME, node_port })
}

/// Applies `deploy/` as a user would: through an overlay that names the image.
pub fn install_operator(dir: &StateDir, kubectl: &Kubectl, images: &Images) -> anyhow::Result<()> {
    let overlay = dir.join(state_dir::MANIFESTS).join("operator");
    files::remove(&overlay)?;
    for (name, text) in DEPLOY {
        files::write(&overlay.join("deploy").join(name), Access::Everyone, text)?;
    }
    let image = &images.hostplane;
    let kustomization = yaml::to_string(&json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": ["deploy/crds", "deploy/standalone"],
        "images": [{ "name": "hostplane", "newName": image.repository, "newTag": image.tag }],
    }))?;
    files::write(&overlay.join("kustomization.yaml"), Access::Everyone, kustomization)?;
    kubectl.apply_kustomization(&overlay).context("cannot install the operator")?;
    kubectl
        .run([
            "wait",
            "--for=condition=Established",
            "--timeout=60s",
            "crd/hostedcontrolplanes.hypershift.openshift.io",
        ])
        .context("the HostedControlPlane definition was not accepted")?;
    Ok(())
}

/// Call this when the node has just started. Every operator died with it, and its successor would
/// wait a minute for the lease to run out.
pub fn free_operator_leases(kubectl: &Kubectl) -> anyhow::Result<()> {
    let by_name = format!("--field-selector=metadata.name={OPERATOR_LEASE}");
    kubectl.run(["delete", "leases", "--all-namespaces", "--wait=false", &by_name]).map(drop)
}

/// Server-side apply leaves alone what the operator and the user have added since the last time.
pub fn create(kubectl: &Kubectl, images: &Images) -> anyhow::Result<()> {
    let mut objects = manifest()?;
    let control_plane = control_plane(&mut objects)?;
    control_plane["spec"]["releaseImage"] = images.api_server.to_string().into();
    let annotations = &mut control_plane["metadata"]["annotations"];
    annotations["hostplane.dev/image-overrides"] = format!("etcd={}", images.etcd).into();
    // The operator would keep the pods on the build that first made them.
    annotations["hostplane.dev/image"] = images.hostplane.to_string().into();
    kubectl.apply(NAME, &objects).context("cannot create the hosted cluster")
}

/// What the operator says of the control plane.
pub fn is_available(management: &Kubectl) -> anyhow::Result<Check> {
    let control_plane = management.get(&[IN_NAMESPACE, "hostedcontrolplane", NAME])?;
    if control_plane["status"]["ready"] == true {
        return Ok(Check::Ready);
    }
    let message = kubectl::condition(&control_plane, "Available")["message"].as_str();
    Ok(Check::Waiting(message.unwrap_or("the operator has not reported yet").to_owned()))
}

/// Whether the operator and every component run as last specified.
pub fn is_rolled_out(management: &Kubectl) -> anyhow::Result<Check> {
    let is_behind = |workload: &&Value| {
        let count = |field: &str| workload["status"][field].as_u64().unwrap_or(0);
        let wanted = workload["spec"]["replicas"].as_u64().unwrap_or(1);
        workload["status"]["observedGeneration"] != workload["metadata"]["generation"]
            || ["replicas", "updatedReplicas", "readyReplicas"]
                .into_iter()
                .any(|field| count(field) != wanted)
    };
    let workloads = management.list(&[IN_NAMESPACE, "deployments,statefulsets"])?;
    let behind: Vec<_> = workloads
        .iter()
        .filter(is_behind)
        .filter_map(|workload| workload["metadata"]["name"].as_str())
        .collect();
    Ok(if behind.is_empty() {
        Check::Ready
    } else {
        Check::Waiting(format!("starting: {}", behind.join(", ")))
    })
}

/// Copies the admin kubeconfig from its Secret, pointed at the host's port.
pub fn write_kubeconfig(dir: &StateDir, management: &Kubectl) -> anyhow::Result<()> {
    let secret = management.get(&[IN_NAMESPACE, "secret", "admin-kubeconfig"])?;
    let text = secret["data"]["kubeconfig"]
        .as_str()
        .and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
    let mut config = text.and_then(|text| yaml::documents(&text).ok()?.pop()).unwrap_or_default();
    let Some(server) = config.pointer_mut("/clusters/0/cluster/server") else {
        bail!("the Secret admin-kubeconfig holds no kubeconfig");
    };
    *server = dir.server(NAME)?.into();
    dir.write_kubeconfig(NAME, &yaml::to_string(&config)?)
}

/// The pods, the latest warnings and the end of the operator's log, for an error message.
pub fn diagnosis(management: &Kubectl) -> String {
    let questions: [(&str, &[&str]); 3] = [
        ("Pods", &["get", "pods"]),
        ("Warnings", &["events", "--types=Warning"]),
        ("The end of the operator's log", &["logs", "--tail=20", OPERATOR]),
    ];
    let answer = |(heading, question): (&str, &[&str])| {
        let text = management.run([IN_NAMESPACE].iter().chain(question));
        logs::excerpt(heading, &text.unwrap_or_else(|error| format!("{error:#}")))
    };
    questions.map(answer).concat()
}
