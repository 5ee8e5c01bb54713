//! Each provider's view of the cluster.

use hostplane_api::control_plane::{AwsPlatform, AzurePlatform, PlatformKind};
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::providers::{AWS_IDENTITY, KubeVirtCredentials};
use hostplane_api::{FieldError, without_nulls};
use hostplane_engine::patch::merge;
use hostplane_engine::{Live, ObjectId, kinds, to_json};
use serde_json::Value;

use super::openstack;
use super::providers::{
    AgentCluster, AllowedNamespaces, AwsCluster, AwsNetwork, AzureCluster, AzureIdentity,
    AzureNetwork, BackendPool, ById, Common, IgnitionEndpoint, KubeVirtCluster, LoadBalancer,
    PowerVsCluster, Reference, VirtualNetwork,
};
use crate::references::KUBEVIRT_KUBECONFIG;
use crate::views::Reported;

pub struct Infrastructure {
    pub id: ObjectId,
    /// One of the providers' types, without its unset fields.
    pub spec: Value,
    /// The user has made the networks, so the provider has nothing to do but make machines.
    pub is_external: bool,
    /// For an AzureClusterIdentity of the same name.
    pub identity: Option<AzureIdentity>,
}

/// `None` on a platform that has no Machines. `namespace` is the control plane's.
pub fn plan(
    hosted: &Live,
    spec: &Spec,
    reported: &Reported,
    namespace: &str,
) -> Result<Option<Infrastructure>, FieldError> {
    let (platform, mut name, mut identity) = (&spec.platform, hosted.name(), None);
    let inside = |kind, name| Reference {
        kind,
        namespace: Some(namespace),
        name,
    };
    let (kind, mut fields) = match platform.kind {
        PlatformKind::Aws => {
            let block = platform.aws.clone().unwrap_or_default();
            (kinds::AWS_CLUSTER, to_json(&aws(hosted, &block)?))
        }
        PlatformKind::Azure => {
            let block = platform.azure.clone().unwrap_or_default();
            identity = Some(azure_identity(&block, namespace)?);
            let identity = inside(Some(kinds::AZURE_IDENTITY.name), name);
            (
                kinds::AZURE_CLUSTER,
                to_json(&azure(&block, &spec.infra_id, identity)?),
            )
        }
        PlatformKind::KubeVirt => {
            name = &spec.infra_id;
            let credentials = KubeVirtCredentials::of(hosted.json())?;
            let infra_cluster_secret_ref =
                credentials.map(|_| inside(Some(kinds::SECRET.name), KUBEVIRT_KUBECONFIG));
            (
                kinds::KUBEVIRT_CLUSTER,
                to_json(&KubeVirtCluster {
                    infra_cluster_secret_ref,
                }),
            )
        }
        PlatformKind::Agent => {
            let ignition_endpoint = IgnitionEndpoint {
                url: format!("https://{}/ignition", reported.ignition_endpoint),
                ca_certificate_reference: inside(None, "ignition-server-ca-cert"),
            };
            (
                kinds::AGENT_CLUSTER,
                to_json(&AgentCluster { ignition_endpoint }),
            )
        }
        PlatformKind::OpenStack => {
            let identity = platform
                .openstack
                .as_ref()
                .and_then(|block| block.identity_ref.as_ref());
            required(
                "openstack.identityRef.name",
                identity.map_or("", |one| &one.name),
            )?;
            (
                kinds::OPENSTACK_CLUSTER,
                to_json(&openstack::cluster(hosted, spec)),
            )
        }
        PlatformKind::PowerVs => {
            let instance = platform
                .powervs
                .as_ref()
                .map_or("", |block| &block.service_instance_id);
            let cluster = PowerVsCluster {
                service_instance_id: required("powervs.serviceInstanceID", instance)?,
                network: ById { id: None },
            };
            (kinds::POWERVS_CLUSTER, to_json(&cluster))
        }
        PlatformKind::IbmCloud | PlatformKind::Gcp | PlatformKind::None => return Ok(None),
    };
    let control_plane_endpoint = &reported.control_plane_endpoint;
    merge(
        &mut fields,
        to_json(&Common {
            control_plane_endpoint,
        }),
    );
    Ok(Some(Infrastructure {
        id: kind.named(name),
        spec: without_nulls(fields),
        is_external: !matches!(platform.kind, PlatformKind::Agent | PlatformKind::OpenStack),
        identity,
    }))
}

fn aws<'a>(hosted: &'a Live, aws: &'a AwsPlatform) -> Result<AwsCluster<'a>, FieldError> {
    let vpc = aws
        .cloud_provider_config
        .as_ref()
        .map(|config| config.vpc.as_str());
    let tags = aws.resource_tags.iter();
    Ok(AwsCluster {
        region: required("aws.region", &aws.region)?,
        network: AwsNetwork {
            vpc: ById {
                id: vpc.filter(|id| !id.is_empty()),
            },
        },
        additional_tags: tags
            .map(|tag| (tag.key.clone(), tag.value.clone()))
            .collect(),
        identity_ref: hosted.annotation(AWS_IDENTITY).map(|name| Reference {
            kind: Some("AWSClusterRoleIdentity"),
            namespace: None,
            name,
        }),
    })
}

fn azure_identity(azure: &AzurePlatform, namespace: &str) -> Result<AzureIdentity, FieldError> {
    let client = (azure.azure_authentication_config.as_ref())
        .and_then(|config| {
            config
                .workload_identities
                .as_ref()?
                .node_pool_management
                .as_ref()
        })
        .map_or("", |identity| &identity.client_id);
    let field = "azure.azureAuthenticationConfig.workloadIdentities.nodePoolManagement.clientID";
    Ok(AzureIdentity {
        kind: "WorkloadIdentity",
        client_id: required(field, client)?.into(),
        tenant_id: required("azure.tenantID", &azure.tenant_id)?.into(),
        allowed_namespaces: AllowedNamespaces {
            list: [namespace.into()],
        },
    })
}

fn azure<'a>(
    azure: &'a AzurePlatform,
    infra_id: &'a str,
    identity_ref: Reference<'a>,
) -> Result<AzureCluster<'a>, FieldError> {
    let id = required("azure.vnetID", &azure.vnet_id)?;
    let ["", _, _, _, resource_group, _, _, _, name] = id.split('/').collect::<Vec<_>>()[..] else {
        let form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/NAME";
        return Err(FieldError::new(
            "spec.platform.azure.vnetID",
            format!("expected {form}"),
        ));
    };
    Ok(AzureCluster {
        location: required("azure.location", &azure.location)?,
        resource_group: required("azure.resourceGroup", &azure.resource_group)?,
        subscription_id: required("azure.subscriptionID", &azure.subscription_id)?,
        network_spec: AzureNetwork {
            vnet: VirtualNetwork {
                id,
                name,
                resource_group,
            },
            node_outbound_lb: LoadBalancer {
                name: infra_id,
                backend_pool: BackendPool { name: infra_id },
            },
        },
        identity_ref,
    })
}

/// `field` names the text in the error, below `spec.platform`.
fn required<'a>(field: &str, text: &'a str) -> Result<&'a str, FieldError> {
    match text {
        "" => Err(FieldError::new(
            format!("spec.platform.{field}"),
            "it is required",
        )),
        text => Ok(text),
    }
}
