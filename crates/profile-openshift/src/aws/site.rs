//! What the spec says about the cluster's place in AWS.

use hostplane_api::FieldError;
use hostplane_aws::ec2::Tags;
use hostplane_engine::FINALIZER;
use hostplane_engine::{Live, Namespace, kinds};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::views::{ControlPlane, Range, is_on_aws};

const OWNED: &str = "owned";

/// The one that has the namespace, if it is on AWS. Its finalizer gives us the time to clean up.
pub fn control_plane(namespace: Namespace) -> Option<Live<ControlPlane>> {
    let mut all = namespace
        .list::<ControlPlane>(kinds::CONTROL_PLANE)
        .into_iter();
    all.find(|one| one.has_finalizer(FINALIZER))
        .filter(is_on_aws)
}

/// All that it takes to find the cluster's resources again. Its JSON is stored in an annotation.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Site {
    pub region: String,
    pub vpc: String,
    #[serde(rename = "infraID")]
    pub infra_id: String,
    /// The value of the cluster's tag, which `resourceTags` may choose.
    pub mark: String,
    /// In a shared VPC, the roles of its owner for EC2 and for Route 53.
    pub endpoint_role: String,
    pub dns_role: String,
}

impl Site {
    pub fn new(control_plane: &ControlPlane) -> Result<Self, FieldError> {
        let required = |field: &str, text: &str| match text {
            "" => Err(FieldError::new(field, "is required")),
            text => Ok(text.to_owned()),
        };
        let aws = control_plane.aws();
        let roles = aws.shared_vpc.roles_ref.clone().unwrap_or_default();
        let mut site = Self {
            region: aws.region.clone(),
            vpc: required(
                "spec.platform.aws.cloudProviderConfig.vpc",
                &aws.cloud_provider_config.vpc,
            )?,
            infra_id: required("spec.infraID", &control_plane.spec.infra_id)?,
            mark: OWNED.into(),
            endpoint_role: roles.control_plane_arn,
            dns_role: roles.ingress_arn,
        };
        site.mark = site
            .tags(control_plane)
            .remove(&site.cluster_key())
            .unwrap_or_default();
        Ok(site)
    }

    /// Those of each new resource.
    pub fn tags(&self, control_plane: &ControlPlane) -> Tags {
        let chosen = control_plane.aws().resource_tags.iter();
        let chosen = chosen.map(|tag| (tag.key.clone(), tag.value.clone()));
        [(self.cluster_key(), self.mark.clone())]
            .into_iter()
            .chain(chosen)
            .collect()
    }

    pub fn has_marked(&self, tags: &Tags) -> bool {
        tags.get(&self.cluster_key())
            .is_some_and(|value| value == OWNED || *value == self.mark)
    }

    fn cluster_key(&self) -> String {
        format!("kubernetes.io/cluster/{}", self.infra_id)
    }
}

/// In the form in which EC2 gives them back.
pub fn machine_networks(control_plane: &ControlPlane) -> Result<Vec<IpNet>, FieldError> {
    const FIELD: &str = "spec.networking.machineNetwork";
    let entries = &control_plane.spec.networking.machine_network;
    if entries.is_empty() {
        return Err(FieldError::new(
            FIELD,
            "is required, since the security groups admit these networks",
        ));
    }
    let parse = |Range { cidr: text }: &Range| {
        text.parse()
            .map(|network: IpNet| network.trunc())
            .map_err(|_| FieldError::new(FIELD, format!("{text:?} is not a CIDR")))
    };
    entries.iter().map(parse).collect()
}
