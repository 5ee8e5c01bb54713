//! `spec.platform.aws` of a NodePool and of its HostedCluster.

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pool {
    pub instance_type: String,
    pub subnet: Reference,
    #[serde(default)]
    pub ami: String,
    pub image_type: Option<ImageType>,
    #[serde(default)]
    pub instance_profile: String,
    #[serde(default)]
    pub placement: Placement,
    #[serde(default)]
    pub resource_tags: Vec<Tag>,
    pub root_volume: Option<Volume>,
    #[serde(default)]
    pub security_groups: Vec<Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub region: String,
    #[serde(default)]
    pub resource_tags: Vec<Tag>,
}

#[derive(Deserialize)]
pub enum ImageType {
    Linux,
    Windows,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    pub id: Option<String>,
    pub filters: Option<Vec<Filter>>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub name: String,
    pub values: Vec<String>,
}

#[derive(Deserialize)]
pub struct Tag {
    pub key: String,
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Volume {
    pub size: u32,
    #[serde(rename = "type")]
    pub kind: String,
    pub iops: u32,
    pub encrypted: Option<bool>,
    pub encryption_key: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Placement {
    pub tenancy: Option<Tenancy>,
    pub capacity_reservation: Option<Reservation>,
}

#[derive(PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tenancy {
    Default,
    Dedicated,
    Host,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reservation {
    pub id: Option<String>,
    pub market_type: Option<Market>,
    #[serde(default)]
    pub preference: String,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub enum Market {
    OnDemand,
    #[serde(rename(deserialize = "CapacityBlocks"))]
    CapacityBlock,
}

impl Placement {
    pub fn market(&self) -> Option<Market> {
        let reservation = self.capacity_reservation.as_ref()?;
        let is_block = reservation.id.is_some() && self.tenancy != Some(Tenancy::Host);
        reservation
            .market_type
            .or(is_block.then_some(Market::CapacityBlock))
    }
}
