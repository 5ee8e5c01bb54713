//! The flags that Go's logging library adds to a program. They are accepted and have no effect.

use clap::{Arg, ArgAction, ArgMatches, Command};

const SWITCHES: &[&str] = &[
    "add-dir-header",
    "alsologtostderr",
    "legacy-stderr-threshold-behavior",
    "logtostderr",
    "one-output",
    "skip-headers",
    "skip-log-headers",
];
const VALUES: &[&str] = &[
    "alsologtostderrthreshold",
    "log-backtrace-at",
    "log-dir",
    "log-file",
    "log-file-max-size",
    "stderrthreshold",
    "v",
    "vmodule",
];

pub struct Ignored;

impl clap::Args for Ignored {
    fn augment_args(command: Command) -> Command {
        let hidden = |name: &&'static str| Arg::new(*name).long(*name).hide(true);
        let switches = SWITCHES
            .iter()
            .map(|name| hidden(name).action(ArgAction::SetTrue));
        command.args(switches).args(VALUES.iter().map(hidden))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Ignored {
    fn from_arg_matches(_: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self)
    }

    fn update_from_arg_matches(&mut self, _: &ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}
