//! The syntax of a CEL expression. The API server checks its types and functions.

use ::cel::parser::PrattParser;

/// OpenShift's API allows no more.
const MAX_CHARACTERS: usize = 4096;
const MAX_DEPTH: u16 = 96;
/// The parser counts only brackets as depth, and also recurses along a chain of operators. This is
/// room for the longest chain. Only the pages that it touches take memory.
const STACK_BYTES: usize = 32 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("it is longer than {MAX_CHARACTERS} characters")]
    TooLong,
    #[error("line {line}, column {column}: {problem:.200}")]
    At {
        line: isize,
        column: isize,
        problem: String,
    },
    #[error("{0:.200}")]
    Whole(String),
}

/// Takes the syntax that Kubernetes does, with optional values and quoted field names.
pub fn check(expression: &str) -> Result<(), SyntaxError> {
    if expression.chars().count() > MAX_CHARACTERS {
        return Err(SyntaxError::TooLong);
    }
    let parser = PrattParser::new()
        .max_recursion_depth(MAX_DEPTH)
        .error_recovery_limit(u32::MAX)
        .enable_optional_syntax(true)
        .enable_ident_escape_syntax(true);
    // Dropping the tree recurses too.
    let outcome = stacker::grow(STACK_BYTES, || parser.parse(expression).map(drop));
    let Some(first) = outcome.err().and_then(|all| all.errors.into_iter().next()) else {
        return Ok(());
    };
    Err(match first.pos {
        (0, _) => SyntaxError::Whole(first.msg),
        (line, column) => SyntaxError::At {
            line,
            column,
            problem: first.msg,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_kubernetes_takes_is_taken() {
        let good = [
            "claims.roles.map(r, {'é': r}['é'])",
            r#"claims.name + ")\"(" // don't ("#,
            r"claims.name.matches(r'\') || br'\' == b''",
            "'''it's (''' + ''",
            "claims.?email_verified.orValue(true) && claims[?'a'].hasValue()",
            "has(claims.groups) ? dyn(claims.groups).filter(g, !g.startsWith('system:')) : []",
            "claims.all(key, value, key != '') && claims.`a-b` in [1, 2u, -3.5, null]",
        ];
        assert_eq!(good.map(check), [const { Ok(()) }; 7]);
    }

    #[test]
    fn a_fault_is_named_with_its_place() {
        let bad = [
            "size(claims",
            "claims[0)",
            r"'a\'",
            " // nothing",
            "claims.a &&\n= 1",
            "claims.a claims.b",
        ];
        let problems = [
            "line 1, column 12: Syntax error: mismatched input <EOF> expecting ')'",
            "line 1, column 9: expected ']'",
            "line 1, column 1: unterminated string literal",
            "line 1, column 12: Syntax error: mismatched input '<EOF>' expecting expression",
            "line 2, column 1: unexpected token",
            "line 1, column 10: Syntax error: mismatched input 'claims' expecting <EOF>",
        ];
        assert_eq!(
            bad.map(|expression| check(expression).unwrap_err().to_string()),
            problems
        );
    }

    #[test]
    fn no_expression_overflows_the_stack() {
        for link in [
            "(",
            "[",
            "{",
            "f(",
            "!",
            "-",
            "a+",
            "a.",
            "a?a:",
            "a?",
            "a[0].",
            "f().",
            "a.map(a,a).",
            "a.filter(a,",
            "'é\\",
            "é",
        ] {
            let chain = link.repeat((MAX_CHARACTERS - 1) / link.len()) + "a";
            assert_ne!(check(&chain), Err(SyntaxError::TooLong));
            assert_eq!(check(&link.repeat(100_000)), Err(SyntaxError::TooLong));
        }
        let nested = |depth| check(&format!("{}{}", "[".repeat(depth), "]".repeat(depth)));
        assert_eq!(nested(90), Ok(()));
        assert_eq!(
            nested(2000).unwrap_err().to_string(),
            "expression recursion limit exceeded: 96"
        );
    }
}
