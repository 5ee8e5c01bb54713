//! What a worker has before it joins: a machine as each way of joining expects one.

use super::way::Way;
use super::{kubeadm, shared_host};
use crate::network::{self, Network, Port};
use crate::node::{self, Files, Machine, Node, Plan, Root, System, agents};
use crate::tools;

/// The unit that joins once the machine has booted.
pub const JOIN: &str = "join";

const WITHOUT_CONTAINERD: &str = "dpkg --purge containerd runc";
const SEED: &str = "/var/lib/cloud/seed/nocloud";

/// The network is up already, the disk is no device, and there are no locales to build.
const CLOUD_INIT_SETTINGS: &str = "network: { config: disabled }
growpart: { mode: 'off' }
resize_rootfs: false
locale: false
apt: { preserve_sources_list: true }
";

/// What Ignition expects of Fedora CoreOS and Flatcar.
const FOR_IGNITION: [(&str, &str); 6] = [
    // At what it takes for the first boot, systemd enables the units that Ignition's presets name.
    ("/etc/machine-id", "uninitialized\n"),
    (
        "/etc/systemd/system-preset/80-no-others.preset",
        "disable *\n",
    ),
    // An empty unit is masked. This one would ask questions on a console.
    ("/etc/systemd/system/systemd-firstboot.service", ""),
    // Ignition has `setfiles` label what it wrote, and fails without a policy. This one labels nothing.
    (
        "/etc/selinux/config",
        "SELINUX=disabled\nSELINUXTYPE=none\n",
    ),
    (
        "/etc/selinux/none/contexts/files/file_contexts",
        "/.* <<none>>\n",
    ),
    // Both run systemd-resolved, and the payload of a cluster on an older build counts on its file.
    (
        "/etc/tmpfiles.d/resolved.conf",
        "L /run/systemd/resolve/resolv.conf - - - - /etc/resolv.conf\n",
    ),
];

pub fn plan(node: &Node, port: Port, way: Way, has_pod_network: bool) -> anyhow::Result<Plan> {
    let system = if node.has_system() {
        None
    } else {
        Some(System {
            archive: tools::machine()?,
            files: system_files(node.name(), port, way),
        })
    };
    let mut every_boot = shared_host::files(node, has_pod_network)?;
    every_boot.extend(join_unit(node, way));
    Ok(Plan {
        root: Root::Disk(Machine {
            cgroup: node.cgroup()?,
            system,
            first_boot: first_boot(way),
            first_boot_log: way.log().to_owned(),
            every_boot,
        }),
        network: Network::of_worker(port),
    })
}

fn system_files(name: &str, port: Port, way: Way) -> Files {
    let mut files = Files::new();
    let mut add = |path: &str, content: &str| files.insert(path.to_owned(), content.to_owned());
    add("/etc/hostname", &format!("{name}\n"));
    add(
        "/etc/hosts",
        &format!("127.0.0.1 localhost\n{} {name}\n", port.address()),
    );
    // It answers for no outside name, but says so at once.
    add(
        "/etc/resolv.conf",
        &format!("nameserver {}\n", network::MANAGEMENT),
    );
    let (path, hosts) = agents::registry_hosts();
    add(&format!("/etc/containerd/certs.d/{path}"), &hosts);
    if way == Way::CloudInit {
        add("/etc/cloud/cloud.cfg.d/90-local.cfg", CLOUD_INIT_SETTINGS);
        add(
            &format!("{SEED}/meta-data"),
            &format!("instance-id: {name}\nlocal-hostname: {name}\n"),
        );
    } else {
        add("/etc/cloud/cloud-init.disabled", "");
    }
    let of_way: &[_] = match way {
        Way::Ignition => &FOR_IGNITION,
        Way::Kubeadm => &kubeadm::FILES,
        Way::CloudInit | Way::Script => &[],
    };
    for (path, content) in of_way {
        add(path, content);
    }
    files
}

fn first_boot(way: Way) -> String {
    let (user_data, provisioned) = (node::USER_DATA, node::PROVISIONED);
    match way {
        // The stage `disks` is left out, since there are none. After a failure Ignition prints the
        // whole config to stderr, credentials included.
        Way::Ignition => format!(
            "for stage in fetch files; do
                IGNITION_CONFIG_FILE=$PWD/{user_data} /usr/lib/dracut/modules.d/*ignition/ignition \
                    -platform file -root /sysroot -log-to-stdout -stage $stage 2>/dev/null
            done
            sync --file-system /
            touch {provisioned}"
        ),
        Way::CloudInit => format!("{WITHOUT_CONTAINERD}; cp {user_data} {SEED}/user-data"),
        Way::Script => WITHOUT_CONTAINERD.to_owned(),
        Way::Kubeadm => String::new(),
    }
}

fn join_unit(node: &Node, way: Way) -> Files {
    let command = match way {
        Way::Ignition => return Files::new(),
        // Its status is 2 after mere warnings.
        Way::CloudInit => "/usr/bin/cloud-init status --wait\nSuccessExitStatus=2".to_owned(),
        Way::Script | Way::Kubeadm => format!("/bin/bash {}", node.file_inside(node::USER_DATA)),
    };
    let (provisioned, log) = (node.file_inside(node::PROVISIONED), way.log());
    shared_host::wanted_unit(
        JOIN,
        &format!(
            "[Unit]\n\
             After=multi-user.target cloud-final.service\n\
             ConditionPathExists=!{provisioned}\n\
             [Service]\n\
             Type=oneshot\n\
             ExecStart={command}\n\
             ExecStart=/bin/sync --file-system /\n\
             ExecStart=/bin/touch {provisioned}\n\
             StandardOutput=append:/var/log/{log}.log\n"
        ),
    )
}
