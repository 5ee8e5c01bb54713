//! What Cluster API needs of a control plane before workers can join it.

use hostplane_api::control_plane::Endpoint;
use hostplane_api::control_plane_provider::Initialization;
use hostplane_engine::{Blocked, Live, Patch};
use serde::Serialize;

use crate::report::{AVAILABLE, Report};
use crate::secrets;
use crate::views::{Cluster, HostedCluster};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Published<'a> {
    control_plane_endpoint: &'a Endpoint,
}

/// The Secrets and the address come first, since Cluster API reads them once it sees the status.
pub async fn publish(report: &mut Report<'_>, hosted: &Live<HostedCluster>) -> anyhow::Result<()> {
    if secrets::deliver(report.namespace, &report.object, hosted).await?
        && hosted.holds(AVAILABLE)
        && let Some(control_plane_endpoint) = &hosted.status.control_plane_endpoint
    {
        let published = Published {
            control_plane_endpoint,
        };
        report.update(&Patch::new().spec(&published)).await?;
        report.status.initialization = Some(Initialization {
            control_plane_initialized: true,
        });
    }
    Ok(())
}

/// A Cluster keeps the first address that it gets, which may be its infrastructure provider's own.
pub fn check_endpoint(cluster: &Cluster, hosted: &HostedCluster) -> Result<(), Blocked> {
    let used = cluster.spec.control_plane_endpoint.as_ref();
    let used = used.filter(|used| !used.host.is_empty() && used.port != 0);
    let (Some(used), Some(served)) = (used, &hosted.status.control_plane_endpoint) else {
        return Ok(());
    };
    if used == served || used.host == hosted.spec.api_server_dns_name {
        return Ok(());
    }
    let message = format!(
        "workers would join at {}, but the API server is at {}; correct the Cluster's spec.controlPlaneEndpoint, \
         and let the infrastructure provider make no address of its own",
        used.host_and_port(),
        served.host_and_port()
    );
    Err(Blocked::invalid(message).with_reason("EndpointMismatch"))
}
