//! `flannel-cni`: runs beside flanneld, and tells the node's container runtime how to attach pods.
//!
//! The standard CNI plug-ins then do all the work, so a node needs no plug-in of flannel's.

mod conflist;

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, ensure};
use hostplane_runtime::{file, print, signals};

const PAUSE: Duration = Duration::from_secs(1);

/// Keep a node's CNI configuration in step with the subnets that flanneld gave it
#[derive(clap::Args)]
pub struct Flags {
    /// The file that flanneld writes
    #[arg(long, value_name = "FILE", default_value = "/run/flannel/subnet.env")]
    subnet_file: PathBuf,
    /// The configuration to write
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/cni/net.d/10-flannel.conflist"
    )]
    cni_config: PathBuf,
    /// Write it once, and fail if flanneld's file is missing
    #[arg(long)]
    once: bool,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    if flags.once {
        ensure!(update(&flags)?, "flanneld has not set this node up yet");
        return Ok(());
    }
    // The file stays at the end. Without it, each restart of the pod would make the Node NotReady.
    hostplane_runtime::block_on(signals::until_terminated(async {
        loop {
            update(&flags)?;
            tokio::time::sleep(PAUSE).await;
        }
    }))
}

/// Returns whether flanneld has written its file.
fn update(flags: &Flags) -> anyhow::Result<bool> {
    let (source, target) = (flags.subnet_file.display(), flags.cni_config.display());
    let subnets = match fs::read_to_string(&flags.subnet_file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        text => text.with_context(|| format!("cannot read {source}"))?,
    };
    let wanted = conflist::of(&subnets).with_context(|| source.to_string())?;
    if !fs::read(&flags.cni_config).is_ok_and(|present| present == wanted) {
        file::replace(&flags.cni_config, &wanted, 0o644)
            .with_context(|| format!("cannot write {target}"))?;
        print(format!("wrote {target}\n").as_bytes())?;
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_configuration_follows_flannelds_file_and_is_written_only_when_it_differs() {
        let folder = tempfile::tempdir().unwrap();
        let flags = Flags {
            subnet_file: folder.path().join("subnet.env"),
            cni_config: folder.path().join("a.conflist"),
            once: true,
        };
        assert!(!update(&flags).unwrap());
        let after = |text: &str| {
            fs::write(&flags.subnet_file, text).unwrap();
            update(&flags)?;
            let mut list: Value = serde_json::from_slice(&fs::read(&flags.cni_config)?)?;
            let bridge = list["plugins"][0].take();
            anyhow::Ok(json!([bridge["mtu"], bridge["ipam"]["ranges"]]))
        };
        let ipv4 =
            "FLANNEL_NETWORK=10.132.0.0/14\nFLANNEL_SUBNET=10.132.1.1/24\nFLANNEL_MTU=1450\n";
        assert_eq!(
            after(ipv4).unwrap(),
            json!([1450, [[{ "subnet": "10.132.1.0/24" }]]])
        );
        assert_eq!(
            after(&format!("{ipv4}FLANNEL_IPV6_SUBNET=fd01:0:0:1::1/64\n")).unwrap(),
            json!([1430, [[{ "subnet": "10.132.1.0/24" }], [{ "subnet": "fd01:0:0:1::/64" }]]])
        );
        let inode = || fs::metadata(&flags.cni_config).unwrap().ino();
        let before = inode();
        update(&flags).unwrap();
        for broken in ["", "FLANNEL_MTU=1450", "FLANNEL_SUBNET=a\nFLANNEL_MTU=1450"] {
            after(broken).unwrap_err();
        }
        assert_eq!(inode(), before);
    }
}
