//! `hostplane move-to-helm`, and the marks by which Helm knows its objects.

use anyhow::{Context, ensure};
use hostplane_api::views::{Labels, PodsOf, Workload};
use hostplane_engine::{Live, Manifest, Patch, Subject, handed_to, kinds, to_json};
use hostplane_release::Reference;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::arguments::Arguments;
use super::is_left_alone;
use super::manifests::{Installation, OPERATOR, USUAL_NAMESPACE};
use super::neighbours::Neighbour;
use crate::management::Management;
use crate::options::{Access, dns_label};
use crate::output::{Format, tell};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
const FIELD_MANAGER: &str = "helm";
/// The chart sets these by itself.
const OWN_VARIABLES: [&str; 2] = ["MY_NAMESPACE", "POD_NAME"];

/// Hand the installed operator to a Helm release, and print the chart's values for it
#[derive(clap::Args)]
pub struct Flags {
    /// The name that the release is to have
    #[arg(long, default_value = "hostplane", value_name = "NAME", value_parser = dns_label)]
    release: String,
    /// The operator's namespace
    #[arg(long, short, default_value = USUAL_NAMESPACE, value_parser = dns_label)]
    namespace: String,
    #[command(flatten)]
    access: Access,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let namespace = &flags.namespace;
        let release = Subject::new(namespace, &flags.release);
        let management = Management::connect(flags.access.selection()?, namespace.clone()).await?;
        let deployment = management.get(&kinds::DEPLOYMENT.named(OPERATOR)).await?;
        let arguments = Neighbour::of(&deployment).and_then(|one| one.arguments().cloned());
        let arguments = arguments.with_context(|| {
            format!("the Deployment {OPERATOR} of namespace {namespace} is not ours")
        })?;
        // An earlier run may have named a release that was never installed.
        let former = release_of(&deployment);
        if let Some(other) = former.as_ref().filter(|former| **former != release) {
            let records = format!("owner=helm,name={}", other.name);
            if !management.select(kinds::SECRET, &records).await?.is_empty() {
                check_not_managed(&deployment)?;
            }
        }
        let mut values = Values::of(&deployment, arguments)?;

        // Helm would take the objects by the marks alone. But it applies without force, and so
        // could never change a field that an earlier writer still holds.
        let marks = Patch::new()
            .label(MANAGED_BY, "Helm")
            .annotation(RELEASE_NAME, release.name.as_str())
            .annotation(RELEASE_NAMESPACE, namespace.as_str());
        for Manifest { id, .. } in Installation::whole(namespace).objects()? {
            let live = management.find(namespace, &id).await?;
            let Some(live) = live.filter(|live| !is_left_alone(live)) else {
                continue;
            };
            if release_of(&live).is_some_and(|owner| owner != release && Some(owner) != former) {
                values.shared.enabled = false;
                continue;
            }
            let patch = handed_to(&live, FIELD_MANAGER).and(marks.clone());
            management.patch(&live, patch).await?;
        }
        Format::Yaml.print(&to_json(&values))?;
        tell(&format!(
            "With these values, run: helm install {} CHART --namespace {namespace} --values FILE",
            release.name
        ));
        Ok(())
    })
}

/// The release that has the object, or had it when it was uninstalled.
pub(super) fn release_of(live: &Live) -> Option<Subject> {
    Some(Subject::new(
        live.annotation(RELEASE_NAMESPACE)?,
        live.annotation(RELEASE_NAME)?,
    ))
}

/// A change behind Helm's back would make its next upgrade fail.
pub(super) fn check_not_managed(deployment: &Live) -> anyhow::Result<()> {
    let release = deployment.annotation(RELEASE_NAME).unwrap_or_default();
    ensure!(
        release.is_empty(),
        "the operator in namespace {} belongs to the Helm release {release}; use helm, or if there is no such release, run `hostplane move-to-helm` with the right name",
        deployment.namespace()
    );
    Ok(())
}

/// Those of the chart that describe a running operator.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Values {
    image: Image,
    replicas: u64,
    scope: String,
    pull_secret: String,
    extra_args: Vec<String>,
    extra_env: Vec<Variable>,
    resources: Value,
    node_selector: Labels,
    tolerations: Vec<Value>,
    shared: Shared,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Image {
    repository: String,
    tag: String,
    digest: String,
    pull_policy: String,
}

#[derive(Serialize)]
struct Shared {
    enabled: bool,
}

/// What is JSON here goes into the values unread.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pod {
    containers: Vec<Container>,
    node_selector: Labels,
    tolerations: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    image: String,
    image_pull_policy: String,
    env: Vec<Variable>,
    resources: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Variable {
    name: String,
    #[serde(flatten)]
    source: serde_json::Map<String, Value>,
}

impl Values {
    fn of(deployment: &Live, arguments: Arguments) -> anyhow::Result<Self> {
        let pod = deployment.view::<PodsOf<Pod>>().into_spec();
        let mut container = pod.containers.into_iter().next().unwrap_or_default();
        let image: Reference = container.image.parse()?;
        (container.env).retain(|variable| !OWN_VARIABLES.contains(&&*variable.name));
        Ok(Self {
            image: Image {
                repository: image.name().into(),
                tag: image.tag().unwrap_or_default().into(),
                digest: image.digest().unwrap_or_default().into(),
                pull_policy: container.image_pull_policy,
            },
            replicas: deployment.view::<Workload>().spec.replicas,
            scope: arguments.scope,
            pull_secret: arguments.pull_secret,
            extra_args: arguments.further,
            extra_env: container.env,
            resources: container.resources,
            node_selector: pod.node_selector,
            tolerations: pod.tolerations,
            shared: Shared { enabled: true },
        })
    }
}
