use std::collections::BTreeSet;

use hostplane_api::views;
use serde::Deserialize;
use serde_json::Value;

/// The proxy as a node uses it.
pub struct Proxy<'a> {
    pub http: &'a str,
    pub https: &'a str,
    pub exempt: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cluster {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    networking: Networking,
    platform: Platform,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Networking {
    machine_network: Vec<Range>,
    cluster_network: Vec<Range>,
    service_network: Vec<Range>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Range {
    cidr: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Platform {
    #[serde(rename = "type")]
    kind: String,
    aws: Aws,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Aws {
    region: String,
}

/// They are borrowed from the object, which a view cannot be.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings<'a> {
    http_proxy: Option<&'a str>,
    https_proxy: Option<&'a str>,
    no_proxy: Option<&'a str>,
}

impl<'a> Proxy<'a> {
    /// That of a HostedCluster or a HostedControlPlane.
    pub fn of(cluster: &'a Value) -> Self {
        let block = cluster.pointer("/spec/configuration/proxy");
        let settings = block
            .and_then(|block| Settings::deserialize(block).ok())
            .unwrap_or_default();
        let [http, https, no_proxy] =
            [settings.http_proxy, settings.https_proxy, settings.no_proxy]
                .map(Option::unwrap_or_default);
        if http.is_empty() && https.is_empty() {
            return Self {
                http,
                https,
                exempt: BTreeSet::new(),
            };
        }
        let mut exempt = vec!["127.0.0.1", "localhost", ".svc", ".cluster.local", ".local"];
        exempt.extend(no_proxy.split(','));
        let Spec {
            networking,
            platform,
        } = views::read::<Cluster>(cluster).spec;
        let networks = [
            &networking.machine_network,
            &networking.cluster_network,
            &networking.service_network,
        ];
        exempt.extend(networks.into_iter().flatten().map(|range| &*range.cidr));
        let instance_domain = match platform.aws.region.as_str() {
            "us-east-1" => ".ec2.internal".into(),
            region => format!(".{region}.compute.internal"),
        };
        match platform.kind.as_str() {
            "AWS" => exempt.extend([INSTANCE_METADATA, &instance_domain]),
            "Azure" => exempt.push(INSTANCE_METADATA),
            _ => {}
        }
        Self {
            http,
            https,
            exempt: exempt
                .into_iter()
                .filter(|entry| !entry.is_empty())
                .map(Into::into)
                .collect(),
        }
    }
}

const INSTANCE_METADATA: &str = "169.254.169.254";
