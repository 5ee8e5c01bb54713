//! A cluster without a public address can still have public names. external-dns reads them from these Services.

use hostplane_api::hypershift;
use hostplane_engine::{Desired, Live, Namespace, Patch, kinds};
use hostplane_objects::k8s::ServiceSpec;

use crate::aws::views::{ControlPlane, EndpointAccess, ServiceName};

const LABEL: &str = hypershift!("external-private-service");
const SERVICES: [(ServiceName, &str); 2] = [
    (ServiceName::ApiServer, "kube-apiserver-private-external"),
    (ServiceName::OAuthServer, "oauth-private-external"),
];

/// `target` is the router's endpoint.
pub async fn keep(
    namespace: Namespace<'_>,
    control_plane: &Live<ControlPlane>,
    target: &str,
) -> anyhow::Result<()> {
    let is_private_only = control_plane.aws().endpoint_access == EndpointAccess::Private;
    for (service, name) in SERVICES {
        let (id, host) = (
            kinds::SERVICE.named(name),
            control_plane.route(service).unwrap_or_default(),
        );
        let live: Option<Live> = namespace.get(&id);
        if is_private_only && !host.is_empty() {
            let spec = ServiceSpec {
                type_: Some("ExternalName".into()),
                external_name: Some(target.into()),
                ..ServiceSpec::default()
            };
            let fields = Patch::new()
                .label(LABEL, "true")
                .annotation("external-dns.alpha.kubernetes.io/hostname", host)
                .owners(&[control_plane.as_controller()])
                .spec(&spec);
            namespace
                .ensure_from(live, &Desired::new(id).always(fields))
                .await?;
        } else if let Some(live) = live.filter(|live| live.label(LABEL).is_some()) {
            namespace.delete(&live).await?;
        }
    }
    Ok(())
}
