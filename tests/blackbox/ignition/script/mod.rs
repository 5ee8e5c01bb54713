//! The script, on a machine whose systemd and kubelet are stand-ins.

mod machine;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::node_pool::UserDataFormat;
use hostplane_api::workers::ClusterSettings;
use hostplane_api::workers::token::EXPIRES_AT;
use hostplane_engine::kinds;
use hostplane_ignition::user_data::{SUPERSEDED, convert};
use hostplane_pki::{Authority, Leaf, Usage};
use jiff::Timestamp;
use serde_json::{Value, json};

use self::machine::Machine;
use super::{machine_config, manifest};
use crate::support::ignition::{RELEASE, Replica, Site, authorization, token_secret};
use crate::support::root::needs_root;
use crate::support::server::BARE;
use crate::support::{assert_contains, stdout_of, wait_until};

const ODD_FOLDER: &str = "/srv/-a 'b' $(touch x)\n`c`\\ é*";
const ODD_TEXT: &str = "'; touch /srv/escaped #\0$HOME\n\n";
const KEY: &str = "ssh-ed25519 AAAA it's me";

fn inline(text: &str) -> Value {
    json!({ "source": format!("data:;base64,{}", BASE64_STANDARD.encode(text)) })
}

/// As the NodePool controller makes it.
fn user_data(server: &Replica, authority: &Authority, token: &str) -> String {
    let bearer = format!("Bearer {}", BASE64_STANDARD.encode(token));
    let pointer = json!({ "ignition": {
        "config": { "merge": [{
            "source": format!("https://127.0.0.1:{}/ignition", server.port),
            "httpHeaders": [{ "name": "Authorization", "value": bearer }, { "name": "NodePool", "value": "clusters/a" }],
        }] },
        "security": { "tls": { "certificateAuthorities": [inline(&authority.credential().certificate)] } },
    } });
    convert(&pointer.to_string(), UserDataFormat::Script).unwrap()
}

fn first_config(machine: &Machine) -> Value {
    let private = json!({
        "source": format!("{}/private/notes", machine.mirror),
        "httpHeaders": [{ "name": "X-Key", "value": "a\"b\\c" }],
        "verification": { "hash": format!("sha256-{}", machine.publish("notes", b"fetched")) },
    });
    let packed = format!("data:;base64,{}", hostplane_ignition::encode("inflated"));
    json!({
        "passwd": {
            "groups": [{ "name": "crew", "gid": 7001 }],
            "users": [{ "name": "ann", "uid": 7002, "groups": ["crew"], "passwordHash": "$6$a$b" }],
        },
        "storage": {
            "directories": [{ "path": "/srv/kept", "mode": 0o750, "group": { "name": "crew" } }],
            "files": [
                { "path": format!("{ODD_FOLDER}/file\n"), "contents": inline(ODD_TEXT), "mode": 0o640, "user": { "name": "ann" } },
                { "path": "/srv/whole", "contents": private, "append": [{ "source": packed, "compression": "gzip" }] },
                { "path": "/srv/list", "append": [{ "source": "data:,ours%0A" }] },
            ],
            "links": [
                { "path": "/srv/soft", "target": "-a $b\n" },
                { "path": "/srv/hard", "target": "/srv/whole", "hard": true },
            ],
        },
        "systemd": { "units": [
            { "name": "own.service", "enabled": true, "contents": "[Service]\nExecStart=cat /srv/whole\n" },
            { "name": "other.service", "mask": true },
        ] },
    })
}

#[test]
fn a_running_machine_joins_follows_its_pool_and_leaves_as_it_was() {
    needs_root!();
    let site = Site::new();
    let (settings, server) = (site.prepare_kubernetes().settings(), site.start());
    let machine = Machine::boot(&[server.port, BARE.port]);
    machine.publish_release("v1.34.3");
    machine.publish_release("v1.34.4");
    site.put(kinds::SECRET, "ssh", &[("id_rsa.pub", KEY)]);
    let trusted = &site.authority.credential().certificate;
    site.put(
        kinds::CONFIG_MAP,
        "user-ca-bundle",
        &[("ca-bundle.crt", trusted)],
    );
    site.put_settings(&ClusterSettings {
        kubelet_base_url: machine.mirror.clone(),
        cni_plugins_base_url: machine.mirror.clone(),
        ssh_key_secret: Some("ssh".into()),
        ..settings
    });
    let issue_credential = |cluster: &Authority| {
        let leaf = Leaf::new("system:node:scripted", "system:masters", Usage::Client);
        let lifetime = std::time::Duration::from_hours(1);
        let node = cluster.issue(&leaf, lifetime, Timestamp::now()).unwrap();
        let (url, trusted) = (
            format!("https://127.0.0.1:{}", BARE.port),
            &cluster.credential().certificate,
        );
        let kubeconfig = hostplane_pki::kubeconfig(&url, trusted, &node).unwrap();
        site.put(
            kinds::SECRET,
            "bootstrap-kubeconfig",
            &[("kubeconfig", &kubeconfig)],
        );
        format!("{}{}", node.certificate, node.key)
    };
    let certificate = issue_credential(&BARE.authority);
    site.put_pool_settings("a", &json!({}));
    let offer = |version: &str, config: &str, more: &[(&str, &str)]| {
        if site.secret("a").is_some() {
            site.delete(kinds::SECRET, &token_secret("a"));
        }
        let token = site.add_token("a", &RELEASE.replace("v1.34.3", version), config, more);
        server.payload(&token);
        machine.write("/tmp/join.sh", &user_data(&server, &site.authority, &token));
        token
    };
    let join = "sh /tmp/join.sh --take-containerd --timeout=0";

    machine.run(
        "echo theirs | tee /etc/containerd/config.toml /srv/whole /srv/list /etc/systemd/system/other.service
         mkdir -p /opt/cni/bin /srv/kept && echo theirs >/opt/cni/bin/bridge && chmod 600 /srv/whole
         touch /run/units/other.service.active",
    );
    let untouched = machine.files();
    let refuses = |command: &str, cause: &str| {
        let before = machine.files();
        assert_contains(machine.error_of(command), cause);
        assert_eq!(machine.files(), before, "{cause}");
    };

    // Whatever is wrong, nothing changes.
    let disks = json!({ "storage": { "disks": [{ "device": "/dev/sdb" }] } });
    offer("v1.34.3", &machine_config("m", disks), &[]);
    refuses(
        join,
        "MachineConfig m: spec.config.storage.disks: only Ignition",
    );
    offer("v1.34.3", "", &[("arch", "s390x")]);
    refuses(join, "pool a is for s390x");
    let strict = json!({ "kubeletConfig": { "failCgroupV1": true } });
    offer("v1.34.3", &manifest("KubeletConfig", "k", &strict), &[]);
    refuses(join, "refuses cgroup v1");
    let mut config = first_config(&machine);
    config["storage"]["files"][1]["contents"]["verification"]["hash"] =
        format!("sha512-{}", "0".repeat(128)).into();
    offer("v1.34.3", &machine_config("m", config), &[]);
    refuses(join, "'/srv/whole' does not have the hash");
    let config = machine_config("m", first_config(&machine));
    let token = offer("v1.34.3", &config, &[("format", "script")]);
    wait_until("the server's word on the format", || {
        site.entry("a", "served-format") == "script"
    });
    refuses(
        "sh /tmp/join.sh",
        "somebody has changed /etc/containerd/config.toml",
    );
    refuses("head -c -3 /tmp/join.sh | sh || exit 1", "yntax error");
    machine.write(
        "/tmp/cut.sh",
        &server.request("/script", &[&authorization(&token)]).1,
    );
    refuses(
        "head -c -5 /tmp/cut.sh | bash -s 0 true || exit 1",
        "yntax error",
    );
    let stranger = Authority::generate("other", "test", Timestamp::now()).unwrap();
    machine.write("/tmp/bad.sh", &user_data(&server, &stranger, &token));
    refuses(
        "sh /tmp/bad.sh",
        "no certificate from the cluster's authority",
    );
    machine.write(
        "/tmp/bad.sh",
        &user_data(&server, &site.authority, "expired"),
    );
    refuses(
        "sh /tmp/bad.sh --timeout=0",
        "run hostplane user-data again",
    );
    machine.run("install -D /dev/null /etc/kubernetes/kubelet.conf");
    refuses(join, "joined in another way");
    machine.run("rm -r /etc/kubernetes");

    // A run that ends halfway is taken up by the next.
    machine.run("printf '#!/bin/sh\nkill -9 $PPID' | install /dev/stdin /usr/local/bin/update-ca-certificates");
    machine.error_of(&format!("{join} || exit 1"));
    machine.run("rm /usr/local/bin/update-ca-certificates");
    assert_contains(
        machine.error_of(join),
        "has not joined: it has got no certificate",
    );
    assert_eq!(
        machine.take_log(),
        "restart own.service\nstop other.service\nrestart containerd.service\nrestart kubelet.service\n"
    );
    machine.write("/srv/node.pem", &certificate);
    BARE.api().create(
        "/api/v1/nodes",
        &json!({ "metadata": { "name": "scripted" } }),
    );
    assert_contains(machine.run(join), "is the Node scripted of pool a");
    machine.run("rm /srv/node.pem");
    assert_eq!(machine.take_log(), "restart kubelet.service\n");
    let expected = [
        (&*format!("{ODD_FOLDER}/file\n"), ODD_TEXT),
        ("/srv/hard", "fetchedinflated"),
        ("/srv/list", "theirs\nours\n"),
        ("/opt/bin/kubelet", "v1.34.3"),
        ("/opt/cni/bin/bridge", "ours"),
        (
            "/etc/sudoers.d/hostplane-core",
            "core ALL=(ALL) NOPASSWD: ALL\n",
        ),
    ];
    for (path, content) in expected {
        assert_eq!(machine.read(path), content, "{path}");
    }
    assert_contains(machine.read("/home/core/.ssh/authorized_keys"), KEY);
    assert_contains(machine.read("/etc/ssl/certs/ca-certificates.crt"), trusted);
    assert_eq!(
        machine.run("stat -c '%a %U:%G' /srv/-a*/* /srv/kept /var/lib/hostplane-worker; readlink /srv/soft; id -Gn ann; grep -c 'ann:$6$a$b:' /etc/shadow"),
        "640 ann:root\n750 root:crew\n700 root:root\n-a $b\n\nann crew\n1\n"
    );

    machine.run("echo later >>/srv/list; echo mine >>/home/core/.ssh/authorized_keys");
    let joined = machine.run("cat /srv/list /srv/whole");
    machine.run("sh /tmp/join.sh");
    assert_eq!(
        (machine.take_log(), machine.run("cat /srv/list /srv/whole")),
        (String::new(), joined)
    );

    let ends = Timestamp::now() + jiff::SignedDuration::from_hours(2);
    site.annotate("a", EXPIRES_AT, ends.to_string());
    wait_until("the server to know of a newer configuration", || {
        let mut curl = server.curl("/script");
        stdout_of(curl.args(["--include", "--header", &authorization(&token)])).contains(SUPERSEDED)
    });
    refuses(join, "pool clusters/a has changed since this script");

    let pods = json!({ "kubeletConfig": { "maxPods": 9 } });
    offer("v1.34.4", &manifest("KubeletConfig", "k", &pods), &[]);
    machine.run("sh /tmp/join.sh");
    assert_eq!(
        machine.take_log(),
        "stop own.service\nstart other.service\nrestart kubelet.service\n"
    );
    assert_eq!(
        machine.run(
            "cat /opt/bin/kubelet /srv/list /srv/whole; ls /srv; grep -c 'ann:\\*:' /etc/shadow"
        ),
        "v1.34.4theirs\nlater\ntheirs\nkept\nlist\nwhole\n1\n"
    );

    issue_credential(&stranger);
    let token = offer("v1.34.4", "", &[]);
    let authority = BASE64_STANDARD.encode(&stranger.credential().certificate);
    wait_until("the other cluster", || {
        server
            .request("/script", &[&authorization(&token)])
            .1
            .contains(&authority)
    });
    refuses(join, "belongs to another cluster");
    // Unless a rotation has moved its kubelet to that authority.
    let cluster = json!({ "cluster": { "certificate-authority-data": authority }, "name": "c" });
    let rekeyed = hostplane_runtime::yaml::to_string(&json!({ "clusters": [cluster] })).unwrap();
    machine.write("/var/lib/kubelet/kubeconfig", &rekeyed);
    assert_contains(machine.error_of(join), "does not take its certificate");
    assert_eq!(machine.take_log(), "restart kubelet.service\n");

    drop(server);
    machine.run(
        "mkdir -p '/var/lib/kubelet/pods/a b' && mount --bind /srv '/var/lib/kubelet/pods/a b'",
    );
    machine.run("sed -i /later/d /srv/list; sh /tmp/join.sh --leave");
    assert_eq!(
        machine.take_log(),
        "stop kubelet.service\ntry-restart containerd.service\n"
    );
    assert_eq!(machine.files(), untouched);
    assert_eq!(machine.read("/home/core/.ssh/authorized_keys"), "mine\n");
    assert!(
        !machine
            .read("/etc/ssl/certs/ca-certificates.crt")
            .contains(trusted)
    );
}
