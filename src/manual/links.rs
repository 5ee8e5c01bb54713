//! Checks that each relative link of the manual leads to a file, and to a heading in it.

use std::fs;
use std::path::Path;

use super::{files_below, root, source};

/// The lines outside code blocks.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    let mut is_code = false;
    page.lines().filter(move |line| {
        is_code ^= line.trim_start().starts_with("```");
        !is_code
    })
}

fn targets(page: &str) -> impl Iterator<Item = &str> {
    prose(page)
        .flat_map(|line| line.split("](").skip(1))
        .filter_map(|rest| Some(rest.split_once(')')?.0))
        .filter(|target| !target.contains("://"))
}

/// The anchors that GitHub makes of a page's headings.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    prose(page)
        .filter(|line| line.starts_with('#'))
        .map(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase();
            let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
            words.replace(' ', "-").chars().filter(is_kept).collect()
        })
}

fn resolves(page: &Path, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = match file {
        "" => page.to_owned(),
        _ => page.parent().unwrap().join(file),
    };
    let has_anchor = |text: String| anchors(&text).any(|known| known == anchor);
    path.exists() && (anchor.is_empty() || fs::read_to_string(path).is_ok_and(has_anchor))
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let front = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| root().join(name));
    let mut broken = Vec::new();
    for page in files_below(&root().join("docs"), "md")
        .into_iter()
        .chain(front)
    {
        let text = fs::read_to_string(&page).unwrap();
        let dead = targets(&text).filter(|target| !resolves(&page, target));
        broken.extend(dead.map(|target| format!("{}: {target}", page.display())));
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn every_page_that_a_message_names_exists() {
    let mentions = source::collect(|code| code.split([' ', '"', '`']));
    let pages = mentions.iter().filter(|word| word.starts_with("docs/"));
    for page in pages {
        let page = page.trim_end_matches(['.', ',', ';']);
        assert!(root().join(page).exists(), "{page}");
    }
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    let text = "## Run `it`, now\n```\n# comment [a](code.md)\n```\n\
                [a](#run-it-now) [b](page.md#comment) [c](gone.md) [d](https://example.com)";
    fs::write(&page, text).unwrap();
    let dead: Vec<_> = targets(text)
        .filter(|target| !resolves(&page, target))
        .collect();
    assert_eq!(dead, ["page.md#comment", "gone.md"]);
}
