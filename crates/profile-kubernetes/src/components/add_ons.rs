//! The control plane's part in what a guest gets only if its owner asks.

use hostplane_api::FieldError;
use hostplane_api::guest::{
    ADD_ONS, ADD_ONS_AVAILABLE, FlannelImages, MANIFESTS, UNUSABLE_ADDRESS,
};
use hostplane_control_plane::annotations::field;
use hostplane_control_plane::certificates::{METRICS_SERVER, METRICS_SERVER_SIGNER};
use hostplane_control_plane::recipes::x509;
use hostplane_engine::{Component, Live};
use hostplane_release::Image;

use crate::Config;

pub fn flannel(config: &Config) -> Option<FlannelImages> {
    let images = FlannelImages {
        daemon: config.images.get(Image::Flannel)?,
        cni: config.images.get(Image::FlannelCni)?,
    };
    config.annotations.has_flannel.then_some(images)
}

pub fn metrics_server(config: &Config) -> Option<String> {
    let image = config.images.get(Image::MetricsServer);
    image.filter(|_| config.annotations.has_metrics_server)
}

/// metrics-server's, for the one name by which the API server knows it.
pub fn add_certificate(config: &Config, component: &mut Component) {
    if config.annotations.user_manages_pki {
        return;
    }
    if config.annotations.has_metrics_server {
        let hosts = vec!["metrics-server.kube-system.svc".into()];
        component.add(x509::authority(METRICS_SERVER_SIGNER));
        component.add(crate::recipes::leaf(config, METRICS_SERVER, hosts));
    } else {
        component.unwanted.push(METRICS_SERVER.id());
    }
}

/// For a control plane that is pinned to an older build: the settings which that passes over.
pub fn unknown_to_pinned_build(config: &Config, control_plane: &Live) -> Vec<FieldError> {
    let problem = "it needs a newer build than the pods have; run `hostplane repin`";
    let asked = &config.annotations;
    let knows_add_ons = control_plane.condition(ADD_ONS_AVAILABLE).is_some();
    let annotations = [
        (ADD_ONS, asked.has_flannel || asked.has_metrics_server),
        (MANIFESTS, !asked.manifests.is_empty()),
    ]
    .into_iter()
    .filter(|(_, is_set)| *is_set && !knows_add_ons)
    .map(|(key, _)| FieldError::new(field(key), problem));
    let mut conditions = control_plane.conditions().into_iter();
    let lacks_proxy = config.api_server_proxy().is_some()
        && conditions.any(|condition| condition.reason == UNUSABLE_ADDRESS);
    let proxy = lacks_proxy.then(|| {
        let problem =
            format!("pods cannot use the Service kubernetes behind a Route yet: {problem}");
        FieldError::new("spec.services", problem)
    });
    annotations.chain(proxy).collect()
}
