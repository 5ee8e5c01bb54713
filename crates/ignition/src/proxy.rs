use std::collections::BTreeSet;

use serde_json::Value;

use crate::text;

/// The proxy as a node uses it.
pub struct Proxy<'a> {
    pub http: &'a str,
    pub https: &'a str,
    pub exempt: BTreeSet<String>,
}

impl<'a> Proxy<'a> {
    /// That of a HostedCluster or a HostedControlPlane.
    pub fn of(cluster: &'a Value) -> Self {
        let spec = &cluster["spec"];
        let proxy = &spec["configuration"]["proxy"];
        let (http, https) = (text(&proxy["httpProxy"]), text(&proxy["httpsProxy"]));
        if http.is_empty() && https.is_empty() {
            return Self {
                http,
                https,
                exempt: BTreeSet::new(),
            };
        }
        let mut exempt = vec!["127.0.0.1", "localhost", ".svc", ".cluster.local", ".local"];
        exempt.extend(text(&proxy["noProxy"]).split(','));
        for network in ["machineNetwork", "clusterNetwork", "serviceNetwork"] {
            exempt.extend(
                spec["networking"][network]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|entry| text(&entry["cidr"])),
            );
        }
        let instance_domain = match text(&spec["platform"]["aws"]["region"]) {
            "us-east-1" => ".ec2.internal".into(),
            region => format!(".{region}.compute.internal"),
        };
        match text(&spec["platform"]["type"]) {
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
