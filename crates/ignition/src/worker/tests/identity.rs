//! The script that names a Node, with a folder as its machine and a metadata service on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const HOST_NAME: &str = "proc/sys/kernel/hostname";
const UUID: &str = "0a1b2c3d-0000-4000-8000-0123456789ab";

struct Machine {
    root: TempDir,
    metadata: String,
    extra_arguments: &'static str,
}

impl Machine {
    fn named(host: &str) -> Self {
        let machine = Self {
            root: tempfile::tempdir().unwrap(),
            metadata: serve(|_| None),
            extra_arguments: "",
        };
        machine.write(HOST_NAME, host);
        machine.write("etc/machine-id", "0123456789abcdef0123456789abcdef");
        machine
    }

    fn write(&self, path: &str, line: &str) {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("{line}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn with_cloud_init(self, name: &str, id: &str) -> Self {
        self.write("run/cloud-init/instance-data.json", "{}");
        let answers =
            format!("'query v1.local_hostname') echo {name};; 'query v1.instance_id') echo {id};;");
        self.write(
            "bin/cloud-init",
            &format!("#!/bin/sh\ncase $* in {answers} esac"),
        );
        self
    }

    /// The name and the provider ID with a space between them, or the complaint.
    fn identity(&self, cloud: &str) -> String {
        let at = |name| self.root.path().join(name);
        let output = Command::new("sh")
            .args(["-c", include_str!("../identify-node.sh"), "identify"])
            .args([at("run/name.env"), at("provider.conf")])
            .args([cloud, &self.metadata])
            .env_clear()
            .env("PATH", format!("{}:/usr/bin:/bin", at("bin").display()))
            .env("MACHINE_ROOT", self.root.path())
            .env("KUBELET_EXTRA_ARGS", self.extra_arguments)
            .env("http_proxy", serve(|_| Some("the-proxy".into())))
            .output()
            .unwrap();
        if !output.status.success() {
            assert!(!at("run/name.env").exists());
            return String::from_utf8(output.stderr).unwrap();
        }
        let name = fs::read_to_string(at("run/name.env")).unwrap();
        let name = name
            .trim_start_matches("KUBELET_NAME_ARGS=--hostname-override=")
            .trim();
        fs::read(at("provider.conf")).map_or(name.into(), |json| {
            let settings: Value = serde_json::from_slice(&json).unwrap();
            assert!(crate::kubelet::check(&settings).is_ok());
            format!("{name} {}", settings["providerID"].as_str().unwrap())
        })
    }
}

/// `answer` gets the lines of a request's head. Returns the URL.
fn serve(answer: impl Fn(&[String]) -> Option<String> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = answer(&head).map_or((401, String::new()), |body| (200, body));
            let _ = write!(stream, "HTTP/1.0 {status} \r\n\r\n{body}");
        }
    });
    url
}

/// An instance that demands IMDSv2.
fn on_aws(region: &'static str, host: &'static str, id: &'static str) -> Machine {
    let metadata = serve(move |head| {
        let has = |start| head.iter().any(|line| line.starts_with(start));
        if has("PUT /latest/api/token ") && has("X-aws-ec2-metadata-token-ttl-seconds: ") {
            return Some("secret==".into());
        }
        let path = head[0]
            .strip_prefix("GET /latest/meta-data/")?
            .split(' ')
            .next();
        match path.filter(|_| has("X-aws-ec2-metadata-token: secret=="))? {
            "instance-id" => Some(id.into()),
            "local-hostname" => Some(host.into()),
            "placement/availability-zone" => Some(format!("{region}b")),
            "placement/region" => Some(region.into()),
            _ => None,
        }
    });
    Machine {
        metadata,
        ..Machine::named("ip-10-0-0-5")
    }
}

#[test]
fn any_host_name_becomes_a_valid_name() {
    let (long, cut) = ("a".repeat(64), format!("{}-01234567", "a".repeat(54)));
    let nameless = "node-0123456789abcdef0123456789abcdef";
    for (host, expected) in [
        ("web-1.example.com", "web-1.example.com"),
        ("Web1", "web1"),
        ("localhost", nameless),
        ("localhost.localdomain", nameless),
        ("(none)", nameless),
        ("", nameless),
        ("__", nameless),
        ("my_PC.lan", "my-pc-01234567"),
        ("-a $(b)\"", "a---b-01234567"),
        ("web.", "web-01234567"),
        ("kubernetes", "kubernetes-01234567"),
        ("web.cluster.local", "web-01234567"),
        (&long, &cut),
    ] {
        assert_eq!(Machine::named(host).identity(""), expected, "{host}");
    }
}

#[test]
fn a_machine_keeps_its_identity_once_it_has_joined() {
    let mut machine = on_aws("eu-west-1", "first", "i-0a");
    machine.identity("aws");
    machine.metadata = on_aws("eu-west-1", "second", "i-0b").metadata;
    let second = "second.eu-west-1.compute.internal aws:///eu-west-1b/i-0b";
    assert_eq!(machine.identity("aws"), second);
    machine.write("var/lib/kubelet/pki/kubelet-client-current.pem", "");
    machine.metadata = serve(|_| None);
    assert_eq!(machine.identity("aws"), second);
}

#[test]
fn on_aws_the_name_is_the_private_dns_name_of_ec2() {
    for (region, host, name) in [
        (
            "us-east-1",
            "ip-10-0-0-5.ec2.internal",
            "ip-10-0-0-5.ec2.internal",
        ),
        (
            "eu-west-1",
            "ip-10-0-0-5.corp.test b.test",
            "ip-10-0-0-5.eu-west-1.compute.internal",
        ),
        ("eu-west-1", "i-0a", "i-0a.eu-west-1.compute.internal"),
    ] {
        let expected = format!("{name} aws:///{region}b/i-0a");
        assert_eq!(on_aws(region, host, "i-0a").identity("aws"), expected);
    }
    assert!(
        on_aws("eu-west-1", "a", "<html>\"")
            .identity("aws")
            .contains("no instance's ID")
    );
}

#[test]
fn on_azure_the_name_is_the_virtual_machines() {
    let metadata = serve(|head| {
        let is_right = head[0].starts_with("GET /metadata/instance/compute/name?api-version=")
            && head.contains(&"Metadata:true".into());
        is_right.then(|| "Web-X7".into())
    });
    let machine = Machine {
        metadata,
        ..Machine::named("other")
    };
    assert_eq!(machine.identity("azure"), "web-x7");
}

#[test]
fn on_openstack_each_system_finds_the_servers_uuid() {
    let expected = format!("web-x7 openstack:///{UUID}");
    for (file, prefix) in [
        ("afterburn", "AFTERBURN_OPENSTACK"),
        ("flatcar", "COREOS_OPENSTACK"),
    ] {
        let machine = Machine::named("host-10-0-0-5");
        let attributes = format!(
            "{prefix}_INSTANCE_ID=i-01\n{prefix}_INSTANCE_UUID={UUID}\n{prefix}_HOSTNAME=web-x7.novalocal"
        );
        machine.write(&format!("run/metadata/{file}"), &attributes);
        assert_eq!(machine.identity("openstack"), expected);
    }
    let machine = Machine::named("other").with_cloud_init("web-x7", UUID);
    assert_eq!(machine.identity("openstack"), expected);

    let machine = Machine::named("web-x7.novalocal");
    machine.write("sys/class/dmi/id/product_uuid", &UUID.to_uppercase());
    assert!(
        machine
            .identity("openstack")
            .contains("has the server's UUID")
    );
    machine.write("sys/class/dmi/id/product_name", "OpenStack Nova");
    assert_eq!(machine.identity("openstack"), expected);
}

#[test]
fn on_kubevirt_and_powervs_the_name_has_no_domain() {
    for (cloud, attribute) in [
        ("kubevirt", "KUBEVIRT_HOSTNAME"),
        ("powervs", "POWERVS_LOCAL_HOSTNAME"),
    ] {
        let core = Machine::named("localhost");
        core.write(
            "run/metadata/afterburn",
            &format!("AFTERBURN_{attribute}=web-x7"),
        );
        let ubuntu = Machine::named("ubuntu").with_cloud_init("web-x7", "a");
        for machine in [core, ubuntu, Machine::named("web-x7.a.test")] {
            assert_eq!(machine.identity(cloud), "web-x7");
        }
    }
}

#[test]
fn a_silent_cloud_holds_up_the_kubelet_unless_its_user_names_the_node() {
    for cloud in ["aws", "azure", "kubevirt", "openstack", "powervs"] {
        let mut machine = Machine::named("localhost");
        assert!(
            machine
                .identity(cloud)
                .contains(&format!("cannot identify this machine on {cloud}"))
        );
        machine.extra_arguments = "--v=2 --hostname-override=mine";
        assert_eq!(machine.identity(cloud), "");
    }
}
