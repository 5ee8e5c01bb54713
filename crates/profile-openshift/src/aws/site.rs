//! What the spec says about the cluster's place in AWS.

use hostplane_api::FieldError;
use hostplane_aws::ec2::Tags;
use hostplane_engine::object::Fields;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const OWNED: &str = "owned";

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
    pub fn new(control_plane: &Value) -> Result<Self, FieldError> {
        let field = |path: &str| {
            path.split('.')
                .fold(control_plane, |value, key| &value[key])
                .text()
                .to_owned()
        };
        let required = |path: &str| {
            Some(field(path))
                .filter(|text| !text.is_empty())
                .ok_or_else(|| FieldError::new(path, "is required"))
        };
        let mut site = Self {
            region: region(control_plane).into(),
            vpc: required("spec.platform.aws.cloudProviderConfig.vpc")?,
            infra_id: required("spec.infraID")?,
            mark: OWNED.into(),
            endpoint_role: field("spec.platform.aws.sharedVPC.rolesRef.controlPlaneARN"),
            dns_role: field("spec.platform.aws.sharedVPC.rolesRef.ingressARN"),
        };
        site.mark = site
            .tags(control_plane)
            .remove(&site.cluster_key())
            .unwrap_or_default();
        Ok(site)
    }

    /// Those of each new resource.
    pub fn tags(&self, control_plane: &Value) -> Tags {
        let chosen = control_plane["spec"]["platform"]["aws"]["resourceTags"]
            .items()
            .iter();
        let chosen = chosen.map(|tag| (tag["key"].text().into(), tag["value"].text().into()));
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

pub fn region(control_plane: &Value) -> &str {
    control_plane["spec"]["platform"]["aws"]["region"].text()
}

/// In the form in which EC2 gives them back.
pub fn machine_networks(control_plane: &Value) -> Result<Vec<IpNet>, FieldError> {
    const FIELD: &str = "spec.networking.machineNetwork";
    let entries = control_plane["spec"]["networking"]["machineNetwork"].items();
    if entries.is_empty() {
        return Err(FieldError::new(
            FIELD,
            "is required, since the security groups admit these networks",
        ));
    }
    let parse = |entry: &Value| {
        let text = entry["cidr"].text();
        text.parse()
            .map(|network: IpNet| network.trunc())
            .map_err(|_| FieldError::new(FIELD, format!("{text:?} is not a CIDR")))
    };
    entries.iter().map(parse).collect()
}
