//! A real management cluster on one Linux machine.

/// Flags of `hostplane local`.
#[derive(Debug, clap::Args)]
pub struct Flags {}

/// Runs the subcommand.
pub fn run(_flags: Flags) -> anyhow::Result<()> {
    anyhow::bail!("no subcommand")
}
