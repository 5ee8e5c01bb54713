//! Each provider's view of the cluster.

use hostplane_api::FieldError;
use hostplane_api::providers::{AWS_IDENTITY, KubeVirtCredentials};
use hostplane_api::without_nulls;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use serde_json::{Value, json};

use super::openstack;
use crate::references::KUBEVIRT_KUBECONFIG;

pub struct Infrastructure {
    pub kind: &'static Kind,
    pub name: String,
    pub spec: Value,
    /// The user has made the networks, so the provider has nothing to do but make machines.
    pub is_external: bool,
    /// The spec of an AzureClusterIdentity of the same name.
    pub identity: Option<Value>,
}

pub fn plan(hosted: &Value, namespace: &str) -> Result<Option<Infrastructure>, FieldError> {
    let (platform, infra_id) = (
        &hosted["spec"]["platform"],
        hosted["spec"]["infraID"].text(),
    );
    let with = |kind, mut spec: Value| {
        spec["controlPlaneEndpoint"] = hosted["status"]["controlPlaneEndpoint"].clone();
        Infrastructure {
            kind,
            name: hosted.name().into(),
            spec: without_nulls(spec),
            is_external: true,
            identity: None,
        }
    };
    Ok(Some(match platform["type"].text() {
        "AWS" => {
            let aws = &platform["aws"];
            let tags: Value = aws["resourceTags"]
                .items()
                .iter()
                .map(|tag| (tag["key"].text(), tag["value"].text()))
                .collect();
            let network = json!({ "vpc": { "id": aws["cloudProviderConfig"]["vpc"] } });
            let identity = hosted
                .annotation(AWS_IDENTITY)
                .map(|name| json!({ "kind": "AWSClusterRoleIdentity", "name": name }));
            with(
                kinds::AWS_CLUSTER,
                json!({ "region": required(platform, "aws.region")?, "network": network, "additionalTags": tags, "identityRef": identity }),
            )
        }
        "Azure" => {
            let client = required(
                platform,
                "azure.azureAuthenticationConfig.workloadIdentities.nodePoolManagement.clientID",
            )?;
            let identity = json!({
                "type": "WorkloadIdentity",
                "clientID": client,
                "tenantID": required(platform, "azure.tenantID")?,
                "allowedNamespaces": { "list": [namespace] },
            });
            let mut spec = azure(platform, infra_id)?;
            spec["identityRef"] = json!({ "kind": kinds::AZURE_IDENTITY.name, "name": hosted.name(), "namespace": namespace });
            Infrastructure {
                identity: Some(identity),
                ..with(kinds::AZURE_CLUSTER, spec)
            }
        }
        "KubeVirt" => {
            let credentials =
                json!({ "kind": "Secret", "namespace": namespace, "name": KUBEVIRT_KUBECONFIG });
            let is_elsewhere = KubeVirtCredentials::of(hosted)?.is_some();
            let spec = json!({ "infraClusterSecretRef": is_elsewhere.then_some(credentials) });
            Infrastructure {
                name: infra_id.into(),
                ..with(kinds::KUBEVIRT_CLUSTER, spec)
            }
        }
        "Agent" => {
            let url = format!(
                "https://{}/ignition",
                hosted["status"]["ignitionEndpoint"].text()
            );
            let authority = json!({ "namespace": namespace, "name": "ignition-server-ca-cert" });
            let spec =
                json!({ "ignitionEndpoint": { "url": url, "caCertificateReference": authority } });
            Infrastructure {
                is_external: false,
                ..with(kinds::AGENT_CLUSTER, spec)
            }
        }
        "OpenStack" => {
            required(platform, "openstack.identityRef.name")?;
            Infrastructure {
                is_external: false,
                ..with(kinds::OPENSTACK_CLUSTER, openstack::spec(&hosted["spec"]))
            }
        }
        "PowerVS" => {
            let instance = required(platform, "powervs.serviceInstanceID")?;
            with(
                kinds::POWERVS_CLUSTER,
                json!({ "serviceInstanceID": instance, "network": {} }),
            )
        }
        _ => return Ok(None),
    }))
}

fn azure(platform: &Value, infra_id: &str) -> Result<Value, FieldError> {
    let id = required(platform, "azure.vnetID")?;
    let ["", _, _, _, group, _, _, _, name] = id.split('/').collect::<Vec<_>>()[..] else {
        let form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/NAME";
        return Err(FieldError::new(
            "spec.platform.azure.vnetID",
            format!("expected {form}"),
        ));
    };
    Ok(json!({
        "location": required(platform, "azure.location")?,
        "resourceGroup": required(platform, "azure.resourceGroup")?,
        "subscriptionID": required(platform, "azure.subscriptionID")?,
        "networkSpec": {
            "vnet": { "id": id, "name": name, "resourceGroup": group },
            "nodeOutboundLB": { "name": infra_id, "backendPool": { "name": infra_id } },
        },
    }))
}

fn required<'a>(platform: &'a Value, path: &str) -> Result<&'a str, FieldError> {
    let text = path
        .split('.')
        .fold(platform, |value, field| &value[field])
        .text();
    if text.is_empty() {
        Err(FieldError::new(
            format!("spec.platform.{path}"),
            "it is required",
        ))
    } else {
        Ok(text)
    }
}
