//! The guest's default router.

use hostplane_api::control_plane::{
    AwsLoadBalancer, AwsLoadBalancerType, EndpointPublishingStrategy, LoadBalancerParameters,
    LoadBalancerScope, LocalReference, OpenStackLoadBalancer, PlatformKind, RouterLoadBalancer,
    RouterProtocol, RouterPublishing,
};
use hostplane_api::hypershift;
use hostplane_engine::to_json;
use hostplane_profile_openshift::shared::Capability;
use serde::Serialize;
use serde_json::Value;

use super::desired::{DesiredExt, files, ours};
use super::input::{Guest, ROUTER_SERVICE};
use super::output::Plan;
use crate::kinds;

const CERTIFICATE: &str = "default-ingress-cert";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct IngressControllerSpec {
    domain: String,
    replicas: u8,
    /// The user's own is passed on as it was written.
    endpoint_publishing_strategy: Value,
    node_placement: Option<NodePlacement>,
    default_certificate: Option<LocalReference>,
    #[serde(rename = "clientTLS")]
    client_tls: ClientTls,
    tuning_options: TuningOptions,
}

#[derive(Serialize)]
struct NodePlacement {
    tolerations: [Toleration; 1],
}

#[derive(Serialize)]
struct Toleration {
    key: &'static str,
    value: &'static str,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ClientTls {
    #[serde(rename = "clientCA")]
    client_ca: LocalReference,
    client_certificate_policy: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TuningOptions {
    reload_interval: &'static str,
}

/// The IngressController is the administrator's once it exists.
pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    if !guest.has(Capability::Ingress) {
        return Ok(());
    }
    let operators = guest.spec.operator_configuration.as_ref();
    let chosen = operators.and_then(|all| {
        all.ingress_operator
            .as_ref()?
            .endpoint_publishing_strategy
            .as_ref()
    });
    let (is_on_ibm, edge) = (
        guest.is(PlatformKind::IbmCloud),
        Toleration {
            key: "dedicated",
            value: "edge",
        },
    );
    let spec = IngressControllerSpec {
        domain: guest.ingress_domain(),
        replicas: guest.replicas(),
        endpoint_publishing_strategy: chosen
            .map_or_else(|| to_json(&usual_strategy(guest)), to_json),
        node_placement: is_on_ibm.then_some(NodePlacement {
            tolerations: [edge],
        }),
        default_certificate: (!is_on_ibm).then(|| LocalReference {
            name: CERTIFICATE.into(),
        }),
        client_tls: ClientTls::default(),
        tuning_options: TuningOptions {
            reload_interval: "0s",
        },
    };
    plan.add_in(
        "openshift-ingress-operator",
        ours(kinds::INGRESS_CONTROLLER, "default").first_spec(&spec),
    );

    let source = kinds::SECRET.named("ingress-crt");
    let (certificate, key) = (
        guest.live.entry(&source, "tls.crt")?,
        guest.live.entry(&source, "tls.key")?,
    );
    plan.add_in(
        ROUTER_SERVICE.0,
        files(
            kinds::SECRET,
            CERTIFICATE,
            &[("tls.crt", &certificate), ("tls.key", &key)],
        ),
    );
    Ok(())
}

fn usual_strategy(guest: &Guest) -> EndpointPublishingStrategy {
    let by = |kind| EndpointPublishingStrategy {
        kind,
        ..Default::default()
    };
    if guest.annotation(hypershift!("private-ingress-controller")) == Some("true") {
        return EndpointPublishingStrategy {
            private: Some(Default::default()),
            ..by(RouterPublishing::Private)
        };
    }
    let named_scope = guest.annotation(hypershift!("ingress-controller-load-balancer-scope"));
    let scope = match named_scope == Some("Internal") || !guest.is_public() {
        true => LoadBalancerScope::Internal,
        false => LoadBalancerScope::External,
    };
    let balancer = |provider_parameters| EndpointPublishingStrategy {
        load_balancer: Some(RouterLoadBalancer {
            scope,
            provider_parameters,
            ..Default::default()
        }),
        ..by(RouterPublishing::LoadBalancerService)
    };
    let of = |cloud: &str| LoadBalancerParameters {
        kind: cloud.into(),
        ..Default::default()
    };
    match guest.platform {
        PlatformKind::None => by(RouterPublishing::HostNetwork),
        PlatformKind::KubeVirt => by(RouterPublishing::NodePortService),
        PlatformKind::Aws if aws_balancer(guest) == Some(&AwsLoadBalancerType::Nlb) => {
            let aws = AwsLoadBalancer {
                kind: AwsLoadBalancerType::Nlb,
                network_load_balancer: Some(Default::default()),
                classic_load_balancer: None,
            };
            balancer(Some(LoadBalancerParameters {
                aws: Some(aws),
                ..of("AWS")
            }))
        }
        PlatformKind::IbmCloud if guest.has_users_nodes() => EndpointPublishingStrategy {
            node_port: Some(RouterProtocol {
                protocol: "TCP".into(),
            }),
            ..by(RouterPublishing::NodePortService)
        },
        PlatformKind::IbmCloud => balancer(None),
        PlatformKind::OpenStack => {
            let cloud = guest.spec.platform.openstack.as_ref();
            let floating_ip = cloud
                .map(|cloud| cloud.ingress_floating_ip.clone())
                .unwrap_or_default();
            let openstack = Some(OpenStackLoadBalancer { floating_ip });
            balancer(Some(LoadBalancerParameters {
                openstack,
                ..of("OpenStack")
            }))
        }
        _ => by(RouterPublishing::LoadBalancerService),
    }
}

fn aws_balancer<'a>(guest: &'a Guest) -> Option<&'a AwsLoadBalancerType> {
    let balancer = guest
        .spec
        .configuration
        .ingress
        .as_ref()?
        .load_balancer
        .as_ref()?;
    Some(&balancer.platform.as_ref()?.aws.as_ref()?.kind)
}
