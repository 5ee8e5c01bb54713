//! Images made from the binaries on this machine, laid out like the official ones: no shell.

mod add_ons;
mod layer;
mod store;

use std::path::Path;
use std::process::Command;

use anyhow::Context;
use hostplane_release::{Image, Release};
use hostplane_runtime::links;

use self::layer::Layer;
pub use self::store::Measure;
use self::store::{Blob, Store};
use crate::network::REGISTRY;
use crate::state_dir::{self, StateDir};
use crate::tools::{self, Tool, Tools};

const COMPONENT_FOLDER: &str = "/usr/local/bin";
const ROOT: u32 = 0;

const SANDBOX: &str = "pause";
const DEMO: &str = "hello";
/// For those two, whose names do not change with the build.
const LATEST: &str = "latest";

/// As `/etc/protocols`, through which nft reads and writes these names.
const PROTOCOLS: &str = "icmp 1\ntcp 6\nudp 17\nipv6-icmp 58\nsctp 132\n";

/// References by which the node can pull.
pub struct Images {
    pub hostplane: Reference,
    /// The controller manager, the scheduler and kube-proxy sit beside it, under the same tag.
    pub api_server: Reference,
    pub etcd: Reference,
    pub coredns: Reference,
}

#[derive(Clone)]
pub struct Reference {
    pub repository: String,
    pub tag: String,
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.repository, self.tag)
    }
}

impl Reference {
    fn new(name: &str, tag: &str) -> Self {
        Self {
            repository: format!("{REGISTRY}/{name}"),
            tag: tag.to_owned(),
        }
    }

    /// The tag that the release of this API server's image wants of another image.
    fn tag_of(&self, image: Image) -> anyhow::Result<String> {
        let wanted = self
            .to_string()
            .parse::<Release>()?
            .image(image)
            .unwrap_or_default();
        tag(&wanted).with_context(|| format!("{self} names no {}", image.name()))
    }
}

pub fn tag(image: &str) -> Option<String> {
    let image: hostplane_release::Reference = image.parse().ok()?;
    image.tag().map(String::from)
}

/// A worker keeps the build that it first pulled, which pauses as well as any.
pub fn sandbox() -> Reference {
    Reference::new(SANDBOX, LATEST)
}

/// A web server, and curl.
pub fn demo() -> Reference {
    Reference::new(DEMO, LATEST)
}

pub fn has_flannel(dir: &StateDir) -> bool {
    Store::new(&dir.join(state_dir::REGISTRY)).has(Image::Flannel.name())
}

/// False for an image that only an optional tool provides, while the registry lacks it.
pub fn can_be_pulled(dir: &StateDir, reference: &str) -> bool {
    let store = Store::new(&dir.join(state_dir::REGISTRY));
    let is_absent =
        |name: &str| reference.starts_with(&format!("{REGISTRY}/{name}:")) && !store.has(name);
    ![Image::Flannel, Image::MetricsServer]
        .iter()
        .any(|image| is_absent(image.name()))
}

/// Builds every image into the folder that the registry serves. `releases` are the API server's
/// images from [`build_release`], with that of `tools` first.
pub fn build(dir: &StateDir, tools: &Tools, releases: &[Reference]) -> anyhow::Result<Images> {
    let builder = Builder {
        store: Store::new(&dir.join(state_dir::REGISTRY)),
        tools,
    };
    builder.add_ons(releases)?;
    Ok(Images {
        api_server: releases.first().context("there is no release")?.clone(),
        hostplane: builder.our_own(releases)?,
        etcd: builder.component(tools::ETCD, &[], layer::USER)?,
        coredns: builder.component(tools::COREDNS, &[], layer::USER)?,
    })
}

/// Kubernetes' own images. Returns the API server's, which names the release.
pub fn build_release(dir: &StateDir, tools: &Tools) -> anyhow::Result<Reference> {
    let builder = Builder {
        store: Store::new(&dir.join(state_dir::REGISTRY)),
        tools,
    };
    let api_server = builder.component(tools::API_SERVER, &[], layer::USER)?;
    for tool in [
        tools::CONTROLLER_MANAGER,
        tools::SCHEDULER,
        tools::KUBE_PROXY,
        tools::KUBELET,
    ] {
        let (version, wanted) = (version_of(tools.path(tool)?)?, &api_server.tag);
        anyhow::ensure!(
            version == *wanted,
            "{} is {version}, but kube-apiserver is {wanted}: a release needs one version",
            tools.path(tool)?.display()
        );
    }
    builder.component(tools::CONTROLLER_MANAGER, &[], layer::USER)?;
    builder.component(tools::SCHEDULER, &[], layer::USER)?;
    builder.component(tools::KUBE_PROXY, &[tools::NFT], ROOT)?;
    Ok(api_server)
}

struct Builder<'a> {
    store: Store,
    tools: &'a Tools,
}

impl Builder<'_> {
    fn component(&self, tool: Tool, helpers: &[Tool], user: u32) -> anyhow::Result<Reference> {
        let layer = self.layer(tool, helpers)?;
        self.store.publish(
            tool.name(),
            &version_of(self.tools.path(tool)?)?,
            &[&layer],
            &[&path_of(tool)],
            user,
        )
    }

    fn layer(&self, tool: Tool, helpers: &[Tool]) -> anyhow::Result<Blob> {
        let mut layer = Layer::with_program(self.tools.path(tool)?, &path_of(tool))?;
        for &helper in helpers {
            layer.add_program(self.tools.path(helper)?, &path_of(helper))?;
        }
        self.store.add_layer(&layer)
    }

    /// The running binary as itself, as the sandbox and as the demo.
    fn our_own(&self, releases: &[Reference]) -> anyhow::Result<Reference> {
        let binary = links::path(tools::HOSTPLANE.name());
        let mut layer = Layer::with_program(self.tools.path(tools::HOSTPLANE)?, &binary)?;
        for name in links::NAMES {
            layer.link(&links::path(name), tools::HOSTPLANE.name());
        }
        let (layer, curl) = (self.store.add_layer(&layer)?, self.layer(tools::CURL, &[])?);
        let of_releases = releases
            .iter()
            .map(|release| release.tag_of(Image::Sandbox));
        for tag in of_releases.chain([Ok(LATEST.to_owned())]) {
            self.store.publish(
                SANDBOX,
                &tag?,
                &[&layer],
                &[&binary, "local", "pause"],
                layer::USER,
            )?;
        }
        self.store.publish(
            DEMO,
            LATEST,
            &[&layer, &curl],
            &[&binary, "local", "hello"],
            layer::USER,
        )?;
        // A version would not tell two builds apart, and the kubelet keeps an image whose tag it knows.
        self.store.publish(
            "hostplane",
            &format!("{:.16}", layer.sha256),
            &[&layer],
            &[&binary],
            layer::USER,
        )
    }
}

/// Makes an image of a program of this machine, for the cluster in the folder `dir`. It returns the reference.
pub fn add_program(dir: &Path, name: &str, program: &Path) -> anyhow::Result<String> {
    let (store, path) = (
        Store::new(&dir.join(state_dir::REGISTRY)),
        format!("{COMPONENT_FOLDER}/{name}"),
    );
    let layer = store.add_layer(&Layer::with_program(program, &path)?)?;
    let tag = format!("{:.16}", layer.sha256);
    Ok(store
        .publish(name, &tag, &[&layer], &[&path], layer::USER)?
        .to_string())
}

impl Store {
    fn publish(
        &self,
        name: &str,
        tag: &str,
        layers: &[&Blob],
        entrypoint: &[&str],
        user: u32,
    ) -> anyhow::Result<Reference> {
        let config = serde_json::json!({
            "architecture": go_architecture(),
            "os": "linux",
            "config": {
                "User": format!("{user}:{user}"),
                "Entrypoint": entrypoint,
                "Env": [
                    format!("PATH={COMPONENT_FOLDER}:{}", links::DIRECTORY),
                    format!("LD_LIBRARY_PATH={}", layer::LIBRARY_FOLDER),
                ],
                "WorkingDir": "/",
            },
            "rootfs": { "type": "layers", "diff_ids": layers.iter().map(|layer| layer.digest()).collect::<Vec<_>>() },
        });
        self.add_image(name, tag, &config, layers)?;
        Ok(Reference::new(name, tag))
    }
}

fn path_of(tool: Tool) -> String {
    format!("{COMPONENT_FOLDER}/{}", tool.name())
}

fn version_of(program: &Path) -> anyhow::Result<String> {
    let printed = tools::output(Command::new(program).env_clear().arg("--version"))?;
    version_tag(&printed)
        .with_context(|| format!("`{} --version` printed no version", program.display()))
}

/// From `Kubernetes v1.34.3`, `etcd Version: 3.4.23` or `CoreDNS-1.8.4`.
/// A tag cannot hold `+`; kubeadm also writes `_`.
fn version_tag(printed: &str) -> Option<String> {
    let tag = printed
        .lines()
        .next()?
        .split_whitespace()
        .last()?
        .trim_start_matches("CoreDNS-")
        .replace('+', "_");
    let well_formed = tag
        .trim_start_matches('v')
        .starts_with(|first: char| first.is_ascii_digit())
        && tag
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "._-".contains(character));
    well_formed.then_some(tag)
}

pub fn go_architecture() -> &'static str {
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
            (
                "etcd Version: 3.4.23\nGo Version: go1.19.8\n",
                Some("3.4.23"),
            ),
            ("Kubernetes v0.0.0-master+$Format:%H$\n", None),
            ("CoreDNS-1.8.4\nlinux/amd64, go1.16.4\n", Some("1.8.4")),
            ("unknown flag\n", None),
            ("", None),
        ] {
            assert_eq!(version_tag(printed).as_deref(), tag, "{printed}");
        }
    }
}
