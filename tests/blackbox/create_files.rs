//! The files that `hostplane create cluster` reads, as people have them.

use hostplane_engine::kinds;
use hostplane_engine::object::{Fields, data};
use hostplane_runtime::yaml;
use serde_json::json;

use crate::support::{assert_contains, error_of, hostplane, stdout_of};

pub const SSH_KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f someone\n";

/// What is stored and what is said, or the refusal.
fn stored(flag: &str, content: impl AsRef<[u8]>) -> Result<(String, String), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let output = hostplane()
        .args(["create", "cluster", "a", "-n", "a", "--dry-run", flag])
        .arg(file.path())
        .output()
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    let objects = yaml::documents(str::from_utf8(&output.stdout).unwrap()).unwrap();
    let secret = objects
        .iter()
        .rfind(|object| object["kind"] == "Secret" || object["kind"] == "ConfigMap")
        .ok_or(&said)?;
    let kind = if secret["kind"] == "Secret" {
        kinds::SECRET
    } else {
        kinds::CONFIG_MAP
    };
    let (entry, bytes) = data(kind, secret).pop_first().unwrap();
    let text = match entry.ends_with(".gz") {
        true => std::io::read_to_string(flate2::read::GzDecoder::new(&*bytes)).unwrap(),
        false => String::from_utf8(bytes).unwrap(),
    };
    Ok((text, said))
}

fn as_saved(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
        text.trim_end().into(),
        format!("\n{text}\n").into(),
    ]
}

#[test]
fn ssh_keys_are_stored_clean_or_refused_with_the_cause() {
    let two = format!("{SSH_KEY}from=\"10.0.0.1\" {SSH_KEY}");
    for form in as_saved(&format!("# ours\n{two}")) {
        assert_eq!(stored("--ssh-key", form).unwrap().0, two);
    }
    for (content, cause) in [
        (
            SSH_KEY.replace("CAkK", "CAkK\n"),
            "line 1 is none, or only part of one",
        ),
        (format!("{SSH_KEY}{}", &SSH_KEY[..60]), "line 2"),
        ("---- BEGIN SSH2 PUBLIC KEY ----\n".into(), "ssh-keygen -i"),
        (
            "PuTTY-User-Key-File-3: ssh-ed25519\n".into(),
            "this is a private key",
        ),
        (SSH_KEY.trim_end().repeat(2), "several keys"),
        (format!("host.test {SSH_KEY}"), "known_hosts"),
        (String::new(), "it has none"),
    ] {
        assert_contains(stored("--ssh-key", content).unwrap_err(), cause);
    }
}

#[test]
fn a_docker_config_gives_its_credentials_and_nothing_else() {
    let auths = json!({ "a.test": { "auth": "bWU6aHVudGVyMg==" }, "b.test": { "username": "me", "password": "hunter2" } });
    let mut config = json!({ "auths": auths, "proxies": { "default": { "httpProxy": "http://me:hunter2@proxy.test" } } });
    let expected = config["auths"].clone();
    for form in as_saved(&format!("{config:#}\n")) {
        assert_eq!(
            stored("--pull-secret", form).unwrap(),
            (json!({ "auths": expected }).to_string(), String::new())
        );
    }
    config["credHelpers"] = json!({ "c.test": "cloud" });
    assert_contains(
        stored("--pull-secret", config.to_string()).unwrap().1,
        "no credentials for c.test",
    );

    for (config, cause) in [
        (
            json!({ "auths": { "a.test": {} }, "credsStore": "desktop" }),
            "the helper \"desktop\" keeps them",
        ),
        (
            json!({ "credHelpers": { "c.test": "cloud" } }),
            "no credentials for c.test",
        ),
        (
            json!({ "auths": { "a.test": { "auth": "bWU6", "identitytoken": "hunter2" } } }),
            "no credentials for a.test",
        ),
        (
            json!({ "auths": { "a.test": { "auth": "me:hunter2" } } }),
            "a.test: auth is not the base64",
        ),
        (
            json!({ "auths": "hunter2" }),
            "expected JSON with the object",
        ),
    ] {
        let refusal = stored("--pull-secret", config.to_string()).unwrap_err();
        assert!(
            refusal.contains(cause) && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }
}

#[test]
fn manifests_are_checked_and_stored_whole_however_large() {
    let small = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: a\n";
    for form in as_saved(small) {
        let (text, _) = stored("--manifests", form).unwrap();
        assert_eq!(
            yaml::documents(&text).unwrap(),
            yaml::documents(small).unwrap()
        );
    }
    let large = format!("{small}# {}\n", "a".repeat(1 << 20));
    assert!(stored("--manifests", &large).unwrap().0 == large);
    for (content, cause) in [("# a\n", "holds no object"), ("kind: Pod", "no apiVersion")] {
        assert_contains(stored("--manifests", content).unwrap_err(), cause);
    }
}

#[test]
fn a_new_cluster_asks_for_flannel_unless_told_otherwise() {
    let create = |flags: &str| {
        let mut command = hostplane();
        command.args(
            format!("create cluster a -n a --dry-run --no-node-pool {flags}").split_whitespace(),
        );
        command
    };
    for (flags, expected) in [
        ("", Some("flannel")),
        ("--cni none", None),
        ("--metrics-server", Some("flannel,metrics-server")),
        (
            "--annotation hostplane.dev/add-ons=metrics-server",
            Some("metrics-server"),
        ),
        ("--release-image a.test/release:4.21.0", None),
    ] {
        let objects = yaml::documents(&stdout_of(&mut create(flags))).unwrap();
        assert_eq!(
            objects.last().unwrap().annotation("hostplane.dev/add-ons"),
            expected,
            "{flags}"
        );
    }
    assert_contains(
        error_of(&mut create(
            "--release-image a.test/release:4.21.0 --metrics-server",
        )),
        "not for OpenShift",
    );
    let only_a_version = create("--release-image v1.34.3").output().unwrap().stderr;
    assert_contains(String::from_utf8_lossy(&only_a_version), "a whole image");
}
