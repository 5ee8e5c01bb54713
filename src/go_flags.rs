//! Makes clap read a command line as Go's pflag does.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};
use hostplane_runtime::flags::parse_bool;

/// Whether `-name` counts as `--name`, as it does when a program is started through its link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dashes {
    Two,
    OneOrTwo,
}

/// The last of a repeated flag wins, and a switch also takes `=true` or `=false`.
pub fn adopt(command: Command) -> Command {
    command.args_override_self(true).mut_args(|arg| {
        if !matches!(arg.get_action(), ArgAction::SetTrue) {
            return arg;
        }
        let arg = if arg.get_default_values().is_empty() {
            arg.default_value("false")
        } else {
            arg
        };
        arg.action(ArgAction::Set)
            .value_parser(parse_bool)
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
    })
}

/// Rewrites `words` so that clap cannot read them differently from Go: every value is joined to
/// its flag, and the words that are no flags come last, less those the program has no use for.
pub fn normalize(command: &Command, words: Vec<OsString>, dashes: Dashes) -> Vec<OsString> {
    let mut flags = Vec::new();
    let mut positional = Vec::new();
    let mut words = words.into_iter();
    while let Some(mut word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        if text == "--" {
            break;
        }
        if text == "-" || !text.starts_with('-') {
            positional.push(word);
            continue;
        }
        let name = text.split('=').next().unwrap_or_default();
        let flag = match name.strip_prefix("--") {
            Some(name) => find(command, name),
            None if dashes == Dashes::OneOrTwo
                && (name == "-help" || find(command, &name[1..]).is_some()) =>
            {
                word = [OsString::from("-"), word].into_iter().collect();
                find(command, &name[1..])
            }
            None => None,
        };
        if flag.is_some_and(takes_next_word)
            && !text.contains('=')
            && let Some(value) = words.next()
        {
            word.push("=");
            word.push(value);
        }
        flags.push(word);
    }
    let wanted = command.get_positionals().count();
    flags.push("--".into());
    flags.extend(positional.into_iter().chain(words).take(wanted));
    flags
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    command
        .get_arguments()
        .find(|arg| arg.get_long() == Some(name))
}

fn takes_next_word(flag: &Arg) -> bool {
    flag.get_action().takes_values() && !flag.is_require_equals_set()
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};
    use proptest::prelude::*;

    use super::*;

    #[derive(Args, Debug, Default, PartialEq)]
    struct Sample {
        #[arg(long, default_value = "")]
        text: String,
        #[arg(long)]
        switch: bool,
        #[arg(long)]
        item: Vec<String>,
    }

    fn parse(words: &[impl AsRef<str>], dashes: Dashes) -> Result<Sample, clap::Error> {
        let command = adopt(Sample::augment_args(Command::new("sample")).no_binary_name(true));
        let words = normalize(
            &command,
            words.iter().map(|word| word.as_ref().into()).collect(),
            dashes,
        );
        Sample::from_arg_matches(&command.try_get_matches_from(words)?)
    }

    #[test]
    fn a_switch_never_takes_the_next_word() {
        assert!(parse(&["--switch", "false"], Dashes::Two).unwrap().switch);
        assert!(
            !parse(&["--switch", "--switch=F"], Dashes::Two)
                .unwrap()
                .switch
        );
        assert!(parse(&["--switch=yes"], Dashes::Two).is_err());
    }

    #[test]
    fn one_dash_counts_only_through_a_link() {
        assert_eq!(parse(&["-text", "a"], Dashes::OneOrTwo).unwrap().text, "a");
        assert!(parse(&["-text", "a"], Dashes::Two).is_err());
        assert!(parse(&["-other"], Dashes::OneOrTwo).is_err());
    }

    #[test]
    fn two_dashes_end_the_flags_and_a_value_may_not_be_missing() {
        assert_eq!(
            parse(&["--", "--switch", "--other"], Dashes::Two).unwrap(),
            Sample::default()
        );
        assert!(parse(&["--text"], Dashes::Two).is_err());
    }

    proptest! {
        #[test]
        fn every_spelling_gives_the_same_values(
            uses in prop::collection::vec((0..4, any::<bool>(), any::<bool>(), "--|--switch|-text|[-=a é,]{0,5}"), 0..8),
        ) {
            let mut words = Vec::new();
            let mut expected = Sample::default();
            for (which, one_dash, joined, value) in uses {
                let dash = if one_dash { "-" } else { "--" };
                let spell = |name| match joined {
                    true => vec![format!("{dash}{name}={value}")],
                    false => vec![format!("{dash}{name}"), value.clone()],
                };
                match which {
                    0 => {
                        words.extend(spell("text"));
                        expected.text = value;
                    }
                    1 => {
                        words.extend(spell("item"));
                        expected.item.push(value);
                    }
                    2 => {
                        words.push(format!("{dash}switch{}", if joined { "=0" } else { "" }));
                        expected.switch = !joined;
                    }
                    _ => words.push("run".to_owned()),
                }
            }
            prop_assert_eq!(parse(&words, Dashes::OneOrTwo).unwrap(), expected);
        }
    }
}
