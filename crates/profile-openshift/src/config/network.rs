//! Address ranges and proxies. Whatever HyperShift runs with is accepted, so that it can be taken over.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hostplane_api::FieldError;
use hostplane_api::control_plane::{Networking, PlatformKind};
use hostplane_objects::literal;
use ipnet::IpNet;

use super::Config;
use crate::azure::Azure;

pub struct Network {
    pub pods: Vec<IpNet>,
    pub services: Vec<IpNet>,
    pub machines: Vec<IpNet>,
    /// The address by which pods on the workers know the API server.
    pub advertise_address: IpAddr,
    /// The port of the API server's pods.
    pub api_port: u16,
}

impl Network {
    pub(super) fn new(spec: &Networking) -> Result<Self, FieldError> {
        let services = ranges(
            "serviceNetwork",
            spec.service_network
                .iter()
                .map(|range| &range.cidr)
                .collect(),
        )?;
        let is_ipv4 = services.first().is_none_or(|range| range.addr().is_ipv4());
        Ok(Self {
            pods: ranges(
                "clusterNetwork",
                spec.cluster_network
                    .iter()
                    .map(|range| &range.cidr)
                    .collect(),
            )?,
            machines: ranges(
                "machineNetwork",
                spec.machine_network
                    .iter()
                    .map(|range| &range.cidr)
                    .collect(),
            )?,
            advertise_address: spec.api_server.address(is_ipv4)?,
            api_port: spec.api_server.pod_port(),
            services,
        })
    }
}

fn ranges(name: &str, texts: Vec<&String>) -> Result<Vec<IpNet>, FieldError> {
    let parse = |(i, text): (usize, &String)| {
        let problem = |_| format!("{text:?} is not a CIDR such as 10.0.0.0/16");
        text.parse().map_err(|error| {
            FieldError::new(format!("spec.networking.{name}[{i}].cidr"), problem(error))
        })
    };
    texts.into_iter().enumerate().map(parse).collect()
}

impl Config<'_> {
    /// What the guest reaches without the proxy of `spec.configuration.proxy`, with commas between.
    pub fn no_proxy(&self) -> String {
        let local = [
            "127.0.0.1",
            "localhost",
            ".svc",
            ".cluster.local",
            ".hypershift.local",
        ];
        let users = self
            .spec
            .configuration
            .proxy
            .no_proxy
            .split(',')
            .filter(|item| !item.is_empty());
        let mut direct: BTreeSet<String> = local.into_iter().chain(users).map(Into::into).collect();
        let Network {
            pods,
            services,
            machines,
            ..
        } = &self.network;
        let machines = machines.iter().filter(|range| range.prefix_len() > 0);
        direct.extend(
            pods.iter()
                .chain(services)
                .chain(machines)
                .map(ToString::to_string),
        );
        // The cloud's metadata service, and the names or the DNS server of its machines.
        let own = match (self.platform, self.aws().map_or("", |aws| &aws.region)) {
            (PlatformKind::Aws, "us-east-1") => Some(".ec2.internal".into()),
            (PlatformKind::Aws, region) => Some(format!(".{region}.compute.internal")),
            (PlatformKind::Azure, _) => {
                (Azure::new(self).cloud != "AzurePublicCloud").then(|| "168.63.129.16".into())
            }
            _ => None,
        };
        let is_cloud = matches!(self.platform, PlatformKind::Aws | PlatformKind::Azure);
        direct.extend(
            own.into_iter()
                .chain(is_cloud.then(|| "169.254.169.254".into())),
        );
        Vec::from_iter(direct).join(",")
    }

    /// The variables by which a pod uses the management cluster's proxy, except for the hosts in `direct`.
    pub fn management_proxy(&self, direct: &[&str]) -> Vec<(&'static str, String)> {
        let proxies =
            ["HTTP_PROXY", "HTTPS_PROXY"].map(|name| Some((name, literal(self.inherited(name)?))));
        let mut variables: Vec<_> = proxies.into_iter().flatten().collect();
        if !variables.is_empty() {
            let inherited = self
                .inherited("NO_PROXY")
                .into_iter()
                .flat_map(|list| list.split(','));
            let direct: BTreeSet<_> = inherited
                .chain(direct.iter().copied())
                .chain(["kube-apiserver"])
                .collect();
            variables.push(("NO_PROXY", Vec::from_iter(direct).join(",")));
        }
        variables
    }

    /// One of the operator's own variables that it passes on, such as `OPENSHIFT_IMG_OVERRIDES`.
    pub fn inherited(&self, name: &str) -> Option<&str> {
        let variable = self
            .settings
            .inherited_variables
            .iter()
            .find(|(known, _)| *known == name);
        variable.map(|(_, value)| value.as_str())
    }
}
