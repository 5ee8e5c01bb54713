//! A real management cluster on one Linux machine.
//!
//! A `node` is a set of programs sealed in their own namespaces. `management` says what runs on
//! the first node, `images` and `mirror` fill its registry and its downloads from local binaries,
//! and `example` has our operator create a hosted cluster there. `workers` are the other nodes.
//! Everything that lasts is in a `state_dir`.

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
    /// Start a worker from a NodePool's user data, and return when it is ready
    AddNode {
        #[command(flatten)]
        cluster: ClusterName,
        /// The NodePool [default: the cluster's only one, or the one of its name]
        #[arg(long)]
        pool: Option<String>,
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
            keep_on_failure,
        } => commands::add_node(&flags.dir, &cluster, pool.as_deref(), keep_on_failure),
        Command::RemoveNode { name } => commands::remove_node(&flags.dir, &name),
        Command::Kubeconfig(cluster) => commands::kubeconfig(&flags.dir, &cluster),
        Command::NodeInit { name } => node::init(&flags.dir, &name),
        Command::Pause => pause::run(),
        Command::Mirror => mirror::serve(),
        Command::Hello => hello::run(),
    }
}
