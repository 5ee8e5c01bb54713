//! A real management cluster on one Linux machine.
//!
//! A `node` is a set of programs sealed in their own namespaces. `management` says what runs on
//! the first node, `images` and `mirror` fill its registry and its downloads from local binaries,
//! and `example` has our operator create a hosted cluster there. `workers` are the other nodes.
//! Everything that lasts is in a `state_dir`.
//!
//! # Workers
//!
//! A worker is named `worker-N`, and there can be 200. It is given nothing of its cluster but what a user would give a machine.
//!
//! 1. Its disk gets a copy of the system that `scripts/make-machine` made.
//! 2. The node's first process enters that disk. At the first boot it runs Ignition's stages `fetch` and `files`, or prepares for
//!    another way of joining. Then it becomes systemd.
//! 3. cloud-init, the script or kubeadm join the booted machine, once. Downloads come from the management node's mirror.
//! 4. The worker is ready once its Node is Ready, its kubelet has a serving certificate, and its pods in `kube-system` run.
//!
//! `node::kernel` and `workers::shared_host` hold all that sets it apart from a real machine. Our pod network is the downloaded `ptp`
//! and `host-local`, with the Node's `podCIDR`. The workers of a cluster share a bridge, and find each other's pods by proxy ARP.
//!
//! The mirror, `http://10.250.0.1:8000`, has the paths and `.sha256` files of the two projects' releases. It serves this machine's
//! kubelet and kubeadm under their own version, and this machine's CNI plug-ins under any version.
//!
//! # How it is sealed
//!
//! Each node is one process in new network, PID, mount, IPC and UTS namespaces. On a worker that is systemd. On the node
//! `management` it restarts any of these that ends: etcd, kube-apiserver, the controller manager, the scheduler, containerd, the kubelet, kube-proxy, CoreDNS,
//! the registry and the mirror. When that process ends, the kernel ends the others and drops their mounts and interfaces.
//!
//! | Concern | Handling |
//! |---|---|
//! | Network | No interface connects a node to the host, and its routes and firewall rules are its own. `up` opens three ports on the host's loopback and passes the sockets to the management node, which relays them to the two API servers and to the node ports. |
//! | Workers | A veth joins each to the management node. It can open connections to `10.250.0.1` and to the workers of its own cluster. The management node refuses every connection to a worker, its pods' and its own, so `kubectl logs`, `exec` and `port-forward` work only through the tunnel. |
//! | Files | The management node has its own `/run`, `/var/lib` and `/var/log`. It sees the folder at `/run/hostplane`, so the real path may be long or hold spaces. A worker has its own root, and of the folder sees only its own files. |
//! | Sysctls | The kubelet sets six host-wide values, `kernel.panic` and `vm.overcommit_memory` among them. In each node, plain files cover them. On a worker all others outside `net` are read-only. |
//! | Cgroups | The management node's pods, and all of a worker, are below `hostplane-DEVICE-INODE-NODE` in each hierarchy. On cgroup v2, `up` enables the cpu, cpuset, hugetlb, memory and pids controllers for the root's children, and they stay enabled. In a container, that takes `--cgroupns=host`. |
//! | Processes | A node is recorded by process ID, start time and boot ID, so a reused ID is never signalled. It ends by itself if its folder is deleted, but then its empty cgroups stay. |
//!
//! This keeps the cluster from disturbing the host; it is not a security boundary. Each kubeconfig can start privileged pods, so it
//! amounts to root. So does a pool's MachineConfig, whose units can undo what is read-only.
//! The kernel may load modules such as `veth`, `overlay` and `nf_tables` on first use.
//!
//! Inside, the management node is `10.250.0.1`, its pods are in `10.244.0.0/24` and its Services in `10.96.0.0/16`. Its DNS answers
//! for `cluster.local` and reverse lookups; every other name is NXDOMAIN. Workers are `10.250.CLUSTER.N`. Hosted clusters may have
//! the same pod and Service networks, but must keep out of `10.250.0.0/16`.
//!
//! # Images
//!
//! Pods can pull only from the management node's read-only registry, which `up` fills from the binaries on this machine. An image
//! holds the program and its libraries, has no shell, and runs as user 1001.
//!
//! | Image below `10.250.0.1:5000/` | Tag | Program |
//! |---|---|---|
//! | `kube-apiserver`, `kube-controller-manager`, `kube-scheduler`, `etcd`, `coredns` | What its `--version` prints | In `/usr/local/bin` |
//! | `kube-proxy` | The same | The same, with nft; runs as root |
//! | `hostplane` | The start of the layer's digest | The running binary as `/usr/bin/hostplane`, and its links |
//! | `flannel`, `metrics-server` | What each release asks for | Only if the program is among the tools; flanneld with iptables |
//! | `pause` | `latest`, and what each release asks for | The same layer, as each pod's sandbox |
//! | `hello` | `latest` | The same layer, as a web server that logs each request and answers with its pod's name; and curl |
//!
//! # When something fails
//!
//! A failed `up` or `add-node` prints what it waited for and the end of the log that is most likely to say why. It waits up to
//! 2 minutes each for the API server and the management node, and 5 each for the hosted cluster, its user data, a worker's joining,
//! its Node and the add-ons. It gives up sooner if joining fails, or a program exits three times in a row. `status` prints each
//! node's process ID; `sudo nsenter --all --target ID` opens a shell there.

mod commands;
mod example;
mod files;
mod hello;
mod hosted;
mod images;
mod kubectl;
mod logs;
mod management;
mod mirror;
mod network;
mod node;
mod operator;
mod pause;
mod progress;
mod state_dir;
mod tools;
mod views;
mod web;
mod workers;

pub use images::add_program;

use std::path::PathBuf;

/// Run a management cluster and a hosted cluster on this machine
#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Flags {
    /// The folder for data, keys, logs and kubeconfigs
    #[arg(
        long,
        global = true,
        env = "HOSTPLANE_DIR",
        default_value = "/var/lib/hostplane"
    )]
    dir: PathBuf,

    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Start both clusters, and return when they are ready
    Up {
        /// Add workers to the example until it has this many
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(..=i64::from(network::MAX_WORKERS)))]
        nodes: u8,
        /// Also offer the Kubernetes release whose programs are in this folder
        #[arg(long, value_name = "FOLDER")]
        also_release: Vec<PathBuf>,
        /// After a failure, leave the management cluster running for a look inside
        #[arg(long)]
        keep_on_failure: bool,
    },
    /// Stop everything; the data stays
    Down {
        /// Also delete the data and the folder
        #[arg(long)]
        purge: bool,
    },
    /// Show what runs; fails unless both clusters and all workers are ready
    Status,
    /// Boot a machine that joins a hosted cluster, and return when it is ready
    AddNode {
        #[command(flatten)]
        cluster: ClusterName,
        /// The NodePool [default: the cluster's only one, or the one of its name; none with kubeadm]
        #[arg(long)]
        pool: Option<String>,
        /// How it joins; with several ways, a machine for each
        #[arg(
            long,
            value_name = "WAY",
            value_delimiter = ',',
            default_value = "ignition"
        )]
        by: Vec<workers::Way>,
        /// Give it this file, in the form of that way, in place of the pool's user data
        #[arg(long, value_name = "FILE", conflicts_with = "pool")]
        user_data: Option<PathBuf>,
        /// After a failure, keep the worker for a look inside
        #[arg(long)]
        keep_on_failure: bool,
    },
    /// End a worker, and delete its disk and its Node
    RemoveNode {
        /// As `status` shows it
        name: String,
    },
    /// Print a hosted cluster's admin kubeconfig, for use on this machine
    Kubeconfig(ClusterName),
    /// The first process of a node
    #[command(hide = true)]
    NodeInit { name: String },
    /// The process that holds a pod's namespaces
    #[command(hide = true)]
    Pause,
    /// The server of the workers' downloads
    #[command(hide = true)]
    Mirror,
    /// The web server of the demo image
    #[command(hide = true)]
    Hello,
}

#[derive(Debug, clap::Args)]
struct ClusterName {
    /// The HostedCluster
    #[arg(value_name = "CLUSTER")]
    name: String,
    /// Its namespace
    #[arg(long, short, default_value = example::NAMESPACE)]
    namespace: String,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    match flags.command {
        Command::Up {
            nodes,
            also_release,
            keep_on_failure,
        } => commands::up(&flags.dir, nodes, &also_release, keep_on_failure),
        Command::Down { purge } => commands::down(&flags.dir, purge),
        Command::Status => commands::status(&flags.dir),
        Command::AddNode {
            cluster,
            pool,
            by,
            user_data,
            keep_on_failure,
        } => commands::add_node(
            &flags.dir,
            &cluster,
            pool.as_deref(),
            &by,
            user_data.as_deref(),
            keep_on_failure,
        ),
        Command::RemoveNode { name } => commands::remove_node(&flags.dir, &name),
        Command::Kubeconfig(cluster) => commands::kubeconfig(&flags.dir, &cluster),
        Command::NodeInit { name } => node::init(&flags.dir, &name),
        Command::Pause => pause::run(),
        Command::Mirror => mirror::serve(),
        Command::Hello => hello::run(),
    }
}
