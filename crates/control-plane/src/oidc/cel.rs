//! The faults of a CEL expression that show without a compiler. The API server finds the others.

/// Its strings are closed, its brackets are paired, and it is not blank.
pub fn check(expression: &str) -> Result<(), String> {
    let (mut rest, mut awaited) = (expression, Vec::new());
    let mut is_blank = true;
    while let Some(first) = rest.chars().next() {
        if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
            continue;
        }
        is_blank &= first.is_whitespace();
        match first {
            '"' | '\'' => {
                let before = &expression[..expression.len() - rest.len()];
                let is_raw = before.trim_end_matches(['b', 'B']).ends_with(['r', 'R']);
                rest = after_string(rest, is_raw).ok_or("a string is not closed")?;
                continue;
            }
            '(' => awaited.push(')'),
            '[' => awaited.push(']'),
            '{' => awaited.push('}'),
            ')' | ']' | '}' if awaited.pop() != Some(first) => {
                return Err(format!("{first} closes nothing"));
            }
            _ => {}
        }
        rest = &rest[first.len_utf8()..];
    }
    match awaited.pop() {
        Some(bracket) => Err(format!("{bracket} is missing")),
        None if is_blank => Err("it is empty".into()),
        None => Ok(()),
    }
}

/// `text` starts with a quote.
fn after_string(text: &str, is_raw: bool) -> Option<&str> {
    let quote = ["\"\"\"", "'''", "\"", "'"]
        .into_iter()
        .find(|quote| text.starts_with(quote))?;
    let mut rest = text[quote.len()..].chars();
    loop {
        if let Some(after) = rest.as_str().strip_prefix(quote) {
            return Some(after);
        }
        if rest.next()? == '\\' && !is_raw {
            rest.next()?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn brackets_count_only_outside_strings_and_comments() {
        let good = [
            "claims.roles.map(r, {'é': r}['é'])",
            r#"claims.name + ")\"(" // don't ("#,
            r"claims.name.matches(r'\') || br'\' == b''",
            "'''it's (''' + ''",
        ];
        assert_eq!(good.map(check), [const { Ok(()) }; 4]);
        let bad = ["size(claims", "claims[0)", r"'a\'", " // nothing"];
        let problems = [
            ") is missing",
            ") closes nothing",
            "a string is not closed",
            "it is empty",
        ];
        assert_eq!(
            bad.map(|expression| check(expression).unwrap_err()),
            problems
        );
    }
}
