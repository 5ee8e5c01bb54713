use ipnet::IpNet;

use super::{Filter, Tags, born_with, filtered, identified, tags_of};
use crate::error::unless_missing;
use crate::request::Parameters;
use crate::xml::Element;
use crate::{Client, Result};

#[derive(Default)]
pub struct Group {
    pub id: String,
    pub name: String,
    pub tags: Tags,
    pub ingress: Vec<Rule>,
    pub egress: Vec<Rule>,
}

/// EC2 lists the rules for one range of ports together. Here each has one peer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub protocol: String,
    pub ports: (i32, i32),
    pub peer: Peer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    Network(IpNet),
    Group(String),
}

#[derive(Clone, Copy)]
pub enum Direction {
    Ingress,
    Egress,
}

impl Rule {
    /// Also for a protocol without ports.
    pub const ALL_PORTS: (i32, i32) = (-1, -1);
}

impl Client<'_> {
    pub async fn groups(&self, filters: &[Filter<'_>]) -> Result<Vec<Group>> {
        let found = self
            .describe(
                "DescribeSecurityGroups",
                filtered(filters),
                "securityGroupInfo",
            )
            .await?;
        Ok(found.iter().map(group).collect())
    }

    /// Returns the ID. A VPC has room for one group of a name.
    pub async fn create_group(
        &self,
        vpc: &str,
        name: &str,
        description: &str,
        tags: &Tags,
    ) -> Result<String> {
        const ACTION: &str = "CreateSecurityGroup";
        let parameters = born_with("security-group", tags)
            .with("VpcId", vpc)
            .with("GroupName", name);
        identified(
            ACTION,
            self.ec2(ACTION, &parameters.with("GroupDescription", description))
                .await?
                .text_at("groupId"),
        )
    }

    /// If the group has one of the rules already, it gets none.
    pub async fn admit(&self, group: &str, rules: &[Rule]) -> Result<()> {
        self.ec2("AuthorizeSecurityGroupIngress", &with_rules(group, rules))
            .await
            .map(drop)
    }

    pub async fn revoke(&self, group: &str, direction: Direction, rules: &[Rule]) -> Result<()> {
        let action = match direction {
            Direction::Ingress => "RevokeSecurityGroupIngress",
            Direction::Egress => "RevokeSecurityGroupEgress",
        };
        unless_missing(self.ec2(action, &with_rules(group, rules)).await).map(drop)
    }

    pub async fn delete_group(&self, id: &str) -> Result<()> {
        unless_missing(
            self.ec2("DeleteSecurityGroup", &Parameters::of("GroupId", id))
                .await,
        )
        .map(drop)
    }
}

fn group(item: &Element) -> Group {
    Group {
        id: item.text_at("groupId"),
        name: item.text_at("groupName"),
        tags: tags_of(item),
        ingress: item.items("ipPermissions").flat_map(rules).collect(),
        egress: item.items("ipPermissionsEgress").flat_map(rules).collect(),
    }
}

fn rules(item: &Element) -> impl Iterator<Item = Rule> {
    let port = |name| item.at(name).text.parse().unwrap_or(-1);
    let (protocol, ports) = (
        item.text_at("ipProtocol"),
        (port("fromPort"), port("toPort")),
    );
    let v4 = item.items("ipRanges").map(|range| range.at("cidrIp"));
    let v6 = item.items("ipv6Ranges").map(|range| range.at("cidrIpv6"));
    let networks = v4
        .chain(v6)
        .filter_map(|cidr| cidr.text.parse().ok().map(Peer::Network));
    let groups = item
        .items("groups")
        .map(|pair| Peer::Group(pair.text_at("groupId")));
    networks.chain(groups).map(move |peer| Rule {
        protocol: protocol.clone(),
        ports,
        peer,
    })
}

fn with_rules(group: &str, rules: &[Rule]) -> Parameters {
    (1..)
        .zip(rules)
        .fold(Parameters::of("GroupId", group), |all, (number, rule)| {
            let peer = match &rule.peer {
                Peer::Network(IpNet::V4(network)) => ("IpRanges.1.CidrIp", network.to_string()),
                Peer::Network(IpNet::V6(network)) => ("Ipv6Ranges.1.CidrIpv6", network.to_string()),
                Peer::Group(id) => ("Groups.1.GroupId", id.clone()),
            };
            let (from, to) = (rule.ports.0.to_string(), rule.ports.1.to_string());
            let fields = [
                ("IpProtocol", rule.protocol.clone()),
                ("FromPort", from),
                ("ToPort", to),
                peer,
            ];
            fields.iter().fold(all, |all, (name, value)| {
                all.with(&format!("IpPermissions.{number}.{name}"), value)
            })
        })
}
