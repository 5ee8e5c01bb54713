//! Text for a POSIX shell.

/// As one word, which is quoted only if it has to be.
pub fn word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn a_shell_reads_each_word_back() {
        let texts = ["", "a:1/b", "a b", "it's", "$(id)`id`", "~", "*", "\\\n\"é"];
        let words = texts.map(super::word).join(" ");
        let script = format!(r"printf '%s\0' {words}");
        let output = Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(output.stdout, (texts.join("\0") + "\0").as_bytes());
    }
}
