//! Writes the manual's two pages of flags.

use std::fmt::Write;

use clap::{Arg, Command};

use super::expect_page;
use crate::programs::{FOR_PEOPLE, FOR_PODS, Group};

fn cell(text: impl ToString) -> String {
    let text = text
        .to_string()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    text.replace('|', "\\|").replace('<', "&lt;")
}

fn row(argument: &Arg) -> String {
    // In Go's forms, a switch takes a value only after `=`.
    let has_value = argument.get_action().takes_values() && !argument.is_require_equals_set();
    let value = argument.get_value_names().filter(|_| has_value);
    let short = argument.get_short().map(|short| format!("-{short},"));
    let long = argument.get_long().or(argument.is_last_set().then_some(""));
    let words = short
        .into_iter()
        .chain(long.map(|long| format!("--{long}")));
    let words: Vec<_> = words
        .chain(value.into_iter().flatten().map(ToString::to_string))
        .collect();

    let defaults = argument
        .get_default_values()
        .iter()
        .map(|value| value.to_string_lossy().into_owned());
    let variable = argument
        .get_env()
        .map(|name| format!("${}", name.display()));
    let defaults = variable
        .into_iter()
        .chain(defaults.filter(|value| !value.is_empty() && value != "false"));
    let required = argument.is_required_set().then(|| "Required".to_owned());
    let defaults: Vec<_> = defaults
        .map(|value| format!("`{value}`"))
        .chain(required)
        .collect();

    let choices = argument.get_possible_values();
    let is_switch = choices.iter().any(|choice| choice.get_name() == "true");
    let choices = choices.iter().filter(|_| !is_switch).map(|choice| {
        let help = choice.get_help().map(|help| format!(": {}", cell(help)));
        format!("<br>`{}`{}", choice.get_name(), help.unwrap_or_default())
    });
    let help = cell(
        argument
            .get_long_help()
            .or(argument.get_help())
            .cloned()
            .unwrap_or_default(),
    );
    format!(
        "| `{}` | {} | {} |\n",
        words.join(" "),
        defaults.join(", "),
        (help + &choices.collect::<String>()).trim_start_matches("<br>")
    )
}

/// `shown` has each table so far, with its heading, so that none is printed twice.
fn describe(command: &Command, title: &str, page: &mut String, shown: &mut Vec<(String, String)>) {
    let level = "#".repeat(2 + title.split(' ').count().min(2));
    write!(
        page,
        "\n{level} {title}\n\n{}.\n",
        cell(command.get_about().unwrap_or_default()).trim_end_matches('.')
    )
    .unwrap();
    let arguments = command
        .get_arguments()
        .filter(|argument| argument.get_id() != "help");
    let (hidden, listed): (Vec<_>, Vec<_>) = arguments.partition(|argument| argument.is_hide_set());
    let (global, own): (Vec<_>, Vec<_>) = listed
        .into_iter()
        .partition(|argument| argument.is_global_set());
    for (group, lead) in [
        (own, "It has the flags of"),
        (global, "It also has the shared flags of"),
    ] {
        let rows: String = group.into_iter().map(row).collect();
        match shown.iter().find(|(known, _)| *known == rows) {
            _ if rows.is_empty() => {}
            Some((_, first)) if rows.lines().count() > 2 => {
                writeln!(page, "\n{lead} [{first}](#{}).", first.replace(' ', "-")).unwrap();
            }
            _ => {
                let heading = if lead.contains("shared") {
                    "Shared flag"
                } else {
                    "Flag"
                };
                write!(
                    page,
                    "\n| {heading} | Default | Meaning |\n|---|---|---|\n{rows}"
                )
                .unwrap();
                shown.push((rows, title.into()));
            }
        }
    }
    let hidden: Vec<_> = hidden
        .iter()
        .filter_map(|argument| Some(format!("`--{}`", argument.get_long()?)))
        .collect();
    if !hidden.is_empty() {
        writeln!(page, "\nAlso accepted: {}.", hidden.join(", ")).unwrap();
    }
    for inner in command
        .get_subcommands()
        .filter(|inner| !inner.is_hide_set())
    {
        describe(inner, &format!("{title} {}", inner.get_name()), page, shown);
    }
}

fn compare(file: &str, title: &str, see_also: &str, groups: &[Group]) {
    let root = crate::dispatch::root("hostplane");
    let mut page = format!("{see_also}\n");
    let mut shown = Vec::new();
    for group in groups {
        writeln!(page, "\n## {}", group.heading).unwrap();
        for program in group.programs {
            let command = root.find_subcommand(program.name).unwrap();
            describe(command, program.name, &mut page, &mut shown);
        }
    }
    expect_page(file, title, &page);
}

#[test]
fn the_manual_has_the_flags_of_every_command() {
    let see_also = "[Programs](programs.md#commands) says what all commands have in common.";
    compare("commands.md", "Commands", see_also, FOR_PEOPLE);
}

#[test]
fn the_manual_has_the_flags_of_every_program() {
    let see_also = "[Programs](programs.md) says how each behaves, and which variables it reads.";
    compare(
        "flags.md",
        "Flags of the pods' programs",
        see_also,
        FOR_PODS,
    );
}
