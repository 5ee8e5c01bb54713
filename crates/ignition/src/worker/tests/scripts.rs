//! The scripts for resolvers and plug-ins, on the files of a folder.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

/// Returns what it wrote to stderr.
fn run(folder: &Path, script: &str, files: &[&str]) -> String {
    let output = Command::new("sh")
        .args(["-c", script, "script"])
        .args(files.iter().map(|name| folder.join(name)))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn pods_get_the_first_resolvers_that_they_can_reach() {
    let (stub, real, other) = (
        "nameserver 127.0.0.53\n",
        "nameserver 192.0.2.1\n",
        "nameserver ::1:2\n",
    );
    let mixed = "search a\nnameserver ::1\nnameserver 192.0.2.1\n";
    let cases = [
        (Some(real), None, real, false),
        (Some(stub), Some(real), real, false),
        (Some(other), Some(real), other, false),
        (None, Some(real), real, false),
        (Some(""), Some(real), real, false),
        (Some(mixed), None, "search a\nnameserver 192.0.2.1\n", false),
        (Some(stub), Some("# none yet\n"), "# none yet\n", true),
        (Some(stub), None, "", true),
        (None, None, "", true),
    ];
    // One folder, so that each start meets what the last has left.
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    for (own, upstream, expected, warns) in cases {
        for (name, content) in [("own", own), ("upstream", upstream)] {
            let _ = fs::remove_file(at(name));
            content.inspect(|content| fs::write(at(name), content).unwrap());
        }
        let script = include_str!("../choose-resolvers.sh");
        let said = run(folder.path(), script, &["run/chosen", "own", "upstream"]);
        let chosen = fs::read_to_string(at("run/chosen")).unwrap();
        assert_eq!(
            (&*chosen, !said.is_empty()),
            (expected, warns),
            "{own:?} {upstream:?}"
        );
        assert_eq!(fs::read_to_string(at("own")).ok().as_deref(), own);
    }
}

#[test]
fn plug_ins_are_replaced_whole_and_only_by_a_new_archive() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let pack = |content| {
        fs::write(at("bridge"), content).unwrap();
        run(
            folder.path(),
            r#"tar -czf "$1" -C "$2" ./bridge"#,
            &["all.tgz", ""],
        );
    };
    let unpack = || {
        run(
            folder.path(),
            include_str!("../unpack-plugins.sh"),
            &["all.tgz", "bin"],
        );
        fs::read_to_string(at("bin/bridge")).unwrap()
    };
    pack("first");
    assert_eq!(unpack(), "first");
    fs::write(at("bin/bridge"), "the pod network's").unwrap();
    assert_eq!(unpack(), "the pod network's");

    let running = fs::File::open(at("bin/bridge")).unwrap();
    pack("second");
    assert_eq!(unpack(), "second");
    assert_eq!(running.metadata().unwrap().nlink(), 0);
    assert_eq!(
        std::io::read_to_string(running).unwrap(),
        "the pod network's"
    );
}
