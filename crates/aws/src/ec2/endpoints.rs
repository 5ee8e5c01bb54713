use aws_lc_rs::digest::{SHA256, digest};

use super::{Filter, Tags, born_with, filtered, identified, tags_of};
use crate::error::unless_missing;
use crate::request::Parameters;
use crate::xml::Element;
use crate::{Client, Error, Result};

const DESCRIBE: &str = "DescribeVpcEndpoints";

pub struct Endpoint {
    pub id: String,
    pub service: String,
    pub state: EndpointState,
    pub subnets: Vec<String>,
    pub groups: Vec<String>,
    /// The one for the whole region.
    pub dns_name: Option<String>,
    pub tags: Tags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EndpointState {
    /// Available, or on its way there.
    Alive,
    /// Rejected, failed or expired. It never recovers.
    Broken,
    Deleting,
    /// EC2 goes on listing it for a while.
    Deleted,
}

/// An interface endpoint.
pub struct NewEndpoint<'a> {
    pub vpc: &'a str,
    pub service: &'a str,
    pub subnets: &'a [&'a str],
    pub group: &'a str,
    pub tags: &'a Tags,
    /// Equal requests for the same occasion make one endpoint.
    pub occasion: &'a str,
}

#[derive(Default, PartialEq, Eq)]
pub struct EndpointChange<'a> {
    pub add_subnets: Vec<&'a str>,
    pub remove_subnets: Vec<&'a str>,
    pub add_group: Option<&'a str>,
}

impl Client<'_> {
    /// The cheapest call that every operator's role allows.
    pub async fn ping(&self) -> Result<()> {
        self.ec2(DESCRIBE, &Parameters::of("MaxResults", "5"))
            .await
            .map(drop)
    }

    pub async fn endpoints(&self, filters: &[Filter<'_>]) -> Result<Vec<Endpoint>> {
        Ok(self
            .describe(DESCRIBE, filtered(filters), "vpcEndpointSet")
            .await?
            .iter()
            .map(endpoint)
            .collect())
    }

    pub async fn endpoint(&self, id: &str) -> Result<Option<Endpoint>> {
        let found = self
            .describe(
                DESCRIBE,
                Parameters::of("VpcEndpointId.1", id),
                "vpcEndpointSet",
            )
            .await;
        Ok(unless_missing(found)?
            .iter()
            .map(endpoint)
            .find(|endpoint| endpoint.id == id))
    }

    pub async fn create_endpoint(&self, new: &NewEndpoint<'_>) -> Result<Endpoint> {
        const ACTION: &str = "CreateVpcEndpoint";
        let parameters = born_with("vpc-endpoint", new.tags)
            .with("VpcEndpointType", "Interface")
            .with("VpcId", new.vpc)
            .with("ServiceName", new.service)
            .with("SecurityGroupId.1", new.group)
            .with_list("SubnetId", new.subnets);
        // EC2 refuses a token that it has seen with other parameters.
        let token = sha256(format!("{}\n{}", new.occasion, parameters.encode()));
        let made = endpoint(
            self.ec2(ACTION, &parameters.with("ClientToken", &token))
                .await?
                .at("vpcEndpoint"),
        );
        Ok(Endpoint {
            id: identified(ACTION, made.id)?,
            ..made
        })
    }

    pub async fn modify_endpoint(&self, id: &str, change: &EndpointChange<'_>) -> Result<()> {
        let parameters = Parameters::of("VpcEndpointId", id)
            .with_list("AddSubnetId", &change.add_subnets)
            .with_list("RemoveSubnetId", &change.remove_subnets)
            .with_list("AddSecurityGroupId", change.add_group.as_slice());
        self.ec2("ModifyVpcEndpoint", &parameters).await.map(drop)
    }

    pub async fn delete_endpoint(&self, id: &str) -> Result<()> {
        const ACTION: &str = "DeleteVpcEndpoints";
        let answer = unless_missing(
            self.ec2(ACTION, &Parameters::of("VpcEndpointId.1", id))
                .await,
        )?;
        // This action reports a failure inside a success.
        let failure = answer.items("unsuccessful").next();
        unless_missing(failure.map_or(Ok(()), |item| {
            Err(Error::refused(ACTION, 200, &item.at("error/code").text))
        }))
    }
}

fn sha256(text: String) -> String {
    let sum = digest(&SHA256, text.as_bytes());
    sum.as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn endpoint(item: &Element) -> Endpoint {
    Endpoint {
        id: item.text_at("vpcEndpointId"),
        service: item.text_at("serviceName"),
        state: match item.at("state").text.to_ascii_lowercase().as_str() {
            "rejected" | "failed" | "expired" => EndpointState::Broken,
            "deleting" => EndpointState::Deleting,
            "deleted" => EndpointState::Deleted,
            _ => EndpointState::Alive,
        },
        subnets: item
            .items("subnetIdSet")
            .map(|subnet| subnet.text.clone())
            .collect(),
        groups: item
            .items("groupSet")
            .map(|group| group.text_at("groupId"))
            .collect(),
        dns_name: Some(item.text_at("dnsEntrySet/item/dnsName")).filter(|name| !name.is_empty()),
        tags: tags_of(item),
    }
}
