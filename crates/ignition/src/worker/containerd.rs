//! containerd's settings. Versions 1 and 2 both read version 2 of the file.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::files::{CNI_PROGRAMS, PRIVATE, PUBLIC, file};
use crate::config::File;
use crate::registries;

const CONFIG: &str = "/etc/containerd/config.toml";
const CRI: &str = r#"plugins."io.containerd.grpc.v1.cri""#;

/// The image that holds each pod's namespaces. containerd pulls it without the kubelet's pull secret.
#[derive(Default, Serialize)]
pub struct Sandbox {
    /// Without one, containerd takes its own.
    pub image: Option<String>,
    /// `USER:PASSWORD` in base64, for each host that may serve the image.
    pub logins: BTreeMap<String, String>,
}

/// The files of Fedora and Debian look for CNI plug-ins in /usr, and leave the cgroups to runc.
pub fn config(Sandbox { image, logins }: &Sandbox) -> File {
    // A string in JSON is one in TOML too.
    let quoted = |text: &str| Value::from(text);
    let mut text = "version = 2\n\n".to_owned();
    if let Some(image) = image {
        text += &format!("[{CRI}]\nsandbox_image = {}\n\n", quoted(image));
    }
    let hosts = registries::FOLDER;
    text += &format!(
        "[{CRI}.cni]\nbin_dir = \"{CNI_PROGRAMS}\"\nconf_dir = \"/etc/cni/net.d\"\n\n\
         [{CRI}.registry]\nconfig_path = \"{hosts}\"\n\n\
         [{CRI}.containerd.runtimes.runc]\nruntime_type = \"io.containerd.runc.v2\"\n\n\
         [{CRI}.containerd.runtimes.runc.options]\nSystemdCgroup = true\n"
    );
    for (host, login) in logins {
        let (host, login) = (quoted(host), quoted(login));
        text += &format!("\n[{CRI}.registry.configs.{host}.auth]\nauth = {login}\n");
    }
    file(
        CONFIG,
        if logins.is_empty() { PUBLIC } else { PRIVATE },
        &text,
    )
}

/// Flatcar starts containerd with a file of its own in /usr. systemd looks for the program in
/// /usr/local/bin, where the project's archive puts it, and in /usr/bin.
pub fn drop_in() -> String {
    format!("[Service]\nExecStart=\nExecStart=containerd --config {CONFIG}\n")
}
