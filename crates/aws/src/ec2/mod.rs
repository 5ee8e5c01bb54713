//! Security groups, VPC endpoints, subnets and tags.

mod endpoints;
mod groups;

use std::collections::BTreeMap;

pub use self::endpoints::{Endpoint, EndpointChange, EndpointState, NewEndpoint};
pub use self::groups::{Direction, Group, Peer, Rule};
use crate::request::{Parameters, Request};
use crate::service::Service;
use crate::xml::Element;
use crate::{Client, Error, MAX_PAGES, Result};

const VERSION: &str = "2016-11-15";

pub type Tags = BTreeMap<String, String>;

/// The name of a filter, and the one value that it lets through.
pub type Filter<'a> = (&'a str, &'a str);

impl Client<'_> {
    /// The availability zone of each subnet.
    pub async fn zones_of_subnets(&self, subnets: &[&str]) -> Result<BTreeMap<String, String>> {
        let parameters = Parameters::default().with_list("SubnetId", subnets);
        let found = self
            .describe("DescribeSubnets", parameters, "subnetSet")
            .await?;
        Ok(found
            .iter()
            .map(|subnet| {
                (
                    subnet.text_at("subnetId"),
                    subnet.text_at("availabilityZone"),
                )
            })
            .collect())
    }

    pub async fn add_tags(&self, resource: &str, tags: &Tags) -> Result<()> {
        self.ec2(
            "CreateTags",
            &with_tags(Parameters::of("ResourceId.1", resource), "Tag", tags),
        )
        .await
        .map(drop)
    }

    /// A tag whose value has changed stays.
    pub async fn remove_tags(&self, resource: &str, tags: &Tags) -> Result<()> {
        self.ec2(
            "DeleteTags",
            &with_tags(Parameters::of("ResourceId.1", resource), "Tag", tags),
        )
        .await
        .map(drop)
    }

    async fn ec2(&self, action: &'static str, parameters: &Parameters) -> Result<Element> {
        self.ask(&Request::form(Service::Ec2, VERSION, action, parameters))
            .await
    }

    /// The items of `list` on all pages. A page may be empty and still not the last.
    async fn describe(
        &self,
        action: &'static str,
        first: Parameters,
        list: &str,
    ) -> Result<Vec<Element>> {
        let (mut parameters, mut items) = (first.clone(), Vec::new());
        for _ in 0..MAX_PAGES {
            let page = self.ec2(action, &parameters).await?;
            let next = page.text_at("nextToken");
            items.extend(
                page.children
                    .into_iter()
                    .filter(|part| part.name() == list)
                    .flat_map(|list| list.children),
            );
            if next.is_empty() {
                return Ok(items);
            }
            parameters = first.clone().with("NextToken", &next);
        }
        Err(Error::endless(action))
    }
}

fn filtered(filters: &[Filter]) -> Parameters {
    (1..)
        .zip(filters)
        .fold(Parameters::default(), |all, (number, (name, value))| {
            // Unescaped, these would be wildcards.
            let value = value
                .replace('\\', "\\\\")
                .replace('*', "\\*")
                .replace('?', "\\?");
            all.with(&format!("Filter.{number}.Name"), name)
                .with(&format!("Filter.{number}.Value.1"), &value)
        })
}

fn with_tags(parameters: Parameters, list: &str, tags: &Tags) -> Parameters {
    (1..)
        .zip(tags)
        .fold(parameters, |all, (number, (key, value))| {
            all.with(&format!("{list}.{number}.Key"), key)
                .with(&format!("{list}.{number}.Value"), value)
        })
}

/// A resource is born with its tags, so there is no moment at which it cannot be found by them.
fn born_with(resource_type: &str, tags: &Tags) -> Parameters {
    with_tags(
        Parameters::of("TagSpecification.1.ResourceType", resource_type),
        "TagSpecification.1.Tag",
        tags,
    )
}

fn tags_of(resource: &Element) -> Tags {
    resource
        .items("tagSet")
        .map(|tag| (tag.text_at("key"), tag.text_at("value")))
        .collect()
}

fn identified(action: &'static str, id: String) -> Result<String> {
    if id.is_empty() {
        Err(Error::other(action, "the answer has no ID"))
    } else {
        Ok(id)
    }
}
