//! What a worker has before it gets its user data, as a machine has it from its image: containerd,
//! a pod network, and the settings that a kubelet needs only here.

use std::collections::BTreeMap;

use crate::images;
use crate::network::{self, Network, Port};
use crate::node::agents::{self, PodNetwork};
use crate::node::{Gate, MachineImage, Node, Plan, Root, Service};
use crate::tools::{self, Tools};

pub fn plan(node: &Node, port: Port, tools: &Tools) -> anyhow::Result<Plan> {
    Ok(Plan {
        root: Root::Disk(image(node, port)?),
        network: Network::of_worker(port),
        tools: tools.only(&tools::ON_WORKERS),
        services: vec![
            agents::containerd(node, PodNetwork::OfNode)?,
            Service::unit(tools::KUBELET.name())
                .after(Gate::Path(agents::CONTAINERD_SOCKET.to_owned())),
        ],
        forwards: Vec::new(),
    })
}

fn image(node: &Node, port: Port) -> anyhow::Result<MachineImage> {
    let (name, address) = (node.name(), port.address());
    let first_start = [
        (
            "/etc/default/kubelet",
            format!("KUBELET_EXTRA_ARGS=--node-ip={address}\n"),
        ),
        ("/etc/group", "root:x:0:\n".to_owned()),
        (
            "/etc/hosts",
            format!("127.0.0.1 localhost\n{address} {name}\n"),
        ),
        ("/etc/nsswitch.conf", "hosts: files dns\n".to_owned()),
        (
            "/etc/os-release",
            "ID=hostplane\nPRETTY_NAME=\"Hostplane local worker\"\n".to_owned(),
        ),
        ("/etc/passwd", "root:x:0:0::/root:/bin/sh\n".to_owned()),
        ("/etc/protocols", images::PROTOCOLS.to_owned()),
        // It answers for no outside name, but says so at once.
        (
            "/etc/resolv.conf",
            format!("nameserver {}\n", network::MANAGEMENT),
        ),
        // Ignition has `setfiles` label what it wrote, and fails without a policy. This one labels nothing.
        (
            "/etc/selinux/config",
            "SELINUX=disabled\nSELINUXTYPE=none\n".to_owned(),
        ),
        (
            "/etc/selinux/none/contexts/files/file_contexts",
            "/.* <<none>>\n".to_owned(),
        ),
    ];
    let kubelet = agents::machine_settings(node, "/etc/resolv.conf")?;
    Ok(MachineImage {
        first_start: first_start
            .map(|(path, content)| (path.to_owned(), content))
            .into(),
        // A copy of the state folder has other cgroups.
        every_start: BTreeMap::from([(
            "/etc/kubernetes/kubelet.conf.d/99-local-machine.conf".to_owned(),
            format!("{kubelet:#}\n"),
        )]),
    })
}
