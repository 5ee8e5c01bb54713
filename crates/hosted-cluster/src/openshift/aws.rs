//! The roles of OpenShift's programs on AWS. Each program finds its own in a Secret.

use hostplane_api::hosted_cluster::Spec;
use hostplane_engine::{Manifest, kinds};

pub const TOKEN_FOLDER: &str = "/var/run/secrets/openshift/serviceaccount";
pub const OPERATOR_SECRET: &str = "control-plane-operator-creds";

/// Each Secret with its role, which is empty if the spec has none.
pub fn roles(spec: &Spec) -> [(&'static str, String); 6] {
    let roles = spec
        .platform
        .aws
        .as_ref()
        .and_then(|aws| aws.roles_ref.clone());
    let roles = roles.unwrap_or_default();
    let kms = (spec.secret_encryption.as_ref())
        .and_then(|all| all.kms.as_ref()?.aws.as_ref()?.auth.clone());
    [
        (OPERATOR_SECRET, roles.control_plane_operator_arn),
        ("cloud-controller-creds", roles.kube_cloud_controller_arn),
        ("cloud-network-config-controller-creds", roles.network_arn),
        ("ebs-cloud-credentials", roles.storage_arn),
        ("kms-creds", kms.unwrap_or_default().aws_kms),
        ("node-management-creds", roles.node_pool_management_arn),
    ]
}

pub fn region(spec: &Spec) -> &str {
    spec.platform.aws.as_ref().map_or("", |aws| &aws.region)
}

pub fn secrets(spec: &Spec) -> impl Iterator<Item = Manifest> {
    let given = roles(spec).into_iter().filter(|(_, role)| !role.is_empty());
    given.map(|(name, role)| secret(name, &role, region(spec)))
}

fn secret(name: &str, role: &str, region: &str) -> Manifest {
    // A line break would start a setting of the user's choice, such as a program to run.
    let [role, region] = [role, region].map(|text| text.replace(char::is_control, ""));
    let profile = format!(
        "[default]\nrole_arn = {role}\nweb_identity_token_file = {TOKEN_FOLDER}/token\nsts_regional_endpoints = regional\nregion = {region}\n"
    );
    let entries = [("credentials".into(), profile.into_bytes())].into();
    Manifest::with_data(kinds::SECRET, name, &entries)
}
