//! `hostplane install`, after the operator's own parser has seen the flags for it. A mistyped one would
//! stop the pod that runs, and start none.

use anyhow::Context;
use clap::{Args, Command};
pub use hostplane_commands::install::Flags;

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let operator =
        hostplane_operator::Flags::augment_args(Command::new("operator")).no_binary_name(true);
    let parsed = operator
        .disable_help_flag(true)
        .try_get_matches_from(&flags.operator_flags);
    parsed
        .map_err(|error| crate::dispatch::on_one_line(&error))
        .context("the operator's flags")?;
    hostplane_commands::install::run(flags)
}
