//! A Debian machine in QEMU, as a cloud would start it: without containerd, and with user data.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::cluster::Cluster;
use crate::support::process::{Process, tool, tools_bin};
use crate::support::{project_file, stdout_of};

const REGISTRY: &str = "10.250.0.1:5000";
const SWAP_BYTES: u64 = 256 << 20;

/// It lives in the management node's network, which is all that it can reach.
pub fn boot(local: &Cluster, name: &str, user_data: &str, pods: &str) -> Process {
    let folder = local.scratch.path();
    let root = folder.join("root");
    fs::create_dir(&root).unwrap();
    stdout_of(tool("tar").arg("-xf").arg(system()).arg("-C").arg(&root));
    stdout_of(
        tool("dpkg")
            .arg("--root")
            .arg(&root)
            .args(["--purge", "containerd", "runc"]),
    );
    stdout_of(
        tool("systemctl")
            .arg("--root")
            .arg(&root)
            .args(["enable", "systemd-networkd"]),
    );
    for (path, content) in files(name, user_data, pods) {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    let in_folder = |program, words: &str| {
        stdout_of(tool(program).args(words.split(' ')).current_dir(folder));
    };
    in_folder("mkfs.ext4", "-q -d root disk 8G");
    let swap = File::create(folder.join("swap")).unwrap();
    swap.set_len(SWAP_BYTES).unwrap();
    in_folder("mkswap", "--quiet swap");

    // Emulated, since a nested host may offer a KVM in which no kernel boots.
    let hardware = "qemu-system-x86_64 -accel tcg -smp 2 -m 2G -nodefaults -display none \
        -serial stdio -nic user,model=virtio,ipv6=off -device virtio-rng \
        -drive file=disk,format=raw,if=virtio,cache=unsafe -drive file=swap,format=raw,if=virtio,cache=unsafe \
        -kernel root/vmlinuz -initrd root/initrd.img";
    Process::start(
        tool("nsenter")
            .args(["--net", "--target", &local.pid("management").to_string()])
            .args(hardware.split_whitespace())
            .args(["-append", "root=/dev/vda rw console=ttyS0 quiet"])
            .current_dir(folder),
    )
}

/// Made once, beside the tools.
fn system() -> PathBuf {
    let archive = tools_bin().with_file_name("virtual-machine.tar");
    if !archive.exists() {
        let unfinished = archive.with_extension("new.tar");
        make_system(&unfinished);
        fs::rename(unfinished, &archive).unwrap();
    }
    archive
}

fn make_system(archive: &Path) {
    let mut script = std::process::Command::new(project_file("scripts/make-machine"));
    stdout_of(
        script
            .arg(archive)
            .args(["linux-image-cloud-amd64", "udev"]),
    );
}

fn files(name: &str, user_data: &str, pods: &str) -> [(String, String); 8] {
    // With one Node, the whole pod network can be its own.
    let addresses =
        json!({ "type": "host-local", "subnet": pods, "routes": [{ "dst": "0.0.0.0/0" }] });
    let plugin = json!({ "type": "ptp", "ipMasq": true, "ipam": addresses });
    let pod_network = json!({ "cniVersion": "0.4.0", "name": "pods", "plugins": [plugin] });
    [
        ("etc/fstab", "/dev/vdb none swap sw\n"),
        ("etc/resolv.conf", "nameserver 10.250.0.1\n"),
        (
            "etc/systemd/network/dhcp.network",
            "[Match]\nDriver=virtio_net\n[Network]\nDHCP=ipv4\n",
        ),
        (
            "etc/cloud/cloud.cfg.d/90-offline.cfg",
            "network: { config: disabled }\nlocale: false\napt: { preserve_sources_list: true }\n",
        ),
        (
            "var/lib/cloud/seed/nocloud/meta-data",
            &format!("instance-id: {name}\nlocal-hostname: {name}\n"),
        ),
        ("var/lib/cloud/seed/nocloud/user-data", user_data),
        ("etc/cni/net.d/10-pods.conflist", &pod_network.to_string()),
        (
            &format!("etc/containerd/certs.d/{REGISTRY}/hosts.toml"),
            &format!("server = \"http://{REGISTRY}\"\n[host.\"http://{REGISTRY}\"]\n"),
        ),
    ]
    .map(|(path, content)| (path.to_owned(), content.to_owned()))
}
