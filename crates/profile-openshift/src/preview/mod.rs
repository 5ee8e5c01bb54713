//! The plan of a control plane, without a cluster and without a registry.

mod references;
mod stand_ins;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use hostplane_api::control_plane::Spec;
use hostplane_control_plane::Settings;
use hostplane_engine::{Blocked, Component, Live, Patch};
use hostplane_release::Reference;
use hostplane_release::registry::{Payload, Pinned};

use self::stand_ins::StandIns;
use crate::components::oauth_server;
use crate::components::olm::catalogs::{self, indexes::Index};
use crate::config::Config;
use crate::context::Context;
use crate::controller::releases;
use crate::lookups::Lookups;
use crate::lookups::open_id::{Answer, Question, Urls};
use crate::plan::Plan;
use crate::release::Found;
use crate::{Environment, MINOR_VERSION};

/// Cluster API puts it on a control plane, and KubeVirt's cloud controller needs it.
const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";

/// What the operator would plan for a HostedControlPlane once nothing holds it up. It does no I/O.
///
/// Images, addresses and the content of other objects are placeholders. A component that the spec
/// makes impossible is in the list, and says why it is blocked.
pub fn preview(control_plane: &Live, settings: &Settings) -> Result<Vec<Component>, Blocked> {
    let environment = Environment::default();
    let mut stand_ins = StandIns::new(settings, &environment);
    let spec = Spec::of(control_plane.json())?;
    references::stand_ins(&spec).for_each(|object| stand_ins.add(object));
    let cluster = control_plane.label(CLUSTER_LABEL).unwrap_or(&spec.infra_id);
    let labelled = Patch::of(control_plane.json()).label(CLUSTER_LABEL, cluster);
    let labelled = Live::new(control_plane.kind(), labelled.json().clone());
    Ok(settle(&labelled, settings, &environment, &mut stand_ins)?.components)
}

/// Plans again and again, as the operator does, until a plan asks for nothing new.
fn settle(
    control_plane: &Live,
    settings: &Settings,
    environment: &Environment,
    stand_ins: &mut StandIns,
) -> Result<Plan, Blocked> {
    loop {
        let config = Config::new(control_plane, settings, environment, stand_ins)?;
        let guest = release("release", &config.spec.release_image, &stand_ins.tags);
        let own = match config.release_image() == config.spec.release_image {
            true => guest.clone(),
            false => release(
                "control-plane-release",
                config.release_image(),
                &stand_ins.tags,
            ),
        };
        for image in [config.release_image(), &config.spec.release_image] {
            version_in(image).map_or(Ok(()), |version| releases::check(image, version))?;
        }
        let lookups = lookups(&config);
        let context = Context::new(&config, &own, &guest, &lookups);
        let plan = Plan::new(&config, Some(&context), &stand_ins.kinds);
        if !stand_ins.supply(&plan) {
            return Ok(plan);
        }
    }
}

/// The tag of a release is usually its version, and often an architecture after a dash.
fn version_in(image: &str) -> Option<&str> {
    let version = image.rsplit(':').next()?.split('-').next()?;
    let parts: Vec<_> = version.split('.').collect();
    (parts.len() == 3 && parts.iter().all(|part| part.parse::<u32>().is_ok())).then_some(version)
}

/// A release that has each of `tags` as `HOST.invalid/TAG`.
fn release(host: &str, image: &str, tags: &BTreeSet<String>) -> Found {
    let version = version_in(image);
    let placeholder = |tag: &String| (tag.clone(), format!("{host}.invalid/{tag}"));
    let payload = Payload {
        version: version.map_or_else(|| format!("{MINOR_VERSION}.0"), Into::into),
        images: tags.iter().map(placeholder).collect(),
        component_versions: [("kubernetes".into(), "1.34.0".into())].into(),
        ..Payload::default()
    };
    let reference = image.parse::<Reference>();
    let pinned = Pinned {
        name: reference.map_or(image.into(), |reference| reference.name().to_string()),
        digest: digest(),
    };
    Found {
        payload: Arc::new(payload),
        pinned: Arc::new(pinned),
    }
}

fn lookups(config: &Config) -> Lookups {
    let index = |catalog: &catalogs::Catalog| Index::Found {
        repository: format!("catalogs.invalid/{}", catalog.repository),
        tag: format!("v{MINOR_VERSION}"),
        digest: digest(),
    };
    let answer = |(name, question): (String, Question)| {
        let urls = question.urls.unwrap_or_else(|| Urls {
            authorize: "https://provider.invalid/authorize".into(),
            token: "https://provider.invalid/token".into(),
            user_info: "https://provider.invalid/userinfo".into(),
        });
        let answer = Answer {
            urls: Some(urls),
            takes_passwords: Some(true),
            ..Answer::default()
        };
        (name, answer)
    };
    Lookups {
        catalogs: catalogs::ALL.iter().map(index).collect(),
        open_id: oauth_server::questions(config)
            .into_iter()
            .map(answer)
            .collect(),
    }
}

fn digest() -> String {
    format!("sha256:{}", "0".repeat(64))
}
