//! Whatever our checks accept, Ignition's accept.

use hostplane_ignition::Worker;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{ignition_validate, machine_config, validated};

/// Uses every field of the specification.
fn whole_config() -> Value {
    let hash = json!({ "hash": format!("sha512-{}", "a".repeat(128)) });
    let headers = json!([{ "name": "A", "value": "b" }]);
    let remote = json!({ "source": "https://u:p@h.invalid:1/a?b", "compression": "gzip", "httpHeaders": headers, "verification": hash });
    let guid = "01234567-89ab-cdef-0123-456789abcdef";
    let unit = "# c\n[Service]\nA=b \\\n  c\n\n[Install]\nWantedBy=a.target";
    json!({
        "ignition": {
            "proxy": { "httpProxy": "http://p.invalid", "httpsProxy": "https://p.invalid", "noProxy": ["a", "b"] },
            "security": { "tls": { "certificateAuthorities": [{ "source": "s3://b/k?versionId=1" }] } },
            "timeouts": { "httpResponseHeaders": 1, "httpTotal": 2 },
        },
        "passwd": {
            "groups": [{ "name": "g", "gid": 5, "passwordHash": "x", "shouldExist": true, "system": false }],
            "users": [{
                "name": "u", "gecos": "U", "groups": ["g", "h"], "homeDir": "/h", "noCreateHome": true,
                "noLogInit": true, "noUserGroup": true, "passwordHash": "x", "primaryGroup": "g", "shell": "/s",
                "shouldExist": true, "sshAuthorizedKeys": ["a", "b"], "system": true, "uid": 7,
            }],
        },
        "storage": {
            "directories": [{ "path": "/d", "mode": 448, "user": { "id": 1 }, "group": { "name": "g" } }],
            "files": [
                { "path": "/d/f", "mode": 420, "overwrite": false, "contents": remote },
                { "path": "/g", "append": [{ "source": "data:text/plain;charset=utf-8,a%20b" }] },
            ],
            "links": [{ "path": "/l", "target": "/g", "hard": true }],
            "disks": [{ "device": "/dev/b", "wipeTable": true, "partitions": [
                { "number": 1, "label": "a", "startMiB": 1, "sizeMiB": 9, "guid": guid, "typeGuid": guid },
                { "number": 2, "label": "b", "startMiB": 10, "sizeMiB": 0, "resize": true },
                { "number": 3, "shouldExist": false, "wipePartitionEntry": true },
            ] }],
            "raid": [{ "name": "r", "level": "raid1", "devices": ["/dev/c", "/dev/d"], "spares": 1, "options": ["-v"] }],
            "luks": [
                {
                    "name": "a", "device": "/dev/e", "label": "a", "uuid": guid, "wipeVolume": true, "options": ["-v"],
                    "keyFile": { "source": "data:,k" },
                    "clevis": { "tpm2": true, "threshold": 2, "tang": [{ "url": "http://t.invalid", "thumbprint": "t" }] },
                },
                { "name": "b", "device": "/dev/f", "clevis": { "custom": { "pin": "sss", "config": "{}", "needsNetwork": true } } },
            ],
            "filesystems": [{
                "device": "/dev/g", "format": "xfs", "label": "a", "path": "/var/a", "uuid": guid,
                "wipeFilesystem": true, "options": ["-v", "-v"], "mountOptions": ["ro"],
            }],
        },
        "systemd": { "units": [
            { "name": "a@b.service", "enabled": true, "contents": unit, "dropins": [{ "name": "a.conf", "contents": unit }] },
            { "name": "b.timer", "mask": true },
        ] },
    })
}

/// The JSON pointer of every value below `value`.
fn pointers(value: &Value, own: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, child)| (format!("{own}/{key}"), child))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(i, child)| (format!("{own}/{i}"), child))
            .collect(),
        _ => Vec::new(),
    };
    children
        .into_iter()
        .flat_map(|(pointer, child)| [pointers(child, &pointer), vec![pointer]].concat())
        .collect()
}

/// Returns whether we accepted the configs.
fn agree(configs: &[Value]) -> bool {
    let documents: Vec<_> = configs
        .iter()
        .map(|config| machine_config("m", config.clone()))
        .collect();
    let Ok(payload) = Worker::default().payload(&documents.join("\n---\n")) else {
        return false;
    };
    let output = ignition_validate(&payload);
    assert!(
        output.status.success(),
        "{}{documents:?}",
        String::from_utf8_lossy(&output.stdout)
    );
    true
}

fn with(pointer: &str, value: Value) -> Value {
    let mut config = whole_config();
    *config.pointer_mut(pointer).unwrap() = value;
    config
}

#[test]
fn every_field_is_known_and_any_may_be_missing_or_empty() {
    let payload = Worker::default()
        .payload(&machine_config("m", whole_config()))
        .unwrap();
    assert_eq!(
        validated(str::from_utf8(&payload).unwrap())["storage"]["luks"],
        whole_config()["storage"]["luks"]
    );
    let (whole, mut verdicts) = (whole_config(), Vec::new());
    for pointer in pointers(&whole, "") {
        verdicts.push(agree(&[with(&pointer, Value::Null)]));
        if whole.pointer(&pointer).unwrap().is_string() {
            verdicts.push(agree(&[with(&pointer, "".into())]));
        }
    }
    assert!(verdicts.contains(&true) && verdicts.contains(&false));
}

fn pieced(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..5).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn a_changed_value_gets_no_bad_config_through(
        pointer in select(pointers(&whole_config(), "")),
        text in select(&["/d", "/l", "/l/x", "/g", "/dev/c", "a", "b", "a/b", "/a/../b", "raid0", "vfat", "sha256-1", "0123456789abcdefg"][..]),
        number in select(&[-1, 0, 1, 2, 9, 4096][..]),
        is_merged: bool,
    ) {
        let changed = match whole_config().pointer(&pointer).unwrap() {
            Value::String(_) => with(&pointer, text.into()),
            Value::Number(_) => with(&pointer, number.into()),
            Value::Bool(flag) => with(&pointer, (!flag).into()),
            Value::Array(items) => with(&pointer, [&items[..], &items[..1]].concat().into()),
            _ => with(&pointer, json!({ "name": text, "id": number })),
        };
        agree(&[whole_config(), changed][usize::from(!is_merged)..]);
    }

    #[test]
    fn no_bad_url_or_unit_gets_through(
        start in select(&["data:", "data:,", "data:;base64,", "data:text/", "http://", "https://h", "s3://b", "tftp://"][..]),
        rest in pieced(&["a", "aGk=", "+", "-", ".", ",", ";", ";a=b", ";base64", "%", "%41", "/", ":", ":1", "@", "[", "]", "[::1]", "?", "?versionId", "'", "!", "*", "$", "&", "~", "("]),
        unit in pieced(&["\n", "\r", "\\\n", "\\", " ", "[", "]", "[A]\n", "a", "a=b", "=", "#", ";"]),
    ) {
        agree(&[json!({ "storage": { "files": [{ "path": "/f", "contents": { "source": format!("{start}{rest}") } }] } })]);
        agree(&[json!({ "systemd": { "units": [{ "name": "a.service", "contents": format!("[Unit]\n{unit}") }] } })]);
    }
}

#[test]
fn other_versions_and_kernel_arguments_give_a_payload_that_ignition_takes() {
    let file = |path: &str| json!({ "filesystem": "root", "path": path, "mode": 420, "contents": { "source": "data:,1", "verification": {} } });
    let mut appended = file("/b");
    appended["append"] = true.into();
    let old = json!({
        "ignition": { "version": "2.2.0", "config": {}, "timeouts": {} },
        "networkd": {},
        "storage": { "files": [file("/a"), appended, file("/a"), { "filesystem": "root", "path": "/c" }] },
        "systemd": { "units": [{ "name": "a.service", "enable": true }] },
    });
    let payload = |specs: &[Value]| {
        let documents: Vec<_> = specs
            .iter()
            .zip(0..)
            .map(|(spec, n)| super::manifest("MachineConfig", &format!("m{n}"), spec))
            .collect();
        validated(
            str::from_utf8(
                &Worker::default()
                    .payload(&documents.join("\n---\n"))
                    .unwrap(),
            )
            .unwrap(),
        )
    };
    let newer = json!({ "config": { "ignition": { "version": "3.5.0" }, "storage": { "files": [{ "path": "/d" }] } } });
    let config = payload(&[json!({ "config": old }), newer.clone()]);
    assert_eq!(config["ignition"]["version"], "3.2.0");
    let files = config["storage"]["files"].as_array().unwrap();
    let expected = [
        json!({ "path": "/b", "mode": 420, "append": [{ "source": "data:,1" }] }),
        json!({ "path": "/a", "mode": 420, "overwrite": true, "contents": { "source": "data:,1" } }),
        json!({ "path": "/c", "overwrite": true, "contents": { "source": "data:," } }),
        json!({ "path": "/d" }),
    ];
    assert_eq!(files[files.len() - 4..], expected);
    assert_eq!(
        config["systemd"]["units"].as_array().unwrap().last(),
        Some(&json!({ "name": "a.service", "enabled": true }))
    );

    let pages = [
        "hugepagesz=1G",
        "hugepages=4",
        "hugepagesz=2M",
        "hugepages=4",
    ];
    let config = payload(&[
        json!({ "kernelArguments": ["nosmt"] }),
        json!({ "kernelArguments": pages }),
        newer,
    ]);
    assert_eq!(config["ignition"]["version"], "3.3.0");
    assert_eq!(
        config["kernelArguments"],
        json!({ "shouldExist": ["nosmt", pages.join(" ")] })
    );
}
