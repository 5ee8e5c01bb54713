//! The programs of other projects that a local cluster is made of.

use std::collections::BTreeMap;
use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

/// Searched after PATH, which often lacks the `sbin` folders.
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Where distributions put CNI plug-ins.
const CNI_PATH: &str = "/usr/lib/cni:/usr/libexec/cni:/opt/cni/bin";

/// In the folder of `scripts/install-tools`.
const MACHINE: &str = "machine.tar";

/// A program, by its file name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tool(&'static str);

pub const API_SERVER: Tool = Tool("kube-apiserver");
pub const CONTAINERD: Tool = Tool("containerd");
pub const CONTROLLER_MANAGER: Tool = Tool("kube-controller-manager");
pub const COREDNS: Tool = Tool("coredns");
pub const CURL: Tool = Tool("curl");
pub const ETCD: Tool = Tool("etcd");
pub const FLANNELD: Tool = Tool("flanneld");
/// The running binary.
pub const HOSTPLANE: Tool = Tool("hostplane");
pub const IP: Tool = Tool("ip");
pub const IPTABLES: Tool = Tool("iptables-nft");
pub const KUBEADM: Tool = Tool("kubeadm");
pub const KUBECTL: Tool = Tool("kubectl");
pub const KUBELET: Tool = Tool("kubelet");
pub const KUBE_PROXY: Tool = Tool("kube-proxy");
pub const METRICS_SERVER: Tool = Tool("metrics-server");
pub const NFT: Tool = Tool("nft");
pub const NSENTER: Tool = Tool("nsenter");
pub const REGISTRY: Tool = Tool("docker-registry");
pub const SCHEDULER: Tool = Tool("kube-scheduler");
pub const UNSHARE: Tool = Tool("unshare");

const PROGRAMS: [Tool; 19] = [
    CONTAINERD,
    IP,
    NFT,
    UNSHARE,
    // Started by containerd and the kubelet.
    Tool("containerd-shim-runc-v2"),
    Tool("runc"),
    Tool("mount"),
    Tool("umount"),
    API_SERVER,
    CONTROLLER_MANAGER,
    COREDNS,
    CURL,
    ETCD,
    KUBECTL,
    KUBELET,
    KUBE_PROXY,
    NSENTER,
    REGISTRY,
    SCHEDULER,
];
/// The last two are for flannel.
pub const CNI_PLUGINS: [Tool; 5] = [
    Tool("ptp"),
    Tool("host-local"),
    Tool("loopback"),
    Tool("bridge"),
    Tool("portmap"),
];

impl Tool {
    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn find(self) -> anyhow::Result<PathBuf> {
        self.find_in(&program_folders())
            .with_context(|| missing(&[self.0]))
    }

    fn find_in(self, folders: &[PathBuf]) -> Option<PathBuf> {
        let executable = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        };
        folders
            .iter()
            .map(|folder| folder.join(self.0))
            .find(executable)
            .and_then(|path| std::path::absolute(path).ok())
    }
}

/// Where each needed program is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tools(BTreeMap<String, PathBuf>);

impl Tools {
    /// Finds them all, or names all that are missing.
    pub fn find() -> anyhow::Result<Self> {
        let cni_folders = own_folder("cni")
            .into_iter()
            .chain(env::split_paths(CNI_PATH))
            .collect();
        let (mut found, mut absent) = (BTreeMap::new(), Vec::new());
        for (tools, folders) in [
            (&PROGRAMS[..], program_folders()),
            (&CNI_PLUGINS[..], cni_folders),
        ] {
            for tool in tools {
                match tool.find_in(&folders) {
                    Some(path) => drop(found.insert(tool.0.to_owned(), path)),
                    None => absent.push(tool.0),
                }
            }
        }
        ensure!(absent.is_empty(), missing(&absent));
        found.insert(
            HOSTPLANE.0.to_owned(),
            env::current_exe().context("cannot find our own binary")?,
        );
        Ok(Self(found))
    }

    pub fn with_release_in(&self, folder: &Path) -> anyhow::Result<Self> {
        let mut tools = self.clone();
        for tool in [
            API_SERVER,
            CONTROLLER_MANAGER,
            SCHEDULER,
            KUBE_PROXY,
            KUBELET,
        ] {
            let path = tool.find_in(&[folder.into()]).with_context(|| {
                format!("--also-release: {} has no {}", folder.display(), tool.0)
            })?;
            tools.0.insert(tool.0.to_owned(), path);
        }
        Ok(tools)
    }

    /// Only a worker that joins by kubeadm needs it, so a release may lack it.
    pub fn kubeadm(&self) -> Option<PathBuf> {
        KUBEADM.find_in(&[self.path(KUBELET).ok()?.parent()?.to_owned()])
    }

    pub fn path(&self, tool: Tool) -> anyhow::Result<&Path> {
        self.0
            .get(tool.0)
            .map(PathBuf::as_path)
            .with_context(|| missing(&[tool.0]))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.0
            .iter()
            .map(|(name, path)| (name.as_str(), path.as_path()))
    }
}

/// A folder of `scripts/install-tools`.
fn own_folder(name: &str) -> Option<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let cache = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    Some(
        variable("HOSTPLANE_TOOLS")
            .or_else(|| Some(cache()?.join("hostplane/tools")))?
            .join(name),
    )
}

/// The archive of a worker's operating system.
pub fn machine() -> anyhow::Result<PathBuf> {
    let path = own_folder(MACHINE).unwrap_or_else(|| MACHINE.into());
    ensure!(
        path.is_file(),
        "there is no {}, from which workers boot; `make tools` makes it, as does `install-tools` of the tarball",
        path.display()
    );
    Ok(std::path::absolute(path)?)
}

fn program_folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let searched = own_folder("bin").into_iter().chain(env::split_paths(&path));
    // An empty entry means the current folder, which is no place for root to take programs from.
    searched
        .chain(env::split_paths(SYSTEM_PATH))
        .filter(|folder| !folder.as_os_str().is_empty())
        .collect()
}

fn missing(names: &[&str]) -> String {
    let own = own_folder("bin")
        .map(|folder| format!("in {} or ", folder.display()))
        .unwrap_or_default();
    let advice = match env::var_os("SUDO_UID") {
        Some(_) => {
            "`make up` installs them and, as sudo changes HOME, names their folder in HOSTPLANE_TOOLS"
        }
        None => "`make tools` installs them, as does `install-tools` of the tarball",
    };
    format!(
        "missing programs: {} (not {own}on PATH); {advice}",
        names.join(", ")
    )
}

/// Runs a short-lived command, and returns what it printed or how it complained.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let program = Path::new(command.get_program())
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string();
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        bail!(
            "{program} failed ({}): {}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
