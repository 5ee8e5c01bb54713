//! A real management cluster on one Linux machine.
//!
//! A `node` is a set of programs sealed in their own namespaces. `management` says what runs on
//! the first node, `images` fills its registry from local binaries, and `example` has our
//! operator create a hosted cluster there. Everything that lasts is in a `state_dir`.

mod commands;
mod example;
mod files;
mod images;
mod kubectl;
mod logs;
mod management;
mod node;
mod pause;
mod progress;
mod state_dir;
mod tools;

use std::path::PathBuf;

/// Run a management cluster and a hosted cluster on this machine
#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Flags {
    /// The folder for data, keys, logs and kubeconfigs
    #[arg(long, global = true, env = "HOSTPLANE_DIR", default_value = "/var/lib/hostplane")]
    dir: PathBuf,

    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Start both clusters, and return when they are ready
    Up {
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
    /// Show what runs; fails unless both clusters are ready
    Status,
    /// The first process of a node
    #[command(hide = true)]
    NodeInit { name: String },
    /// The process that holds a pod's namespaces
    #[command(hide = true)]
    Pause,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    match flags.command {
        Command::Up { keep_on_failure } => commands::up(&flags.dir, keep_on_failure),
        Command::Down { purge } => commands::down(&flags.dir, purge),
        Command::Status => commands::status(&flags.dir),
        Command::NodeInit { name } => node::init(&flags.dir, &name),
        Command::Pause => pause::run(),
    }
}
