//! HostedCluster. Doc comments in this module become the descriptions in the CRD.

use serde_json::Value;

use crate::hypershift;

/// On a control plane and on its namespace: the HostedCluster, as `NAMESPACE/NAME`.
pub const CLUSTER: &str = hypershift!("cluster");
/// Says which operator takes a HostedCluster and its NodePools.
pub const SCOPE: &str = hypershift!("scope");

pub fn control_plane_namespace(namespace: &str, name: &str) -> String {
    format!("{namespace}-{}", name.replace('.', "-"))
}

/// Empty without the annotation.
pub fn scope(object: &Value) -> &str {
    object["metadata"]["annotations"][SCOPE].as_str().unwrap_or_default()
}
