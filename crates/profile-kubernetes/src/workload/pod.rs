//! The pod of a workload. It meets the `restricted` Pod Security level.

use hostplane_api::succession::KEY_STAGE;
use hostplane_api::{FieldError, hypershift};
use hostplane_control_plane::annotations::RESTART_DATE;
use hostplane_control_plane::names::{
    COMPONENT_LABEL, CONFINED_LABEL, OWN_PULL_SECRET, RELEASE_IMAGE,
};
use hostplane_control_plane::placement::{
    CONTROL_PLANE_LABEL, HOST, Placement, REQUEST_SERVING_LABEL, ZONE,
};
use hostplane_objects::{Pod, Volume, k8s};
use hostplane_release::Image;

use super::containers::{Containers, TEMPORARY_VOLUME};
use super::{Workload, kms};
use crate::config::Storage;
use crate::{Config, Observed};

const TEMPORARY_SIZE: &str = "2Gi";
/// An API server takes up to a minute to finish its requests.
const GRACE_SECONDS: i64 = 75;

pub fn new(workload: &Workload, config: &Config, observed: &Observed) -> Result<Pod, FieldError> {
    let (files, is_client) = (&workload.all_files(), !workload.rights.is_empty());
    let containers = Containers {
        workload,
        config,
        files,
    };
    let pod = Pod::default()
        .with(files.volumes(), Pod::volume)
        .volume(Volume::empty(TEMPORARY_VOLUME))
        .with(containers.init(), Pod::init)
        .container(containers.program()?)
        .with(containers.sidecars()?, Pod::container)
        .with(&workload.kms_plugins, |pod, plugin| {
            pod.volume(Volume::empty(&kms::name(plugin)))
                .container(containers.kms_plugin(plugin))
        })
        .token(is_client)
        .when(is_client, |pod| pod.service_account(workload.name.0))
        // etcd would read the variables of its own Services as settings.
        .without_service_links()
        .with(config.spec.pull_secret.get(), Pod::pull_secret)
        .when(config.settings.pull_secret.is_some(), |pod| {
            pod.pull_secret(OWN_PULL_SECRET)
        })
        .priority_class(&workload.priority.class(&config.annotations))
        .grace_seconds(GRACE_SECONDS)
        .restricted()
        .security(|context| set_user_and_ports(context, workload, config))
        .change(|spec| place(spec, workload, config, observed))
        .change(|spec| config.annotations.memory_limits.apply(spec, TEMPORARY_SIZE));
    Ok(annotated(
        labelled(pod, workload, config),
        workload,
        config,
        observed,
    ))
}

fn place(pod: &mut k8s::PodSpec, workload: &Workload, config: &Config, observed: &Observed) {
    let replicas = [("app".into(), workload.name.0.into())].into();
    let placement = Placement {
        namespace: &config.namespace,
        spec: &config.spec,
        annotations: &config.annotations,
        serves_requests: workload.serves_requests,
        // A single etcd has the rule too, so that growing it changes no template and restarts no pod.
        spread: (config.is_highly_available() || workload.launcher.is_some())
            .then_some(([HOST, ZONE], &replicas)),
    };
    pod.node_selector = Some(config.spec.node_selector.clone()).filter(|labels| !labels.is_empty());
    pod.tolerations = Some(placement.tolerations());
    pod.affinity = Some(placement.affinity_with(observed.zone_spread));
}

/// Ours come after the user's, and so win.
fn labelled(pod: Pod, workload: &Workload, config: &Config) -> Pod {
    let marks = [
        (REQUEST_SERVING_LABEL, workload.serves_requests),
        (
            hypershift!("need-management-kas-access"),
            !workload.rights.is_empty(),
        ),
        (CONFINED_LABEL, is_confined(workload, config)),
    ];
    pod.with(&config.spec.labels, |pod, (key, value)| {
        pod.label(key, value)
    })
    .label(COMPONENT_LABEL, workload.name.0)
    .label(CONTROL_PLANE_LABEL, &config.namespace)
    .with(marks, |pod, (key, holds)| {
        pod.when(holds, |pod| pod.label(key, "true"))
    })
}

fn annotated(pod: Pod, workload: &Workload, config: &Config, observed: &Observed) -> Pod {
    // A release with the same etcd must not restart it, which with one member is an outage.
    let kept = observed.etcd_release.as_ref().filter(|(image, _)| {
        workload.image == Image::Etcd && config.images.get(Image::Etcd).as_ref() == Some(image)
    });
    let release = kept.map_or(&config.images.release.image, |(_, release)| release);
    let key_stage = match workload.image {
        Image::Etcd => &observed.etcd_key_stage,
        _ => &observed.key_stage,
    };
    pod.annotate(RELEASE_IMAGE, release)
        .annotate(
            "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
            TEMPORARY_VOLUME,
        )
        .annotate("kubectl.kubernetes.io/default-container", workload.name.0)
        .with(&config.annotations.restart_date, |pod, date| {
            pod.annotate(RESTART_DATE, date)
        })
        .with(key_stage, |pod, stage| pod.annotate(KEY_STAGE, stage))
        .with(&workload.annotations, |pod, (key, value)| {
            pod.annotate(key, value)
        })
}

/// A user's flag may name an OpenID provider or an extender, anywhere.
fn is_confined(workload: &Workload, config: &Config) -> bool {
    let reaches_out = match (workload.image, &config.storage) {
        (Image::ApiServer, Storage::Managed { .. }) => {
            config.tunnel.is_none()
                || config.audit_webhook().is_some()
                || !config.oidc_providers.is_empty()
                || !workload.kms_plugins.is_empty()
        }
        (Image::ApiServer, Storage::Unmanaged { .. }) => true,
        (Image::Etcd, Storage::Managed { snapshot_url, .. }) => snapshot_url.is_some(),
        _ => !workload.rights.is_empty(),
    };
    !reaches_out && !config.annotations.flags.contains_key(&workload.name)
}

fn set_user_and_ports(context: &mut k8s::PodSecurityContext, workload: &Workload, config: &Config) {
    let user = config.settings.run_as_user;
    (context.run_as_user, context.run_as_group, context.fs_group) = (user, user, user);
    let lowest_port = workload.ports.iter().map(|port| port.number).min();
    context.sysctls = lowest_port.filter(|port| *port < 1024).map(|port| {
        vec![k8s::Sysctl {
            name: "net.ipv4.ip_unprivileged_port_start".into(),
            value: port.to_string(),
        }]
    });
}
