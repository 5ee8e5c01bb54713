//! The root command's help. clap alone would list every program under one heading.

use clap::Command;

use crate::programs;

/// A help template that lists the subcommands of `root` by their groups.
pub fn template(root: &Command) -> String {
    let styles = root.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut text = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for group in programs::groups() {
        text += &format!("\n{header}{}:{header:#}\n", group.heading);
        let names = || group.programs.iter().map(|program| program.name);
        let width = names().map(str::len).max().unwrap_or_default();
        for name in names() {
            let about = root.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            text += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    text + &format!(
        "\n{header}Options:{header:#}\n{{options}}\n\n\
         Run `{} help COMMAND` for the flags of a command.",
        root.get_name()
    )
}
