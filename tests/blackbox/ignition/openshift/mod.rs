//! OpenShift payloads, from a real registry whose images hold stand-in programs.

mod failures;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::object::Fields;
use hostplane_engine::{hash, kinds};
use hostplane_runtime::yaml;
use rustix::process::Signal;
use serde_json::{Value, json};
use tar::EntryType;

use super::validated;
use crate::support::ignition::{Site, file_in, token_secret};
use crate::support::registry::{Image, Layer, OWN_ARCHITECTURE, Pushed, REGISTRY, Release, digest};
use crate::support::{assert_contains, error_of, example, splice, stdout_of, wait_for, wait_until};

const PULL_SECRET: &str = r#"{"auths":{}}"#;
/// A shell would run it.
const FEATURE_GATE: &str = "gate: $(false) `false` $HOME";
const MACHINE_CONFIG: &str = "machine-config-operator";
const CONDITION: &str = "IgnitionServerValidReleaseInfo";

static CURRENT: LazyLock<Pushed> = LazyLock::new(|| REGISTRY.push_release(&release("4.21.3")));

fn release(version: &str) -> Release {
    // The system's, since the programs can read nothing in a home folder.
    let script = format!(
        "#!/usr/bin/python3\nVERSION = {version:?}\n{}",
        include_str!("stand_in.py")
    );
    let programs = |names: &[&str]| {
        names.iter().fold(Layer::default(), |layer, name| {
            layer.file(&format!("usr/bin/{name}"), &script)
        })
    };
    let base = Layer::default()
        .file("usr/bin/machine-config-server", "replaced")
        .file("etc/mcc/templates/worker/kept", format!("of {version}"))
        .file("etc/mcc/templates/deleted", "");
    let top = programs(&[
        MACHINE_CONFIG,
        "machine-config-controller",
        "machine-config-server",
    ])
    .file("etc/mcc/templates/.wh.deleted", "");
    let list = Image {
        architectures: vec!["s390x", OWN_ARCHITECTURE],
        ..Image::of([base, top])
    };
    let components = [
        (MACHINE_CONFIG, list),
        ("cluster-config-api", Image::of([programs(&["render"])])),
        (
            "cluster-config-operator",
            Image::of([programs(&["cluster-config-operator"])]),
        ),
    ];
    Release {
        components: components.into(),
        ..Release::new(version, &[], &json!({}))
    }
}

/// A namespace with what an OpenShift control plane writes for the server.
fn site() -> Site {
    let site = Site::new();
    site.put(
        kinds::SECRET,
        "pull-secret",
        &[(".dockerconfigjson", PULL_SECRET)],
    );
    site.put(
        kinds::SECRET,
        "bootstrap-kubeconfig",
        &[("kubeconfig", "the bootstrap kubeconfig")],
    );
    let files = [
        "root-ca.crt",
        "signer-ca.crt",
        "cluster-infrastructure-02-config.yaml",
        "cluster-network-02-config.yaml",
        "cluster-proxy-01-config.yaml",
        "cluster-dns-02-config.yaml",
        "install-config.yaml",
        "pull-secret.yaml",
        "user-ca-bundle-config.yaml",
        "image-config.yaml",
        "master.machineconfigpool.yaml",
        "configuration-hash",
    ];
    site.put(
        kinds::CONFIG_MAP,
        "machine-config-server",
        &files.map(|name| (name, name)),
    );
    fs::write(site.folder.path().join("gate.yaml"), FEATURE_GATE).unwrap();
    site
}

fn command(site: &Site) -> Command {
    let mut command = site.command();
    command.arg("--feature-gate-manifest=gate.yaml");
    command
}

/// Those that the server keeps in its work dir.
fn folders(site: &Site, prefix: &str) -> Vec<PathBuf> {
    let inside = |folder: &Path| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let all = inside(site.folder.path()).flat_map(|home| inside(&home));
    all.filter(|path| {
        path.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with(prefix)
    })
    .collect()
}

/// The image flags that machine-config-operator was given.
fn images_in(payload: &Value) -> Value {
    serde_json::from_str(&file_in(payload, "/mcc/images")).unwrap()
}

#[test]
fn every_input_reaches_the_payload_and_programs_are_fetched_again_only_when_damaged() {
    let site = site();
    site.put(
        kinds::CONFIG_MAP,
        "azure-cloud-config",
        &[("cloud.conf", "{}")],
    );
    let server = site.start_with(command(&site).arg("--platform=Azure"));
    let generate =
        |pool: &str| validated(&server.payload(&site.add_token(pool, &CURRENT.image, pool, &[])));

    let payload = generate("first");
    let expected = [
        ("/mcc/custom.yaml", "first"),
        (
            "/mcc/99_feature-gate.yaml",
            &format!("{FEATURE_GATE} rendered"),
        ),
        (
            "/mcc/master.machineconfigpool.yaml",
            "master.machineconfigpool.yaml",
        ),
        ("/mcc/image-config.yaml", "image-config.yaml"),
        ("/mcc/etc/mcc/templates/worker/kept", "of 4.21.3"),
        ("/kubeconfig", "the bootstrap kubeconfig"),
    ];
    for (path, content) in expected {
        assert_eq!(file_in(&payload, path), content);
    }
    assert!(!payload.to_string().contains("deleted"));
    assert_eq!(
        images_in(&payload),
        json!({ "release-image": CURRENT.image })
    );
    let object = |path| yaml::documents(&file_in(&payload, path)).unwrap().remove(0);
    let (secret, cloud) = (
        object("/mcc/machineconfigcontroller-pull-secret"),
        object("/mcc/cloud"),
    );
    assert_eq!(
        (secret.namespace(), secret["type"].text()),
        ("default", "kubernetes.io/dockerconfigjson")
    );
    assert_eq!(
        secret["data"][".dockerconfigjson"],
        BASE64_STANDARD.encode(PULL_SECRET)
    );
    assert_eq!(
        (cloud["kind"].text(), &cloud["data"]),
        ("ConfigMap", &json!({ "cloud.conf": "{}" }))
    );

    let cached = folders(&site, "cache-");
    assert_eq!(file_in(&generate("second"), "/mcc/custom.yaml"), "second");
    assert_eq!((cached.len(), &cached), (3, &folders(&site, "cache-")));
    let render = cached
        .iter()
        .map(|folder| folder.join("usr/bin/render"))
        .find(|file| file.exists())
        .unwrap();
    fs::write(&render, "damaged").unwrap();
    generate("third");
    assert_eq!(cached.iter().filter(|folder| folder.exists()).count(), 2);
    assert_eq!(
        (
            folders(&site, "cache-").len(),
            folders(&site, "get-payload").len()
        ),
        (3, 0)
    );
}

#[test]
fn each_version_gets_its_own_arguments_and_missing_images_are_reported() {
    let site = site();
    let kind = kinds::CONTROL_PLANE;
    site.grant(kind.group, kind.plural, &["list"]);
    site.grant(kind.group, "hostedcontrolplanes/status", &["patch"]);
    let mut control_plane = example("local");
    control_plane["metadata"] = json!({ "name": "a" });
    site.api.create(&site.path(kind, ""), &control_plane);
    let other = json!({
        "type": "Other", "status": "False", "reason": "Kept", "message": "", "lastTransitionTime": "2026-01-02T03:04:05Z",
    });
    site.api.patch(
        &site.path(kind, "a/status"),
        &json!({ "status": { "conditions": [other] } }),
    );
    let condition = || {
        let control_plane = site.api.get(&site.path(kind, "a")).unwrap();
        assert_eq!(control_plane.condition("Other"), Some(&other));
        ["status", "reason", "message"].map(|field| {
            control_plane.condition(CONDITION).unwrap()[field]
                .text()
                .to_owned()
        })
    };
    let server = site.start_with(&mut command(&site));
    let generate = |release: &Release| {
        let pushed = REGISTRY.push_release(release);
        let token = site.add_token(&release.version, &pushed.pinned, "", &[]);
        (
            images_in(&validated(&server.payload(&token))),
            pushed.components,
        )
    };

    for version in ["4.13.9", "4.14.0", "4.15.0-rc.1", "5.0.0"] {
        generate(&release(version));
    }
    assert_eq!(condition(), ["True", "AsExpected", "All is well"]);
    assert_eq!(
        site.writes()
            .iter()
            .filter(|write| write.contains("/status"))
            .count(),
        1
    );

    let mut old = release("4.12.7");
    let present = [
        "pod",
        "haproxy-router",
        "keepalived-ipfailover",
        "machine-os-content",
        "mdns-publisher",
    ];
    old.components
        .extend(present.map(|tag| (tag, Image::default())));
    let (flags, images) = generate(&old);
    for (flag, tag) in [
        ("infra", "pod"),
        ("haproxy", "haproxy-router"),
        ("mdns-publisher", "mdns-publisher"),
    ] {
        assert_eq!(flags[format!("{flag}-image")], images[tag]);
    }
    assert_eq!(
        condition(),
        [
            "False",
            "MissingReleaseImages",
            "baremetal-runtimecfg, coredns"
        ]
    );
    assert_eq!(
        folders(&site, "cache-").len(),
        12,
        "five releases have fifteen images"
    );
}

#[test]
fn a_payload_waits_for_the_inputs_that_its_token_was_made_for() {
    let site = site();
    let pull_secret = r#"{"auths":{"a.example":{}}}"#;
    let guards = [
        (
            "pull-secret-hash",
            &*hash::of_listing(pull_secret.as_bytes()),
        ),
        ("additional-trust-bundle-hash", &hash::of_text("a bundle")),
        ("hc-configuration-hash", "0a0b0c0d"),
    ];
    site.put(
        kinds::CONFIG_MAP,
        "trusted-ca-bundle-managed",
        &[("ca-bundle.crt", "all bundles")],
    );
    let (token, server) = (
        site.add_token("a", &CURRENT.image, "", &guards),
        site.start_with(&mut command(&site)),
    );
    let held = "data: {ca-bundle.crt: all bundles}";
    let steps = [
        (
            "Secret pull-secret to match",
            kinds::SECRET,
            "pull-secret",
            (".dockerconfigjson", pull_secret),
        ),
        (
            "user-ca-bundle to match",
            kinds::CONFIG_MAP,
            "user-ca-bundle",
            ("ca-bundle.crt", "a bundle"),
        ),
        (
            "hash 0a0b0c0d",
            kinds::CONFIG_MAP,
            "machine-config-server",
            ("configuration-hash", "0a0b0c0d"),
        ),
        (
            "bundle-managed",
            kinds::CONFIG_MAP,
            "machine-config-server",
            ("user-ca-bundle-config.yaml", held),
        ),
    ];
    for (cause, kind, name, entry) in steps {
        site.failure("a", cause);
        assert_eq!(server.fetch(&token).0, 511);
        site.put(kind, name, &[entry]);
    }
    let secret = file_in(
        &validated(&server.payload(&token)),
        "/mcc/machineconfigcontroller-pull-secret",
    );
    assert_contains(secret, &BASE64_STANDARD.encode(pull_secret));
}

#[test]
fn a_mirror_and_overrides_are_reached_by_tls_through_the_proxy() {
    let (site, trust) = (site(), tempfile::tempdir().unwrap());
    let front = REGISTRY.secure_front(trust.path(), "mirror.test");
    let (proxy, behind) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        front.host.clone(),
    );
    let mut command = command(&site);
    command
        .env(
            "HTTPS_PROXY",
            format!("http://{}", proxy.local_addr().unwrap()),
        )
        .env("NO_PROXY", "127.0.0.1");
    std::thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            if head
                .first()
                .is_some_and(|line| line.starts_with("CONNECT mirror.test:443 "))
            {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                splice(&client, &TcpStream::connect(&behind).unwrap());
            }
        }
    });
    command.env("SSL_CERT_FILE", trust.path().join("ca.crt"));
    command.env(
        "OPENSHIFT_IMG_OVERRIDES",
        "source.test=down.test,source.test=mirror.test",
    );
    let server = site.start_with(command.arg(format!(
        "--registry-overrides={}=mirror.test",
        REGISTRY.host
    )));

    let token = site.add_token(
        "a",
        &CURRENT.image.replace(&REGISTRY.host, "source.test"),
        "",
        &[],
    );
    let mirrored = CURRENT.image.replace(&REGISTRY.host, "mirror.test");
    assert_eq!(
        images_in(&validated(&server.payload(&token))),
        json!({ "release-image": mirrored })
    );
    let program = &release("4.21.3").components["cluster-config-api"].layers[0];
    front.process.wait_for_output(&format!(
        "/cluster-config-api/blobs/{}",
        digest(&program.compressed())
    ));
}

#[test]
fn a_payload_can_be_made_once_without_a_server() {
    let site = site();
    let run = |pool: &str| {
        let mut command = site.program("run-local-ign-provider");
        command.args([
            "--namespace",
            &site.namespace,
            "--token-secret",
            &token_secret(pool),
        ]);
        command
            .args([
                "--image",
                &CURRENT.image,
                "--feature-gate-manifest=gate.yaml",
                "--dir",
            ])
            .arg(site.folder.path());
        command
    };
    site.add_token(
        "a",
        "replaced by the flag",
        "custom",
        &[("pull-secret-hash", "stale")],
    );
    let payload = fs::read_to_string(stdout_of(&mut run("a")).trim_end()).unwrap();
    assert_eq!(file_in(&validated(&payload), "/mcc/custom.yaml"), "custom");
    site.add_token("bad", "", "", &[("config", "plain")]);
    assert_contains(error_of(&mut run("bad")), "neither gzip");
    assert_contains(error_of(&mut run("absent")), "does not exist");
}
