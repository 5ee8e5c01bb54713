//! A program's output as part of an error. That is written to the token Secret whenever it changes,
//! so it must not hold what differs from run to run.

use std::collections::BTreeMap;
use std::path::Path;

use hostplane_api::views;
use serde::Deserialize;

const MAX_LINES: usize = 8;
/// Leaves room for the rest of the error in a condition.
const MAX_BYTES: usize = 700;
/// From this length on, a word with a digit is taken for a digest, a key or a token.
const OPAQUE_LENGTH: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PullSecret {
    auths: BTreeMap<String, Login>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Login {
    auth: String,
    password: String,
}

#[derive(Clone)]
pub struct Scrubber {
    replacements: Vec<(String, &'static str)>,
}

impl Scrubber {
    pub fn new(work: &Path, pull_secret: &[u8]) -> Self {
        let mut scrubber = Self {
            replacements: vec![(work.display().to_string(), "WORK")],
        };
        let PullSecret { auths } =
            views::read(&serde_json::from_slice(pull_secret).unwrap_or_default());
        for secret in auths
            .values()
            .flat_map(|login| [&login.auth, &login.password])
        {
            scrubber.replace(secret, "...");
        }
        scrubber
    }

    pub fn replace(&mut self, text: &str, with: &'static str) {
        if !text.is_empty() {
            self.replacements.push((text.into(), with));
        }
    }

    /// On one line.
    pub fn last_lines(&self, output: &[u8]) -> String {
        let output = String::from_utf8_lossy(output).into_owned();
        let output = self
            .replacements
            .iter()
            .fold(output, |output, (text, with)| output.replace(text, with));
        // The stacks after a Go panic are long, and differ each time.
        let lines = output
            .lines()
            .take_while(|line| !line.starts_with("goroutine "));
        let lines: Vec<_> = lines.map(scrub).filter(|line| !line.is_empty()).collect();
        let text = lines[lines.len().saturating_sub(MAX_LINES)..].join(" | ");
        text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..].into()
    }
}

fn scrub(line: &str) -> String {
    // klog's header, `E0102 15:04:05.000000 1234 file.go:56]`, has the time and the process.
    let is_header = |head: &str| {
        head.starts_with(['I', 'W', 'E', 'F']) && head.split(' ').nth(1).is_some_and(is_time)
    };
    let line = line
        .split_once("] ")
        .filter(|(head, _)| is_header(head))
        .map_or(line, |(_, message)| message);
    let words = line.split(|c: char| c.is_whitespace() || c.is_control());
    words
        .filter(|word| !word.is_empty() && !is_time(word))
        .map(without_opaque_runs)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Whether it has `00:00:00` in it.
fn is_time(word: &str) -> bool {
    let fits = |(index, byte): (usize, &u8)| {
        if index % 3 == 2 {
            *byte == b':'
        } else {
            byte.is_ascii_digit()
        }
    };
    word.as_bytes()
        .windows(8)
        .any(|window| window.iter().enumerate().all(fits))
}

fn without_opaque_runs(word: &str) -> String {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '+';
    let replace = |part: &str| {
        let run = part.trim_end_matches(is_separator);
        let is_opaque = run.len() >= OPAQUE_LENGTH && run.contains(|c: char| c.is_ascii_digit());
        let is_address = run.starts_with("0x") && run.len() > 8;
        if is_opaque || is_address {
            format!("...{}", &part[run.len()..])
        } else {
            part.into()
        }
    };
    word.split_inclusive(is_separator).map(replace).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_differs_between_runs_and_what_is_secret_is_left_out() {
        let scrubber = Scrubber::new(
            Path::new("/w/get-payloadAbc"),
            br#"{"auths":{"a.io":{"auth":"dTpw"}}}"#,
        );
        let output = format!(
            "F0102 15:04:05.123456    77 main.go:9] cannot read /w/get-payloadAbc/mcc/a.yaml [x] y\n\n\
             2026-01-02T15:04:05Z a.io/b@sha256:{} refuses dTpw\n\
             panic: at 0xc000123456\n\ngoroutine 1 [running]:\nmain.main()\n",
            "a1".repeat(32)
        );
        let expected =
            "cannot read WORK/mcc/a.yaml [x] y | a.io/b@sha256:... refuses ... | panic: at ...";
        assert_eq!(scrubber.last_lines(output.as_bytes()), expected);
    }

    #[test]
    fn the_end_of_a_long_output_is_kept() {
        let text = Scrubber::new(Path::new("/w"), b"")
            .last_lines(format!("{}end", "é ".repeat(9000)).as_bytes());
        assert!(text.len() <= MAX_BYTES && text.ends_with("é end"), "{text}");
    }
}
