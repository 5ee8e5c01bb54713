//! The product's source as text, for checking that a table of the manual misses nothing.
//!
//! Nothing here depends on a path or on how a name is used, so code can move and change shape.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use super::{files_below, root};

/// Each source file of `crates` and `bins`, without its tests and its comments.
pub static FILES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let paths = ["crates", "bins"].map(|folder| files_below(&root().join(folder), "rs"));
    let paths = paths.into_iter().flatten().filter(|path| {
        let inner = path.strip_prefix(root()).unwrap();
        !inner.to_string_lossy().contains("tests")
    });
    paths
        .map(|path| product_code(&fs::read_to_string(path).unwrap()))
        .collect()
});

fn product_code(text: &str) -> String {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
    lines.collect::<Vec<_>>().join("\n")
}

/// The string literals that hold a single name, such as `Available` or `hostplane.dev/keys`.
pub fn quoted_names(code: &str) -> impl Iterator<Item = &str> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-./".contains(letter);
    code.split('"')
        .filter(move |part| !part.is_empty() && part.chars().all(is_allowed))
}

/// Every identifier, and every word inside a string.
pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// What `find` finds in any file.
pub fn collect<I>(find: impl Fn(&'static str) -> I) -> BTreeSet<&'static str>
where
    I: Iterator<Item = &'static str>,
{
    FILES.iter().flat_map(|code| find(code)).collect()
}

pub fn contains(text: &str) -> bool {
    FILES.iter().any(|code| code.contains(text))
}

#[test]
fn names_in_comments_tests_and_sentences_do_not_count() {
    let code = product_code(
        "// \"Comment\"\nset(\"Ready\", \"two words\");\n#[cfg(test)]\nmod tests { \"Test\" }",
    );
    assert_eq!(quoted_names(&code).collect::<Vec<_>>(), ["Ready"]);
}
