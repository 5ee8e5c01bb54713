//! From a command line to the program that it names.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command};
use hostplane_runtime::links;

use crate::go_flags::{self, Dashes};
use crate::programs::{PROGRAMS, Program, Style};

const VERSION: &str = concat!("version ", env!("HOSTPLANE_REVISION"));

pub fn run(mut arguments: impl Iterator<Item = OsString>) -> anyhow::Result<ExitCode> {
    let invoked_as = arguments.next().unwrap_or_default();
    let name = Path::new(&invoked_as).file_name().and_then(|name| name.to_str());
    let mut words: Vec<OsString> = arguments.collect();
    let named = |name: &str| PROGRAMS.iter().find(|program| program.name == name);

    let linked = name.and_then(named).filter(|program| program.style == Style::GoLinked);
    let root_name =
        if name == Some(links::CONTROL_PLANE_OPERATOR) { links::CONTROL_PLANE_OPERATOR } else { "hostplane" };
    let (program, command, dashes) = if let Some(program) = linked {
        (program, with_version(command(program)), Dashes::OneOrTwo)
    } else if let Some(program) = words.first().and_then(|word| word.to_str()).and_then(named) {
        words.remove(0);
        let command = command(program).bin_name(format!("{root_name} {}", program.name));
        (program, command, Dashes::Two)
    } else {
        let mut root = root(root_name);
        let error = root.try_get_matches_from_mut(words).err();
        return Ok(report(
            &error.unwrap_or_else(|| root.error(ErrorKind::MissingSubcommand, "the command must come first")),
        ));
    };

    if program.style != Style::Own {
        words = go_flags::normalize(&command, words, dashes);
    }
    match command.try_get_matches_from(words) {
        Ok(matches) => {
            hostplane_runtime::logs::init(program.name);
            (program.run)(&matches).map(|()| ExitCode::SUCCESS)
        }
        Err(error) if error.use_stderr() && program.style != Style::Own => Err(on_one_line(&error)),
        Err(error) => Ok(report(&error)),
    }
}

/// Prints help, the version or a usage error. Go programs exit with 1 where clap would with 2.
fn report(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// A pod's log is read line by line. The usage is kept only where something is missing.
fn on_one_line(error: &clap::Error) -> anyhow::Error {
    let text = error.to_string();
    let paragraphs = if error.kind() == ErrorKind::MissingRequiredArgument { 2 } else { 1 };
    let cause =
        text.trim_start_matches("error: ").split("\n\n").take(paragraphs).collect::<Vec<_>>().join("; ");
    anyhow::anyhow!(cause.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn command(program: &Program) -> Command {
    let command = (program.flags)(Command::new(program.name)).no_binary_name(true);
    match program.style {
        Style::Own => command,
        Style::Go | Style::GoLinked => go_flags::adopt(command),
    }
}

fn root(name: &'static str) -> Command {
    with_version(Command::new(name))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .bin_name(name)
        .no_binary_name(true)
        .arg_required_else_help(true)
        .subcommands(PROGRAMS.iter().map(command))
}

fn with_version(command: Command) -> Command {
    let flag = Arg::new("version").long("version").short('v').action(ArgAction::Version);
    command.version(VERSION).disable_version_flag(true).arg(flag.help("Print the revision"))
}

pub mod completions {
    /// Print the completion script for a shell
    #[derive(clap::Args)]
    pub struct Flags {
        shell: clap_complete::Shell,
    }

    pub fn run(flags: Flags) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(flags.shell, &mut super::root("hostplane"), "hostplane", &mut script);
        hostplane_runtime::print(&script)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_program_has_well_formed_flags() {
        root("hostplane").debug_assert();
    }

    #[test]
    fn the_table_the_image_and_install_links_agree_on_link_names() {
        let linked = PROGRAMS.iter().filter(|program| program.style == Style::GoLinked);
        let mut names: Vec<_> = linked.map(|program| program.name).collect();
        names.push(links::CONTROL_PLANE_OPERATOR);
        names.sort_unstable();
        assert_eq!(names, links::NAMES);
        assert_eq!(names, include_str!("../images/hostplane/links").lines().collect::<Vec<_>>());
    }
}
