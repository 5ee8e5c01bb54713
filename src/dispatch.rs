//! From a command line to the program that it names.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command};
use hostplane_runtime::links;

use crate::go_flags::{self, Dashes};
use crate::help;
use crate::programs::{self, Program, Style};

const VERSION: &str = concat!("version ", env!("HOSTPLANE_REVISION"));

pub fn run(mut arguments: impl Iterator<Item = OsString>) -> anyhow::Result<ExitCode> {
    let invoked_as = arguments.next().unwrap_or_default();
    let name = Path::new(&invoked_as)
        .file_name()
        .and_then(|name| name.to_str());
    let mut words: Vec<OsString> = arguments.collect();
    let named = |name: &str| programs::all().find(|program| program.name == name);

    let linked = name
        .and_then(named)
        .filter(|program| program.style == Style::GoLinked);
    let root_name = if name == Some(links::CONTROL_PLANE_OPERATOR) {
        links::CONTROL_PLANE_OPERATOR
    } else {
        "hostplane"
    };
    let (program, command, dashes) = if let Some(program) = linked {
        (program, with_version(command(program)), Dashes::OneOrTwo)
    } else if let Some((place, program)) =
        programs::all().find_map(|one| Some((place_of(one, &words)?, one)))
    {
        words.remove(place);
        let command = command(program).bin_name(format!("{root_name} {}", program.name));
        (program, command, Dashes::Two)
    } else {
        let mut root = root(root_name);
        let error = root.try_get_matches_from_mut(words).err();
        return Ok(report(&error.unwrap_or_else(|| {
            root.error(ErrorKind::MissingSubcommand, "the command must come first")
        })));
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

/// Where the program's name is among `words`. As in kubectl, global flags may come before it.
fn place_of(program: &Program, words: &[OsString]) -> Option<usize> {
    let mut place = 0;
    loop {
        let word = words.get(place)?.to_string_lossy();
        if word == program.name {
            return Some(place);
        }
        let flag = word
            .strip_prefix('-')
            .filter(|_| program.style == Style::Own)?;
        let command = command(program);
        let (known, attached) = command
            .get_arguments()
            .filter(|known| known.is_global_set())
            .find_map(|known| {
                let rest = match flag.strip_prefix('-') {
                    Some(long) => long
                        .strip_prefix(known.get_long()?)
                        .filter(|rest| rest.is_empty() || rest.starts_with('=')),
                    None => flag.strip_prefix(known.get_short()?),
                };
                Some((known, rest?))
            })?;
        place += if attached.is_empty() && known.get_action().takes_values() {
            2
        } else {
            1
        };
    }
}

/// Prints help, the version or a usage error. Go programs exit with 1 where clap would with 2.
fn report(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if error.use_stderr() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

/// A pod's log is read line by line. The usage is kept only where something is missing.
pub fn on_one_line(error: &clap::Error) -> anyhow::Error {
    let text = error.to_string();
    let paragraphs = if error.kind() == ErrorKind::MissingRequiredArgument {
        2
    } else {
        1
    };
    let cause = text
        .trim_start_matches("error: ")
        .split("\n\n")
        .take(paragraphs)
        .collect::<Vec<_>>()
        .join("; ");
    anyhow::anyhow!(cause.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn command(program: &Program) -> Command {
    let command = (program.flags)(Command::new(program.name)).no_binary_name(true);
    match program.style {
        Style::Own => command,
        Style::Go | Style::GoLinked => go_flags::adopt(command),
    }
}

pub fn root(name: &'static str) -> Command {
    let root = with_version(Command::new(name))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .bin_name(name)
        .no_binary_name(true)
        .arg_required_else_help(true)
        .subcommands(programs::all().map(command));
    let template = help::template(&root);
    root.help_template(template)
}

fn with_version(command: Command) -> Command {
    let flag = Arg::new("version")
        .long("version")
        .short('v')
        .action(ArgAction::Version);
    command
        .version(VERSION)
        .disable_version_flag(true)
        .arg(flag.help("Print the revision"))
}

pub mod completions {
    /// Print the completion script for a shell
    #[derive(clap::Args)]
    pub struct Flags {
        shell: clap_complete::Shell,
    }

    pub fn run(flags: Flags) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(
            flags.shell,
            &mut super::root("hostplane"),
            "hostplane",
            &mut script,
        );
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
    fn global_flags_may_come_before_a_command() {
        let get = programs::all()
            .find(|program| program.name == "get")
            .unwrap();
        let place =
            |line: &str| place_of(get, &line.split(' ').map(Into::into).collect::<Vec<_>>());
        assert_eq!(
            place("-n get -A -ojson --context=a --kubeconfig b get clusters"),
            Some(7)
        );
        for line in [
            "-n get",
            "--contexts a get",
            "--dry-run get",
            "status get",
            "- get",
        ] {
            assert_eq!(place(line), None, "{line}");
        }
    }

    #[test]
    fn the_table_the_image_and_install_links_agree_on_link_names() {
        let linked = programs::all().filter(|program| program.style == Style::GoLinked);
        let mut names: Vec<_> = linked.map(|program| program.name).collect();
        names.push(links::CONTROL_PLANE_OPERATOR);
        names.sort_unstable();
        assert_eq!(names, links::NAMES);
        assert_eq!(
            names,
            include_str!("../images/hostplane/links")
                .lines()
                .collect::<Vec<_>>()
        );
    }
}
