//! containerd's `hosts.toml` for each registry that the cluster says something about.

use std::collections::BTreeMap;

use hostplane_api::workers::Registry;

pub const FOLDER: &str = "/etc/containerd/certs.d";
/// No such name resolves, and a pod's error shows it.
const NOWHERE: &str = "https://blocked-by-the-cluster.invalid";

/// Paths and contents. Each host is `NAME[:PORT]`, and each authority is PEM.
pub fn files(
    registries: &BTreeMap<String, Registry>,
    authorities: &BTreeMap<String, String>,
) -> Vec<(String, String)> {
    let authority_file = |host: &str| format!("{FOLDER}/{host}/ca.crt");
    let endpoints = |place: &str| {
        let (host, prefix) = place.split_at(place.find('/').unwrap_or(place.len()));
        let address = if host == "docker.io" {
            "registry-1.docker.io"
        } else {
            host
        };
        let mut settings =
            "capabilities = [\"pull\", \"resolve\"]\noverride_path = true\n".to_owned();
        if authorities.contains_key(host) {
            settings += &format!("ca = \"{}\"\n", authority_file(host));
        }
        let entry =
            |scheme: &str| format!("\n[host.\"{scheme}://{address}/v2{prefix}\"]\n{settings}");
        match registries
            .get(host)
            .is_some_and(|registry| registry.is_insecure)
        {
            true => format!("{}skip_verify = true\n{}", entry("https"), entry("http")),
            false => entry("https"),
        }
    };
    // A folder of its own would take a registry out from under the rule for all others.
    let others = registries
        .get(Registry::OTHERS)
        .cloned()
        .unwrap_or_default();
    let mut all: BTreeMap<_, _> = authorities.keys().map(|host| (host, &others)).collect();
    all.extend(registries);

    let hosts_files = all.into_iter().map(
        |(
            host,
            Registry {
                mirrors,
                is_blocked,
                ..
            },
        )| {
            let mirrors: String = mirrors
                .iter()
                .filter(|mirror| *mirror != host)
                .map(|mirror| endpoints(mirror))
                .collect();
            let text = match is_blocked {
                // containerd 1.6 takes no file without a host.
                true => format!("server = \"{NOWHERE}\"\n{mirrors}\n[host.\"{NOWHERE}\"]\n"),
                false => mirrors + &endpoints(host),
            };
            (format!("{FOLDER}/{host}/hosts.toml"), text)
        },
    );
    hosts_files
        .chain(
            authorities
                .iter()
                .map(|(host, pem)| (authority_file(host), pem.clone())),
        )
        .collect()
}
