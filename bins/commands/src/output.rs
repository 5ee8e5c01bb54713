//! Printing. Whoever can write an object chooses its text, so none of it may steer the terminal.

use std::io::{BufRead, IsTerminal, Read, Write};

use anyhow::{Context, ensure};
use hostplane_engine::to_json;
use hostplane_runtime::yaml;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn print(self, value: &Value) -> anyhow::Result<()> {
        match self {
            Self::Json => print(&format!("{value:#}\n")),
            Self::Yaml => print(&yaml::to_string(value)?),
        }
    }

    /// An object of the API, without the bookkeeping that kubectl hides too.
    pub fn print_object(self, object: Value) -> anyhow::Result<()> {
        self.print(&tidied(object))
    }

    pub fn print_list(self, objects: Vec<Value>) -> anyhow::Result<()> {
        let items: Value = objects.into_iter().map(tidied).collect();
        self.print(&to_json(&List {
            api_version: "v1",
            kind: "List",
            items,
        }))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List {
    api_version: &'static str,
    kind: &'static str,
    items: Value,
}

fn tidied(mut object: Value) -> Value {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    object
}

/// To stdout. In JSON, the escapes leave the meaning as it is.
pub fn print(text: &str) -> anyhow::Result<()> {
    hostplane_runtime::print(
        escaped(&text.replace("\r\n", "\n"), |c| matches!(c, '\n' | '\t')).as_bytes(),
    )
}

/// A stored file: as it is, or in another format.
pub fn print_file(text: &str, format: Option<Format>) -> anyhow::Result<()> {
    match format {
        None => print(text),
        Some(format) => yaml::documents(text)?
            .iter()
            .try_for_each(|document| format.print(document)),
    }
}

/// To stderr. If nobody reads that, the command still does its work.
pub fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", line(text));
}

/// Has the user type the cluster's name. `warning` follows the word "this".
pub fn confirm(warning: &str, name: &str) -> anyhow::Result<()> {
    /// Longer than any name.
    const LONGEST_ANSWER: u64 = 1024;
    let (stdin, mut answer) = (std::io::stdin(), String::new());
    ensure!(
        stdin.is_terminal(),
        "this {warning}; without a terminal to ask on, it needs --yes"
    );
    tell(&format!("This {warning}. Type its name to go on:"));
    stdin
        .lock()
        .take(LONGEST_ANSWER)
        .read_line(&mut answer)
        .context("cannot read the answer")?;
    ensure!(
        answer.trim() == name,
        "that is not its name, so nothing was deleted"
    );
    Ok(())
}

/// Text that stays on its line.
pub fn line(text: &str) -> String {
    escaped(&text.trim_end().replace(['\n', '\t'], " "), |_| false)
}

fn escaped(text: &str, is_allowed: impl Fn(char) -> bool) -> String {
    let reorders = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let escape = |c: char| match (c.is_control() || reorders(c)) && !is_allowed(c) {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.into(),
    };
    text.chars().map(escape).collect()
}

/// Aligns the cells in columns.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| line(cell)).collect())
        .collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| Some(row.get(column)?.chars().count()))
            .max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let joined = |row: &Vec<String>| {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count()));
        format!("{}\n", padded.collect::<Vec<_>>().join("   ").trim_end())
    };
    rows.iter().map(joined).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_can_neither_steer_the_terminal_nor_start_a_row() {
        let rows = [
            vec!["é".into(), "a\nb\r\u{1b}[2J\u{9b}\u{202e}".into()],
            vec!["long".into(), String::new()],
        ];
        assert_eq!(
            table(&rows),
            "é      a b\\u000d\\u001b[2J\\u009b\\u202e\nlong\n"
        );
    }
}
