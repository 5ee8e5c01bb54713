//! Talking to a cluster as its user will: with kubectl, through the kubeconfig that we hand out.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use hostplane_api::views::{View, read};
use hostplane_engine::Blocked;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::progress::starting;
use crate::state_dir::{self, StateDir};
use crate::views::Workload;
use crate::{files, logs, tools};

/// The server checks the fields of an apply. To do so itself, kubectl would download every schema.
const APPLY: [&str; 5] = [
    "apply",
    "--server-side",
    "--force-conflicts",
    "--field-manager=hostplane-local",
    "--validate=false",
];

pub struct Kubectl {
    program: PathBuf,
    kubeconfig: PathBuf,
    manifests: PathBuf,
    /// Keeps `kubeconfig` from being deleted, if it is ours.
    _temporary: Option<NamedTempFile>,
}

impl Kubectl {
    pub fn new(dir: &StateDir, cluster: &str) -> anyhow::Result<Self> {
        Ok(Self {
            program: tools::KUBECTL.find()?,
            kubeconfig: dir.kubeconfig(cluster),
            manifests: dir.join(state_dir::MANIFESTS),
            _temporary: None,
        })
    }

    pub fn with_kubeconfig(dir: &StateDir, text: &str) -> anyhow::Result<Self> {
        let written = NamedTempFile::new()
            .and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
        let file = written.context("cannot write a temporary kubeconfig")?;
        Ok(Self {
            kubeconfig: file.path().to_owned(),
            _temporary: Some(file),
            ..Self::new(dir, "")?
        })
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // The user's proxy and kubectl preferences do not apply, and nothing is cached in their home.
        command
            .env_clear()
            .env("KUBECACHEDIR", self.manifests.join("kubectl-cache"));
        command
            .arg("--kubeconfig")
            .arg(&self.kubeconfig)
            .arg("--request-timeout=20s");
        command
    }

    pub fn run(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> anyhow::Result<String> {
        tools::output(self.command().args(arguments))
    }

    pub fn get<V: View>(&self, arguments: &[&str]) -> anyhow::Result<V> {
        let text = self.run(["get", "--output=json"].iter().chain(arguments))?;
        Ok(read(&printed(&text)?))
    }

    /// `None` if there is no such object.
    pub fn find<V: View>(&self, arguments: &[&str]) -> anyhow::Result<Option<V>> {
        let text = self.run(
            ["get", "--output=json", "--ignore-not-found"]
                .iter()
                .chain(arguments),
        )?;
        (!text.is_empty())
            .then(|| Ok(read(&printed(&text)?)))
            .transpose()
    }

    pub fn list<V: View>(&self, arguments: &[&str]) -> anyhow::Result<Vec<V>> {
        let items = self.get::<List>(arguments)?.items;
        Ok(items
            .context("kubectl printed no list")?
            .iter()
            .map(read)
            .collect())
    }

    /// Applies objects, and keeps them as `NAME.json` for people to read.
    pub fn apply(&self, name: &str, objects: &[Value]) -> anyhow::Result<()> {
        let file = self.manifests.join(format!("{name}.json"));
        let list = List {
            api_version: "v1".into(),
            items: Some(objects.into()),
            kind: "List".into(),
        };
        files::write_json(&file, &list)?;
        // As a flag's value, the path would be split at its commas.
        self.apply_in(&self.manifests, &format!("--filename={name}.json"))
    }

    pub fn apply_kustomization(&self, folder: &Path) -> anyhow::Result<()> {
        self.apply_in(folder, "--kustomize=.")
    }

    fn apply_in(&self, folder: &Path, source: &str) -> anyhow::Result<()> {
        tools::output(self.command().current_dir(folder).args(APPLY).arg(source)).map(drop)
    }

    /// Whether these Deployments, StatefulSets and DaemonSets run as last specified.
    pub fn rolled_out(&self, arguments: &[&str]) -> Result<(), Blocked> {
        let workloads = self.list::<Workload>(arguments)?;
        let behind = workloads
            .iter()
            .filter(|workload| !workload.is_rolled_out());
        starting(behind.map(|workload| workload.metadata.name.as_str()))
    }

    /// A namespace's pods and latest warnings, for an error message.
    pub fn diagnosis(&self, namespace: &str) -> String {
        let flag = format!("--namespace={namespace}");
        self.excerpt(&format!("Pods in {namespace}"), &[&flag, "get", "pods"])
            + &self.excerpt("Warnings", &[&flag, "events", "--types=Warning"])
    }

    pub fn excerpt(&self, heading: &str, arguments: &[&str]) -> String {
        logs::excerpt(
            heading,
            &self
                .run(arguments)
                .unwrap_or_else(|error| format!("{error:#}")),
        )
    }

    /// Whether the API server says that it is ready.
    pub fn ping(&self) -> Result<(), Blocked> {
        match self.run(["get", "--raw=/readyz", "--request-timeout=3s"]) {
            Ok(_) => Ok(()),
            // The cause differs with each try, so it stays out of the first line, which progress shows.
            Err(cause) => Err(Blocked::waiting(format!(
                "the API server is not ready\n{:.300}",
                cause.to_string()
            ))),
        }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct List {
    api_version: String,
    items: Option<Vec<Value>>,
    kind: String,
}

fn printed(text: &str) -> anyhow::Result<Value> {
    serde_json::from_str(text).context("kubectl printed no JSON")
}
