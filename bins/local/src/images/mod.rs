//! Images made from the binaries on this machine, laid out like the official ones: no shell.

mod layer;
mod libraries;
mod store;

use std::net::SocketAddrV4;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use hostplane_runtime::links;

use self::layer::Layer;
use self::store::{Blob, Store};
use crate::state_dir::{self, StateDir};
use crate::tools::{self, Tool, Tools};

const COMPONENT_FOLDER: &str = "/usr/local/bin";

/// References by which the node can pull.
pub struct Images {
    pub hostplane: Reference,
    pub sandbox: Reference,
    /// The controller manager and the scheduler sit beside it, under the same tag.
    pub api_server: Reference,
    pub etcd: Reference,
}

pub struct Reference {
    pub repository: String,
    pub tag: String,
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.repository, self.tag)
    }
}

/// Builds every image into the folder that `registry` serves.
pub fn build(dir: &StateDir, tools: &Tools, registry: SocketAddrV4) -> anyhow::Result<Images> {
    let builder = Builder { store: Store::new(&dir.join(state_dir::REGISTRY)), tools, registry };
    let api_server = builder.component(tools::API_SERVER)?;
    for tool in [tools::CONTROLLER_MANAGER, tools::SCHEDULER] {
        let (version, wanted) = (builder.component(tool)?.tag, &api_server.tag);
        anyhow::ensure!(
            version == *wanted,
            "{} is {version}, but kube-apiserver is {wanted}: a release needs one version",
            tools.path(tool)?.display()
        );
    }

    let binary = format!("{}/hostplane", links::DIRECTORY);
    let mut layer =
        Layer::with_program(&std::env::current_exe().context("cannot find our own binary")?, &binary)?;
    for name in links::NAMES {
        layer.link(&format!("{}/{name}", links::DIRECTORY), "hostplane");
    }
    let layer = builder.store.add_layer(&layer)?;
    // A version would not tell two builds apart, and the kubelet keeps an image whose tag it knows.
    let tag: String = layer.sha256.chars().take(16).collect();
    Ok(Images {
        hostplane: builder.publish("hostplane", &tag, &layer, &[&binary])?,
        sandbox: builder.publish("pause", &tag, &layer, &[&binary, "local", "pause"])?,
        api_server,
        etcd: builder.component(tools::ETCD)?,
    })
}

struct Builder<'a> {
    store: Store,
    tools: &'a Tools,
    registry: SocketAddrV4,
}

impl Builder<'_> {
    fn component(&self, tool: Tool) -> anyhow::Result<Reference> {
        let (source, target) = (self.tools.path(tool)?, format!("{COMPONENT_FOLDER}/{}", tool.name()));
        let layer = self.store.add_layer(&Layer::with_program(source, &target)?)?;
        self.publish(tool.name(), &version_of(source)?, &layer, &[&target])
    }

    fn publish(&self, name: &str, tag: &str, layer: &Blob, entrypoint: &[&str]) -> anyhow::Result<Reference> {
        let config = serde_json::json!({
            "architecture": go_architecture(),
            "os": "linux",
            "config": {
                "User": format!("{0}:{0}", layer::USER),
                "Entrypoint": entrypoint,
                "Env": [
                    format!("PATH={COMPONENT_FOLDER}:{}", links::DIRECTORY),
                    format!("LD_LIBRARY_PATH={}", layer::LIBRARY_FOLDER),
                ],
                "WorkingDir": "/",
            },
            "rootfs": { "type": "layers", "diff_ids": [layer.digest()] },
        });
        self.store.add_image(name, tag, &config, layer)?;
        Ok(Reference { repository: format!("{}/{name}", self.registry), tag: tag.to_owned() })
    }
}

fn version_of(program: &Path) -> anyhow::Result<String> {
    let printed = tools::output(Command::new(program).env_clear().arg("--version"))?;
    version_tag(&printed).with_context(|| format!("`{} --version` printed no version", program.display()))
}

/// From `Kubernetes v1.34.3` or `etcd Version: 3.4.23`. A tag cannot hold `+`; kubeadm also writes `_`.
fn version_tag(printed: &str) -> Option<String> {
    let tag = printed.lines().next()?.split_whitespace().last()?.replace('+', "_");
    let well_formed = tag.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit())
        && tag.chars().all(|character| character.is_ascii_alphanumeric() || "._-".contains(character));
    well_formed.then_some(tag)
}

fn go_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        same => same,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tag_is_the_version_that_the_program_prints() {
        for (printed, tag) in [
            ("Kubernetes v1.34.3\n", Some("v1.34.3")),
            ("Kubernetes v1.34.3+vendor.1\n", Some("v1.34.3_vendor.1")),
            ("etcd Version: 3.4.23\nGo Version: go1.19.8\n", Some("3.4.23")),
            ("Kubernetes v0.0.0-master+$Format:%H$\n", None),
            ("unknown flag\n", None),
            ("", None),
        ] {
            assert_eq!(version_tag(printed).as_deref(), tag, "{printed}");
        }
    }
}
