//! The HostedCluster that a HostplaneControlPlane and its Cluster stand for.

use hostplane_api::control_plane::{
    ApiServerNetworking, LocalReference, Networking, PlatformKind, PodRange, PublishedService,
    PublishingMethod, PublishingStrategy, Range, ServiceName,
};
use hostplane_api::control_plane_provider::{HostedClusterTemplate, Spec};
use hostplane_api::hosted_cluster::ReleaseImage;
use hostplane_api::upkeep::{GUARDED, RECORDS};
use hostplane_api::{FieldError, views, without_nulls};
use hostplane_engine::{Blocked, Live, Manifest, Patch, kinds, to_json};
use hostplane_release::{Release, ReleaseError};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::views::{CLUSTER_NAME, Cluster, ClusterNetwork, HostedCluster};

const DEFAULT_REPOSITORY: &str = "registry.k8s.io";
const SERVICE_DOMAIN: &str = "cluster.local";

/// The fields that the user may replace.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Defaults {
    pull_secret: LocalReference,
    services: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    networking: Option<Networking>,
}

/// The fields that the user may not.
#[derive(Serialize)]
struct Fixed {
    release: ReleaseImage,
    platform: Platform,
}

#[derive(Serialize)]
struct Platform {
    #[serde(rename = "type")]
    kind: PlatformKind,
}

/// What the checks read of the user's fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Given {
    release: Option<IgnoredAny>,
    control_plane_release: Option<IgnoredAny>,
    platform: Option<IgnoredAny>,
    pull_secret: Option<IgnoredAny>,
    networking: GivenNetworks,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GivenNetworks {
    cluster_network: Vec<GivenRange>,
    service_network: Vec<GivenRange>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GivenRange {
    cidr: String,
}

fn default_pull_secret(cluster: &str) -> String {
    format!("{cluster}-pull-secret")
}

/// The name of the pull secret, if the plan has it by default and the provider so has to make it.
pub fn own_pull_secret(spec: &Spec, planned: &Manifest) -> Option<String> {
    let given: Given = views::read(&spec.hosted_cluster.spec);
    let name = planned.view::<HostedCluster>().spec.pull_secret.name;
    (given.pull_secret.is_none() && name == default_pull_secret(&planned.id.name)).then_some(name)
}

/// With a leading `v`, as Cluster API and the images' tags have it.
pub fn version(spec: &Spec) -> String {
    format!("v{}", spec.version.trim_start_matches('v'))
}

/// Defaults count only for a new HostedCluster. One that is `running` keeps what it has, so that
/// neither handing it over nor a newer provider changes its address or its credentials.
pub fn hosted_cluster(
    spec: &Spec,
    cluster: &Live<Cluster>,
    running: Option<&Live<HostedCluster>>,
) -> Result<Manifest, Blocked> {
    let (template, network) = (&spec.hosted_cluster, &cluster.spec.cluster_network);
    Blocked::unless_empty(mistakes(template, network))?;
    let (pull_secret, services) = match running.map(|running| &running.spec) {
        Some(present) => (present.pull_secret.name.clone(), present.services.clone()),
        None => (default_pull_secret(cluster.name()), default_services()),
    };
    let defaults = Defaults {
        pull_secret: LocalReference { name: pull_secret },
        services,
        networking: Some(networking(network)).filter(|given| *given != Networking::default()),
    };
    let mut manifest = Manifest::with_spec(kinds::HOSTED_CLUSTER, cluster.name(), &defaults);
    if template.spec.is_object() {
        manifest.merge(Patch::new().spec(&without_nulls(template.spec.clone())));
    }
    let fixed = Fixed {
        release: release(spec)?,
        // The machines are the Cluster's. On another platform, the operator would write a second one.
        platform: Platform {
            kind: PlatformKind::None,
        },
    };
    let fields = Patch::new()
        .spec(&fixed)
        .labels(&template.metadata.labels)
        .annotations(&template.metadata.annotations)
        .label(CLUSTER_NAME, cluster.name());
    // Shared, so that other writers keep their fields; marked, so that one that leaves the spec goes.
    Ok(Manifest {
        is_shared: true,
        ..manifest.set(fields)
    })
}

fn release(spec: &Spec) -> Result<ReleaseImage, FieldError> {
    let repository = spec.image_repository.as_deref();
    let repository = repository.unwrap_or(DEFAULT_REPOSITORY);
    let image = format!("{repository}/kube-apiserver:{}", version(spec));
    match image.parse::<Release>() {
        Ok(_) => Ok(ReleaseImage { image }),
        Err(error @ ReleaseError::Reference(_)) => {
            Err(FieldError::new("spec.imageRepository", error))
        }
        Err(error) => Err(FieldError::new("spec.version", error)),
    }
}

/// Workers that join by kubeadm need no ignition server. HyperShift's CRD demands all four entries.
fn default_services() -> Value {
    let all = [
        (ServiceName::ApiServer, PublishingMethod::LoadBalancer),
        (ServiceName::Konnectivity, PublishingMethod::LoadBalancer),
        (ServiceName::Ignition, PublishingMethod::None),
        (ServiceName::OAuthServer, PublishingMethod::None),
    ];
    to_json(&all.map(|(service, method)| PublishedService {
        service,
        strategy: PublishingStrategy {
            method,
            node_port: None,
            load_balancer: Default::default(),
            route: Default::default(),
        },
    }))
}

fn networking(network: &ClusterNetwork) -> Networking {
    let pod_range = |cidr| PodRange {
        cidr,
        host_prefix: None,
    };
    let [pods, services] = [&network.pods, &network.services].map(|one| one.cidr_blocks.clone());
    Networking {
        cluster_network: pods.into_iter().map(pod_range).collect(),
        service_network: services.into_iter().map(|cidr| Range { cidr }).collect(),
        api_server: ApiServerNetworking {
            port: network.api_server_port,
            ..ApiServerNetworking::default()
        },
        ..Networking::default()
    }
}

/// Only what the HostedCluster's own schema and controller cannot know to be wrong.
fn mistakes(template: &HostedClusterTemplate, network: &ClusterNetwork) -> Vec<FieldError> {
    let mut found = Vec::new();
    let mut refuse = |field: &str, problem: &str| {
        found.push(FieldError::new(
            format!("spec.hostedCluster.{field}"),
            problem,
        ));
    };
    let given: Given = views::read(&template.spec);
    let by_version = "set spec.version and spec.imageRepository instead";
    let by_provider = "the Cluster's infrastructure provider makes the machines";
    for (field, value, problem) in [
        ("spec.release", given.release, by_version),
        (
            "spec.controlPlaneRelease",
            given.control_plane_release,
            by_version,
        ),
        ("spec.platform", given.platform, by_provider),
    ] {
        if value.is_some() {
            refuse(field, problem);
        }
    }
    let GivenNetworks {
        cluster_network,
        service_network,
    } = given.networking;
    for (field, own, clusters) in [
        ("clusterNetwork", cluster_network, &network.pods),
        ("serviceNetwork", service_network, &network.services),
    ] {
        let (own, clusters) = (own.iter().map(|range| &range.cidr), &clusters.cidr_blocks);
        if own.len() > 0 && !clusters.is_empty() && !own.eq(clusters) {
            let problem = "its ranges differ from those in the Cluster's spec.clusterNetwork";
            refuse(&format!("spec.networking.{field}"), problem);
        }
    }
    // The provider and the operator would undo each other's writes for ever.
    let metadata = &template.metadata;
    for (part, keys, reserved) in [
        ("annotations", &metadata.annotations, &RECORDS[..]),
        ("labels", &metadata.labels, &[GUARDED, CLUSTER_NAME][..]),
    ] {
        for key in reserved.iter().filter(|key| keys.contains_key(**key)) {
            let problem = "it belongs on the HostedCluster alone";
            refuse(&format!("metadata.{part}[{key}]"), problem);
        }
    }
    let domain = network.service_domain.as_deref();
    if domain.is_some_and(|domain| domain != SERVICE_DOMAIN) {
        found.push(FieldError::new(
            "the Cluster's spec.clusterNetwork.serviceDomain",
            format!("only {SERVICE_DOMAIN} is supported"),
        ));
    }
    found
}

#[cfg(test)]
mod tests;
