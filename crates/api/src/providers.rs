//! The parts of a HostedCluster that decide with whose rights, and where, a shared provider acts.

use serde::Deserialize;
use serde_json::Value;

use crate::FieldError;

/// On a HostedCluster: the AWSClusterRoleIdentity under which the provider makes its machines.
pub const AWS_IDENTITY: &str = "hostplane.dev/aws-identity";
/// The operator puts it on each Agent, with its namespace, since a template selects only by labels.
pub const AGENT_NAMESPACE: &str = "hostplane.dev/agent-namespace";

/// `spec.platform.kubevirt.credentials`: the machines run in another cluster, with the user's own rights.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KubeVirtCredentials {
    pub infra_namespace: String,
}

impl KubeVirtCredentials {
    /// The one reading of that block, for a HostedCluster or a HostedControlPlane.
    pub fn of(cluster: &Value) -> Result<Option<Self>, FieldError> {
        #[derive(Deserialize)]
        struct KubeVirt {
            credentials: Option<KubeVirtCredentials>,
        }
        let block = &cluster["spec"]["platform"]["kubevirt"];
        crate::parse_at(block, "spec.platform.kubevirt").map(|KubeVirt { credentials }| credentials)
    }
}
