use std::collections::BTreeMap;

use super::*;

/// Each entry is `PATH=CONTENT`, `PATH/`, `PATH->SYMLINK` or `PATH=>HARDLINK`.
fn archive(entries: &[&str]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for entry in entries {
        let (kind, path, content) = match (
            entry.split_once("->"),
            entry.split_once("=>"),
            entry.split_once('='),
        ) {
            (Some((path, _)), ..) => (EntryType::Symlink, path, ""),
            (_, Some((path, _)), _) => (EntryType::Link, path, ""),
            (.., Some((path, content))) => (EntryType::Regular, path, content),
            _ => (EntryType::Directory, *entry, ""),
        };
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        builder
            .append_data(&mut header, path, content.as_bytes())
            .unwrap();
    }
    builder.into_inner().unwrap()
}

/// The files found, and how many of `layers`, top first, that took.
fn unpack(trees: &[&str], layers: &[&[&str]]) -> Result<(Vec<String>, usize), Cause> {
    let trees = trees.iter().map(|tree| tree.to_string()).collect();
    let mut stack = Stack::new(
        Selection {
            files: vec!["bin/a".into()],
            trees,
            max_mib: 1,
        },
        BTreeMap::new(),
    );
    let mut read = 0;
    while read < layers.len() && !stack.is_complete() {
        stack.read(&mut &archive(layers[read])[..])?;
        read += 1;
    }
    let files = stack.into_sink().into_iter();
    Ok((
        files
            .map(|(path, content)| format!("{path}={}", String::from_utf8_lossy(&content)))
            .collect(),
        read,
    ))
}

#[test]
fn the_top_file_wins_and_lower_layers_are_not_read() {
    let layers: [&[_]; _] = [&["bin/b=other"], &["./bin/a=new"], &["bin/a=old"]];
    assert_eq!(unpack(&[], &layers), Ok((vec!["bin/a=new".into()], 2)));
}

#[test]
fn an_upper_layer_hides_what_it_deletes_or_replaces() {
    let lower = ["bin/a=1", "t/x=1", "t/d/y=1", "tx/z=1"];
    let cases: [(&[_], &[_]); _] = [
        (&[], &["bin/a=1", "t/d/y=1", "t/x=1"]),
        (&["bin/.wh.a=", "t/.wh.d="], &["t/x=1"]),
        (&[".wh.t=", "t/new=2"], &["bin/a=1", "t/new=2"]),
        (
            &["t/d/new=2", "t/d/.wh..wh..opq="],
            &["bin/a=1", "t/d/new=2", "t/x=1"],
        ),
        (&[".wh..wh..opq="], &[]),
        (&["bin->elsewhere", "t/x=>bin/a", "t/d=2"], &["t/d=2"]),
        (&["bin/a/", "t/x/inner=2"], &["t/d/y=1", "t/x/inner=2"]),
    ];
    for (upper, expected) in cases {
        assert_eq!(
            unpack(&["t"], &[upper, &lower]).unwrap().0,
            expected,
            "{upper:?}"
        );
    }
}

#[test]
fn a_path_never_leaves_the_root() {
    assert_eq!(clean(b"//etc/./a/"), Ok("etc/a".into()));
    for path in ["..", "t/../../x", "/../x"] {
        assert!(clean(path.as_bytes()).is_err(), "{path}");
    }
}

#[test]
fn each_limit_is_named() {
    let cases = [
        (
            vec![
                format!("t/a={}", "x".repeat(600_000)),
                format!("t/b={}", "x".repeat(600_000)),
            ],
            "larger than 1 MiB",
        ),
        (
            (0..MAX_PATHS).map(|index| format!("t/{index}=")).collect(),
            "more than 10000 paths",
        ),
        (
            vec![format!("t/{}=", "x".repeat(2000))],
            "longer than 1024 bytes",
        ),
        (
            vec![format!("{}=", "x".repeat(2 << 20))],
            "a header is larger",
        ),
    ];
    for (entries, expected) in cases {
        let error = unpack(
            &["t"],
            &[&entries.iter().map(String::as_str).collect::<Vec<_>>()],
        )
        .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_layer_in_zstd_is_known_by_its_content() {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    let stored = compress_to_vec(&archive(&["bin/a=1"])[..], CompressionLevel::Fastest);
    let digest = crate::registry::Digest::of(&stored).to_string();
    let layer = serde_json::json!({ "digest": digest, "size": stored.len() });
    let selection = Selection {
        files: vec!["bin/a".into()],
        trees: Vec::new(),
        max_mib: 1,
    };
    let stack = Stack::new(selection, BTreeMap::new())
        .add_below(
            &serde_json::from_value(layer).unwrap(),
            http::Response::new(stored).into(),
        )
        .await;
    assert_eq!(
        stack.unwrap().into_sink(),
        [("bin/a".to_owned(), b"1".to_vec())].into()
    );
}
