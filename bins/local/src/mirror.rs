//! What workers would download from the internet: the kubelet, kubeadm and the CNI plug-ins of this machine,
//! at the paths of their projects' releases.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::files::{self, Access};
use crate::images::{Measure, go_architecture};
use crate::network::MIRROR;
use crate::node::inside;
use crate::state_dir::{self, StateDir};
use crate::tools::{self, Tools};

const KUBERNETES: &str = "kubernetes";
const CNI_PLUGINS: &str = "cni-plugins";
const CNI_ARCHIVE: &str = "cni-plugins.tgz";
const CHECKSUM: &str = ".sha256";

pub fn kubelet_base_url() -> String {
    format!("http://{MIRROR}/{KUBERNETES}")
}

pub fn cni_plugins_base_url() -> String {
    format!("http://{MIRROR}/{CNI_PLUGINS}")
}

/// The folder of a release's programs.
pub fn programs_url(version: &str) -> String {
    format!(
        "{}/{version}/bin/linux/{}",
        kubelet_base_url(),
        go_architecture()
    )
}

pub fn cni_plugins_url() -> String {
    let name = format!("cni-plugins-linux-{}-any.tgz", go_architecture());
    format!("{}/any/{name}", cni_plugins_base_url())
}

/// `version` is the kubelet's. Those of earlier versions stay, for the pools that still use them.
pub fn fill(dir: &StateDir, tools: &Tools, version: &str) -> anyhow::Result<()> {
    let folder = dir.join(state_dir::MIRROR);
    let kubelet = Some(tools.path(tools::KUBELET)?.to_owned());
    for (tool, source) in [(tools::KUBELET, kubelet), (tools::KUBEADM, tools.kubeadm())] {
        let Some(source) = source else { continue };
        publish(&folder.join(program_file(tool.name(), version)), |output| {
            Ok(io::copy(&mut File::open(&source)?, output).map(drop)?)
        })?;
    }
    publish(&folder.join(CNI_ARCHIVE), |output| {
        // It never leaves the machine.
        let mut archive = tar::Builder::new(GzEncoder::new(output, Compression::none()));
        archive.mode(tar::HeaderMode::Deterministic);
        for plugin in tools::CNI_PLUGINS {
            archive.append_path_with_name(tools.path(plugin)?, plugin.name())?;
        }
        Ok(archive.into_inner()?.try_finish()?)
    })
}

fn program_file(program: &str, version: &str) -> String {
    format!("{program}-{version}")
}

fn publish(
    path: &Path,
    content: impl Fn(&mut dyn Write) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let blob = Measure::of(&content).with_context(|| format!("cannot make {}", path.display()))?;
    let (checksum, line) = (
        path.with_added_extension(&CHECKSUM[1..]),
        format!("{}\n", blob.sha256),
    );
    if !path.exists() || files::read(&checksum)?.as_ref() != Some(&line) {
        files::write_with(path, Access::Everyone, |file| content(file))?;
        files::write(&checksum, Access::Everyone, line)?;
    }
    Ok(())
}

pub fn serve() -> anyhow::Result<()> {
    crate::web::serve(&MIRROR.to_string(), |path| {
        std::fs::read(
            Path::new(&inside(state_dir::MIRROR)).join(file_for(path, go_architecture())?),
        )
        .ok()
    })
}

fn file_for(path: &str, architecture: &str) -> Option<String> {
    let (path, suffix) = path
        .strip_suffix(CHECKSUM)
        .map_or((path, ""), |path| (path, CHECKSUM));
    let file = match path.split('/').collect::<Vec<_>>()[..] {
        [
            "",
            KUBERNETES,
            version,
            "bin",
            "linux",
            asked,
            program @ ("kubelet" | "kubeadm"),
        ] if asked == architecture => program_file(program, &version.replace('+', "_")),
        // There is one set of plug-ins here, and it stands for every version.
        ["", CNI_PLUGINS, version, name]
            if name == format!("cni-plugins-linux-{architecture}-{version}.tgz") =>
        {
            CNI_ARCHIVE.to_owned()
        }
        _ => return None,
    };
    Some(file + suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_paths_of_a_release_for_this_architecture_name_a_file() {
        for (path, file) in [
            (
                "/kubernetes/v1.34.3/bin/linux/amd64/kubelet",
                Some("kubelet-v1.34.3"),
            ),
            (
                "/kubernetes/v1.34.3/bin/linux/amd64/kubelet.sha256",
                Some("kubelet-v1.34.3.sha256"),
            ),
            (
                "/cni-plugins/v1.8.0/cni-plugins-linux-amd64-v1.8.0.tgz.sha256",
                Some("cni-plugins.tgz.sha256"),
            ),
            ("/kubernetes/v1.34.3/bin/linux/arm64/kubelet", None),
            (
                "/cni-plugins/v1.8.0/cni-plugins-linux-arm64-v1.8.0.tgz",
                None,
            ),
            ("/kubernetes/../../pki/ca.key", None),
        ] {
            assert_eq!(file_for(path, "amd64").as_deref(), file, "{path}");
        }
    }
}
