//! Reading the meaning back out of a `20-apiserver-haproxy`, whoever wrote it.

use std::mem::discriminant;
use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::views;
use hostplane_ignition::config::Storage;
use hostplane_net::{Address, Host};
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::Value;

use super::files::{HAPROXY_CONFIG, NAME, STATIC_POD};
use super::{Forwarder, Way, proxy_flag};
use crate::views::{Header, WithSpec};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineConfig {
    spec: MachineConfigSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineConfigSpec {
    config: Config,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    storage: Storage,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pod {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    image: Option<String>,
    command: Vec<String>,
    liveness_probe: Probe,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Probe {
    http_get: HttpGet,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HttpGet {
    path: Option<String>,
}

/// Whether `ours` is the generated MachineConfig, and `theirs` one that does the same in other words.
pub fn forwards_alike(ours: &Value, theirs: &Value) -> bool {
    let (Some(wanted), Some(live)) = (read(ours), read(theirs)) else {
        return false;
    };
    let spec = |document: &Value| views::read::<WithSpec>(document).spec;
    // In a user's MachineConfig of this name, every byte counts.
    if !wanted
        .machine_config()
        .is_ok_and(|generated| spec(&generated) == spec(ours))
    {
        return false;
    }
    // HyperShift matches `noProxy` by substring, and so may have chosen the other way for the same
    // settings. That waits for the next update: a change of the settings is one by itself.
    let is_other_way = discriminant(&wanted.way) != discriminant(&live.way);
    // Any operator's image forwards through a proxy alike, so another operator replaces no node.
    let live = if matches!(live.way, Way::Proxy(_)) {
        Forwarder {
            image: wanted.image.clone(),
            ..live
        }
    } else {
        live
    };
    wanted == live
        || is_other_way && (wanted.listen, wanted.api_server) == (live.listen, live.api_server)
}

fn read(document: &Value) -> Option<Forwarder> {
    let Header { kind, metadata, .. } = views::read(document);
    if kind != "MachineConfig" || metadata.name != NAME {
        return None;
    }
    let storage = views::read::<MachineConfig>(document).spec.config.storage;
    let pod: Pod = views::read(
        &yaml::documents(&content(&storage, STATIC_POD)?)
            .ok()?
            .pop()?,
    );
    let container = pod.spec.containers.into_iter().next()?;
    let (listen, api_server, way) = match content(&storage, HAPROXY_CONFIG) {
        Some(config) => {
            let probe = container.liveness_probe.http_get.path?;
            // An option after the server's address, such as the PROXY protocol, is another meaning.
            let ([listen], [_, server]) = (
                words_after(&config, "bind")?,
                words_after(&config, "server")?,
            );
            (address(listen)?, address(server)?, Way::Direct { probe })
        }
        None => {
            let flag = |name| {
                container
                    .command
                    .iter()
                    .find_map(|word| word.strip_prefix(name))
            };
            let proxy = proxy_flag(&format!(
                "http://{}",
                flag("--proxy-addr=")?.replace("$$", "$")
            ))
            .ok()?;
            (
                address(flag("--listen-addr=")?)?,
                address(flag("--apiserver-addr=")?)?,
                Way::Proxy(proxy),
            )
        }
    };
    let listen = SocketAddr::new(listen.host.ip()?, listen.port);
    Some(Forwarder {
        listen,
        api_server,
        image: container.image?,
        way,
    })
}

fn content(storage: &Storage, path: &str) -> Option<String> {
    let file = storage.files.iter().find(|file| file.path == path)?;
    let (_, encoded) = file.contents.source.split_once(";base64,")?;
    String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
}

/// The rest of the first line that begins with `keyword`, if it has `N` words.
fn words_after<'a, const N: usize>(config: &'a str, keyword: &str) -> Option<[&'a str; N]> {
    let mut lines = config.lines().map(str::split_whitespace);
    let rest = lines.find_map(|mut words| (words.next() == Some(keyword)).then_some(words))?;
    Vec::from_iter(rest).try_into().ok()
}

/// An IPv6 address may lack its brackets.
fn address(text: &str) -> Option<Address> {
    let (host, port) = text.rsplit_once(':')?;
    Some(host.parse::<Host>().ok()?.at(port.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::files::file;
    use super::super::tests::{behind, forwarder};
    use super::*;

    fn foreign(config: &str, image: &str) -> Value {
        let container =
            json!({ "image": image, "livenessProbe": { "httpGet": { "path": "/version" } } });
        let pod = json!({ "spec": { "containers": [container] } }).to_string();
        let files = [
            file(HAPROXY_CONFIG, 0o644, config),
            file(STATIC_POD, 0o644, &pod),
        ];
        json!({ "kind": "MachineConfig", "metadata": { "name": NAME }, "spec": { "config": { "storage": { "files": files } } } })
    }

    #[test]
    fn what_is_written_reads_back() {
        let ipv6 =
            forwarder(json!({ "networking": { "serviceNetwork": [{ "cidr": "fd02::/112" }] } }));
        for written in [
            forwarder(json!({})),
            ipv6,
            behind("https://me:$$(x)@[fd00::9]", ""),
        ]
        .map(Result::unwrap)
        {
            assert!(read(&written.machine_config().unwrap()) == Some(written));
        }
    }

    #[test]
    fn other_words_are_alike_and_another_address_port_image_or_option_is_not() {
        const CONFIG: &str = "frontend a\n timeout server 1m\n bind 172.20.0.1:6443\nbackend b\n server c api.example.com:443\n";
        let ours = forwarder(json!({})).unwrap().machine_config().unwrap();
        let theirs = foreign(CONFIG, "router");
        assert!(forwards_alike(&ours, &theirs));
        assert!(!forwards_alike(&theirs, &ours));
        assert!(!forwards_alike(&ours, &foreign(CONFIG, "older")));
        for (old, new) in [
            ("0.1:", "0.2:"),
            (":6443", ":443"),
            ("api.", "old."),
            (":443", ":443 send-proxy-v2"),
        ] {
            assert!(
                !forwards_alike(&ours, &foreign(&CONFIG.replace(old, new), "router")),
                "{new}"
            );
        }
    }

    #[test]
    fn another_proxy_differs_but_another_reading_of_no_proxy_waits() {
        let config = |proxy, no_proxy| behind(proxy, no_proxy).unwrap().machine_config().unwrap();
        assert!(!forwards_alike(
            &config("http://one", ""),
            &config("http://two", "")
        ));
        assert!(forwards_alike(
            &config("http://one", ".example.com"),
            &config("http://one", "")
        ));
    }
}
