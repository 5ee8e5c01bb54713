//! The variables of `run` that only OpenShift needs.

use std::time::Duration;

use anyhow::ensure;
use hostplane_runtime::flags::{Variables, parse_duration};

const LONGEST_ROTATION_SCALE: Duration = Duration::from_hours(24);

#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// For control-plane-pki-operator, as a Go duration.
    pub(crate) rotation_scale: Option<String>,
    /// For the Routes whose generated host name would be too long.
    pub(crate) ingress_domain: Option<String>,
    /// Azure Red Hat OpenShift, which has managed identities and a shared ingress.
    pub is_managed_azure: bool,
    pub(crate) managed_service: Option<String>,
    pub(crate) key_vault_client_id: Option<String>,
    pub(crate) version_operator_reads_metrics: bool,
    pub(crate) prometheus_url: Option<String>,
    pub(crate) tags_size: bool,
    pub(crate) feature_set: Option<String>,
    /// Only if they name credentials.
    pub(crate) aws: Option<hostplane_aws::Variables>,
}

impl Environment {
    pub fn read(variables: &Variables) -> anyhow::Result<Self> {
        let text = |name| variables.get(name, str::parse::<String>);
        let is = |name, expected: &str| {
            text(name).map(|value| value.is_some_and(|value| value == expected))
        };
        Ok(Self {
            rotation_scale: variables.get("CERT_ROTATION_SCALE", rotation_scale)?,
            ingress_domain: text("DEFAULT_INGRESS_DOMAIN")?,
            is_managed_azure: is("MANAGED_SERVICE", "ARO-HCP")?,
            managed_service: text("MANAGED_SERVICE")?,
            key_vault_client_id: text("ARO_HCP_KEY_VAULT_USER_CLIENT_ID")?,
            version_operator_reads_metrics: is(
                "ENABLE_CVO_MANAGEMENT_CLUSTER_METRICS_ACCESS",
                "1",
            )?,
            prometheus_url: text("CVO_PROMETHEUS_URL")?,
            tags_size: is("ENABLE_SIZE_TAGGING", "1")?,
            feature_set: text("HYPERSHIFT_FEATURESET")?,
            aws: matches!(variables, Variables::Own)
                .then(hostplane_aws::Variables::read)
                .filter(hostplane_aws::Variables::name_credentials),
        })
    }
}

fn rotation_scale(text: &str) -> anyhow::Result<String> {
    ensure!(
        parse_duration(text)? <= LONGEST_ROTATION_SCALE,
        "expected at most 24h"
    );
    Ok(text.into())
}
