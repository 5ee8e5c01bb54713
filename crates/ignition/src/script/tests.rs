use hostplane_api::node_pool::UserDataFormat;
use serde_json::{Value, json};

use crate::Worker;
use crate::user_data::convert;

fn script(mut config: Value) -> Result<String, crate::Error> {
    config["ignition"]["version"] = "3.2.0".into();
    let manifest = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig",
        "metadata": { "name": "m" }, "spec": { "config": config },
    });
    let payloads = Worker::default().payloads(&manifest.to_string(), "amd64");
    payloads.unwrap().script
}

#[test]
fn what_only_ignition_can_apply_is_named() {
    let file =
        |contents| json!({ "storage": { "files": [{ "path": "/a", "contents": contents }] } });
    let header = |name, value| {
        file(
            json!({ "source": "https://a.invalid", "httpHeaders": [{ "name": name, "value": value }] }),
        )
    };
    let user = |user| json!({ "passwd": { "users": [user] } });
    let cases = [
        (
            json!({ "storage": { "filesystems": [{ "device": "/dev/a", "format": "xfs" }] } }),
            "storage.filesystems",
        ),
        (
            json!({ "storage": { "luks": [{ "name": "a", "device": "/dev/a" }] } }),
            "storage.luks",
        ),
        (
            json!({ "storage": { "raid": [{ "name": "a", "level": "0", "devices": ["/dev/a"] }] } }),
            "storage.raid",
        ),
        (
            json!({ "storage": { "links": [{ "path": "/a", "target": "b\0" }] } }),
            "storage.links[0].target",
        ),
        (
            file(json!({ "source": "s3://a/b" })),
            "storage.files[0].contents.source",
        ),
        (
            header("@file", "a"),
            "storage.files[0].contents.httpHeaders[0].name",
        ),
        (
            header("a", "b\nc: d"),
            "storage.files[0].contents.httpHeaders[0].value",
        ),
        (
            user(json!({ "name": "a", "passwordHash": "x\nroot:y" })),
            "passwd.users[0].passwordHash",
        ),
        (user(json!({ "name": ".." })), "passwd.users[0].name"),
    ];
    for (config, field) in cases {
        let error = script(config).unwrap_err().to_string();
        let start = format!("MachineConfig m: spec.config.{field}: ");
        assert!(error.starts_with(&start), "{error}");
    }
}

#[test]
fn special_bits_are_dropped_where_ignition_drops_them() {
    let files = json!([{ "path": "/a", "mode": 0o4755, "contents": { "source": "data:," } }]);
    let script = script(json!({ "storage": { "files": files } })).unwrap();
    assert!(script.contains("node file /a 00755 '+0:+0'"));
}

#[test]
fn user_data_takes_the_proxy_along_as_text() {
    let pointer = json!({ "ignition": {
        "config": { "merge": [{ "source": "https://a.invalid/ignition", "httpHeaders": [{ "name": "NodePool", "value": "a/b" }] }] },
        "proxy": { "httpProxy": "http://u:it's$(x)@p.invalid", "noProxy": [".svc", "localhost"] },
        "security": { "tls": { "certificateAuthorities": [{ "source": "data:,CA" }] } },
    } });
    let script = convert(&pointer.to_string(), UserDataFormat::Script).unwrap();
    let (settings, _) = script.split_once("\n\n#").unwrap();
    let shown = format!("{settings}\nprintenv https_proxy no_proxy");
    let output = std::process::Command::new("sh")
        .args(["-c", &shown])
        .output();
    assert_eq!(
        output.unwrap().stdout,
        b"http://u:it's$(x)@p.invalid\n.svc,localhost\n"
    );
    assert_eq!(convert("{}", UserDataFormat::CloudInit), None);
}
