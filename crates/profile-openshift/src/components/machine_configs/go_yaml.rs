//! YAML byte for byte as Kubernetes' Go libraries lay it out, for the texts that NodePools hash.

use hostplane_runtime::yaml;
use serde_json::Value;

/// A line that has passed this column is folded at its next space.
const WIDTH: usize = 80;

pub fn to_string(document: &Value) -> anyhow::Result<String> {
    let mut text = String::new();
    write(&mut text, document, 0);
    // Go knows of more that needs quotes, such as hexadecimal numbers. The meaning comes first.
    let is_faithful =
        yaml::documents(&text).is_ok_and(|read| read == std::slice::from_ref(document));
    if is_faithful {
        Ok(text)
    } else {
        yaml::to_string(document)
    }
}

/// Goes on where the last line of `out` stands, and ends that line. Further lines start at `indent`.
fn write(out: &mut String, value: &Value, indent: usize) {
    let move_to = |out: &mut String, wanted: usize| {
        out.push_str(&" ".repeat(wanted.saturating_sub(column(out))))
    };
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (key, field) in fields {
                move_to(out, indent);
                let (gap, inner) = match field {
                    Value::Object(fields) if !fields.is_empty() => ('\n', indent + 2),
                    Value::Array(items) if !items.is_empty() => ('\n', indent),
                    _ => (' ', indent + 2),
                };
                out.push_str(&format!("{key}:{gap}"));
                write(out, field, inner);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                move_to(out, indent);
                out.push_str("- ");
                write(out, item, indent + 2);
            }
        }
        Value::String(text) => write_text(out, text, indent),
        other => out.push_str(&format!("{other}\n")),
    }
}

fn write_text(out: &mut String, text: &str, indent: usize) {
    let has_lines = text.contains('\n');
    let has_space_at_line_end = text.split('\n').any(|line| line.ends_with(' '));
    let is_other_type = text.parse::<f64>().is_ok()
        || [
            "", "~", "null", "true", "false", "yes", "no", "y", "n", "on", "off",
        ]
        .contains(&&*text.to_lowercase());
    let spaced = format!("{text} ");
    let is_syntax = text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || ["- ", "? ", "---", "..."]
            .iter()
            .any(|start| spaced.starts_with(start))
        || spaced.contains(": ")
        || text.contains(" #");

    if is_other_type || !text.chars().all(is_printable) || has_lines && has_space_at_line_end {
        write_folded(
            out,
            "\"",
            &text.chars().map(escaped).collect::<String>(),
            indent,
        );
    } else if has_lines {
        write_block(out, text, indent);
    } else if is_syntax || has_space_at_line_end {
        write_folded(out, "'", &text.replace('\'', "''"), indent);
    } else {
        write_folded(out, "", text, indent);
    }
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    let depth = if text.starts_with([' ', '\n']) {
        "2"
    } else {
        ""
    };
    let ending = match text.strip_suffix('\n') {
        None => "-",
        Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
        Some(_) => "",
    };
    out.push_str(&format!("|{depth}{ending}\n"));
    for line in text.lines() {
        out.push_str(&format!(
            "{}{line}\n",
            " ".repeat(if line.is_empty() { 0 } else { indent })
        ));
    }
}

/// Only within double quotes can a fold come before a further space, which is then escaped.
fn write_folded(out: &mut String, quote: &str, text: &str, indent: usize) {
    out.push_str(quote);
    let words: Vec<_> = text.split(' ').collect();
    out.push_str(words[0]);
    for (i, word) in words.iter().enumerate().skip(1) {
        let fits_a_fold = !word.is_empty() || quote == "\"" && i + 1 < words.len();
        if fits_a_fold && !words[i - 1].is_empty() && column(out) > WIDTH {
            out.push_str(&format!(
                "\n{}{}",
                " ".repeat(indent),
                if word.is_empty() { "\\" } else { word }
            ));
        } else {
            out.push_str(&format!(" {word}"));
        }
    }
    out.push_str(&format!("{quote}\n"));
}

fn column(out: &str) -> usize {
    out.chars().rev().take_while(|c| *c != '\n').count()
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

fn escaped(c: char) -> String {
    match (c, u32::from(c)) {
        ('\t' | '\n' | '\r' | '"' | '\\', _) => c.escape_default().collect(),
        _ if is_printable(c) => c.into(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}
