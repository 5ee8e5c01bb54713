//! A pool's machines on Amazon Web Services.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::{AwsResource, Tag};
use crate::field::is_default;
use crate::words::words;

/// `spec.platform.aws`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsMachine {
    /// The image. For OpenShift the default is the release's.
    #[serde(skip_serializing_if = "is_default")]
    pub ami: String,
    /// Linux or Windows.
    #[serde(skip_serializing_if = "is_default")]
    pub image_type: AwsImageType,
    /// The machines' IAM instance profile.
    #[serde(skip_serializing_if = "is_default")]
    pub instance_profile: String,
    /// Such as m6i.large.
    #[serde(skip_serializing_if = "is_default")]
    pub instance_type: String,
    /// Put on the machines, beside the cluster's.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_tags: Vec<Tag>,
    /// Those that the machines are in.
    #[serde(skip_serializing_if = "is_default")]
    pub security_groups: Vec<AwsResource>,
    /// Where the machines are.
    #[serde(skip_serializing_if = "is_default")]
    pub subnet: Option<AwsResource>,
    /// On which hardware they run.
    #[serde(skip_serializing_if = "is_default")]
    pub placement: Option<AwsPlacement>,
    /// The disk from which they boot.
    #[serde(skip_serializing_if = "is_default")]
    pub root_volume: Option<AwsVolume>,
}

words! {
    /// `spec.platform.aws.imageType`.
    AwsImageType {
        Linux = "Linux",
        Windows = "Windows",
    }
}

/// `spec.platform.aws.placement`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsPlacement {
    /// default, dedicated or host.
    #[serde(skip_serializing_if = "is_default")]
    pub tenancy: Tenancy,
    /// Capacity that you have reserved.
    #[serde(skip_serializing_if = "is_default")]
    pub capacity_reservation: Option<CapacityReservation>,
}

words! {
    /// `spec.platform.aws.placement.tenancy`.
    Tenancy {
        Default = "default",
        Dedicated = "dedicated",
        Host = "host",
    }
}

/// `spec.platform.aws.placement.capacityReservation`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CapacityReservation {
    /// The reservation.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    /// OnDemand or CapacityBlocks.
    #[serde(skip_serializing_if = "is_default")]
    pub market_type: MarketType,
    /// Open, None or CapacityReservationsOnly.
    #[serde(skip_serializing_if = "is_default")]
    pub preference: ReservationPreference,
}

words! {
    /// `spec.platform.aws.placement.capacityReservation.marketType`.
    MarketType {
        OnDemand = "OnDemand",
        CapacityBlocks = "CapacityBlocks",
    }
}

words! {
    /// `spec.platform.aws.placement.capacityReservation.preference`.
    ReservationPreference {
        Open = "Open",
        None = "None",
        CapacityReservationsOnly = "CapacityReservationsOnly",
    }
}

/// `spec.platform.aws.rootVolume`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsVolume {
    /// In GiB.
    #[serde(skip_serializing_if = "is_default")]
    pub size: Option<i64>,
    /// Such as gp3.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: String,
    /// For the types that take it.
    #[serde(skip_serializing_if = "is_default")]
    pub iops: Option<i64>,
    /// Whether it is encrypted.
    #[serde(skip_serializing_if = "is_default")]
    pub encrypted: Option<bool>,
    /// The ID or ARN of a KMS key.
    #[serde(skip_serializing_if = "is_default")]
    pub encryption_key: String,
}
