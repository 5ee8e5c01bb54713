//! Dispatch, exit codes and links.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{assert_contains, error_of, hostplane, stdout_of};

#[test]
fn a_link_becomes_the_program_of_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let links = folder.path().join("a folder");
    for _again in 0..2 {
        stdout_of(hostplane().arg("install-links").arg(&links));
    }
    let prober = || Command::new(links.join("availability-prober"));
    assert_contains(stdout_of(prober().arg("--help")), "--required-api");
    assert_contains(
        stdout_of(prober().arg("-v")),
        "availability-prober version ",
    );
    let operator = || Command::new(links.join("control-plane-operator"));
    assert_contains(
        stdout_of(operator().args(["run", "--help"])),
        "--health-probe-addr",
    );
    assert_contains(
        stdout_of(operator().arg("--version")),
        "control-plane-operator version ",
    );
}

#[test]
fn install_links_replaces_no_real_file() {
    let folder = tempfile::tempdir().unwrap();
    let taken = folder.path().join("control-plane-operator");
    fs::write(&taken, "the Go binary").unwrap();
    assert_contains(
        error_of(hostplane().arg("install-links").arg(folder.path())),
        "is not a link",
    );
    assert_eq!(fs::read_to_string(taken).unwrap(), "the Go binary");
}

#[test]
fn a_single_dash_counts_only_under_a_link_name() {
    let flags = [
        "-target=https://127.0.0.1",
        "stray",
        "-required-api",
        "two,parts",
    ];
    assert_contains(
        error_of(hostplane().arg0("availability-prober").args(flags)),
        "GROUP,VERSION,KIND",
    );
    assert_contains(
        error_of(hostplane().arg("availability-prober").args(flags)),
        "unexpected argument",
    );
}

#[test]
fn any_other_name_is_the_root_command() {
    for name in [
        OsStr::new("hypershift"),
        OsStr::new(""),
        OsStr::from_bytes(b"\xff"),
    ] {
        assert_contains(
            stdout_of(hostplane().arg0(name).arg("--help")),
            "install-links",
        );
    }
}

#[test]
fn help_lists_peoples_commands_by_task_before_the_programs_of_pods() {
    let help = stdout_of(hostplane().arg("--help"));
    assert_contains(&help, "Back up and repair:\n  backup   Save a cluster");
    let (people, pods) = help.split_once("Programs of pods").unwrap();
    assert_contains(people, "\n  create ");
    assert_contains(pods, "\n  token-minter ");
    assert_contains(pods, "--version");
    assert_contains(
        stdout_of(hostplane().args(["help", "backup"])),
        "--save-key",
    );
}

#[test]
fn a_usage_error_exits_with_1() {
    assert_contains(error_of(&mut hostplane()), "Usage:");
    assert_contains(error_of(hostplane().arg("rendr")), "render");
    assert_contains(
        error_of(hostplane().args(["run", "--nonsense"])),
        "--nonsense",
    );
    assert_contains(
        error_of(hostplane().args(["run", "--image-overrides=etcd"])),
        "key=value",
    );
}

#[test]
fn bash_completes_commands_and_flags() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, stdout_of(hostplane().args(["completions", "bash"]))).unwrap();
    let script = format!("source {}", file.path().display());
    let complete = |words: &str, word: &str| {
        let call = format!(
            "COMP_WORDS=({words} {word}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _hostplane hostplane {word} x"
        );
        stdout_of(
            Command::new("bash")
                .arg("-c")
                .arg(format!("{script}\n{call}; echo \"${{COMPREPLY[@]}}\"")),
        )
    };
    assert_eq!(complete("hostplane", "ren"), "render\n");
    assert_eq!(complete("hostplane run", "--names"), "--namespace\n");
}

#[test]
fn the_overlay_image_has_the_labels_of_its_list() {
    let read = |path| std::fs::read_to_string(crate::support::project_file(path)).unwrap();
    let (recipe, list) = (read("Containerfile"), read("images/overlay/labels"));
    let stage = recipe
        .split("\nFROM ")
        .find(|stage| stage.contains(" AS overlay"))
        .unwrap();
    let labels: Vec<_> = stage
        .split_whitespace()
        .filter_map(|word| word.strip_suffix("=true"))
        .collect();
    assert_eq!(labels, list.lines().collect::<Vec<_>>());
}
