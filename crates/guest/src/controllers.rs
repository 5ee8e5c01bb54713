//! The table of controllers. Adding one touches its own module and this file.

use anyhow::ensure;
use hostplane_api::control_plane::PlatformKind;
use hostplane_release::Profile;

use crate::context::Context;
use crate::data_plane::DataPlane;
use crate::nodes::{KubeletVersions, NodeCount, Nodes};
use crate::openshift::{
    Authorities, Drainer, Gauges, GlobalPullSecret, InPlaceUpgrader, MachineEndpoints, Teardown,
    VersionStatus, WebhookGuard,
};
use crate::relay::{Constructor, add};
use crate::rotations::Rotations;
use crate::serving::ServingCertificates;
use crate::{kubernetes, openshift};

/// A word of `--controllers`, and what it runs in each profile.
struct Choice {
    name: &'static str,
    kubernetes: &'static [Constructor],
    openshift: &'static [Constructor],
}

const fn of_openshift(name: &'static str, openshift: &'static [Constructor]) -> Choice {
    Choice {
        name,
        kubernetes: &[],
        openshift,
    }
}

const CHOICES: &[Choice] = &[
    Choice {
        name: "resources",
        kubernetes: &[
            add::<kubernetes::Resources>,
            add::<kubernetes::AddOns>,
            add::<kubernetes::Manifests>,
            add::<kubernetes::Handovers>,
            add::<DataPlane>,
            add::<Rotations>,
        ],
        openshift: &[
            add::<openshift::Resources>,
            add::<DataPlane>,
            add::<Rotations>,
            add::<WebhookGuard>,
            add::<Teardown>,
        ],
    },
    Choice {
        name: "kubelet-serving",
        kubernetes: &[add::<ServingCertificates>],
        openshift: &[],
    },
    Choice {
        name: "kubeadm",
        kubernetes: &[add::<kubernetes::Kubeadm>],
        openshift: &[],
    },
    Choice {
        name: "node",
        kubernetes: &[add::<Nodes>, add::<KubeletVersions>],
        openshift: &[add::<Nodes>],
    },
    Choice {
        name: "nodecount",
        kubernetes: &[add::<NodeCount>],
        openshift: &[add::<NodeCount>],
    },
    of_openshift("controller-manager-ca", &[add::<Authorities>]),
    of_openshift("drainer", &[add::<Drainer>]),
    of_openshift("hcpstatus", &[add::<VersionStatus>]),
    of_openshift("inplaceupgrader", &[add::<InPlaceUpgrader>]),
    of_openshift("machine", &[add::<MachineEndpoints>]),
];

/// Fails unless each name is a word of `--controllers`. Both profiles take the same words.
pub fn check_controllers(names: Option<&[String]>) -> anyhow::Result<()> {
    let Some(names) = names else { return Ok(()) };
    ensure!(
        names.iter().any(|name| !name.is_empty()),
        "--controllers: at least one is required"
    );
    let known: Vec<_> = CHOICES.iter().map(|choice| choice.name).collect();
    for name in names {
        ensure!(
            known.contains(&name.as_str()),
            "--controllers: {name:?} is none of {}",
            known.join(", ")
        );
    }
    Ok(())
}

/// The controllers to run. `names` is `None` without `--controllers`.
pub fn chosen(context: &Context, names: Option<&[String]>) -> Vec<Constructor> {
    let is_named = |word: &str| names.map(|names| names.iter().any(|name| name == word));
    if context.profile == Profile::Kubernetes {
        let chosen = CHOICES
            .iter()
            .filter(|choice| is_named(choice.name).unwrap_or(true));
        return chosen
            .flat_map(|choice| choice.kubernetes)
            .copied()
            .collect();
    }
    if is_named("resources") == Some(false) {
        // There is no survey to wait for before the others' findings are shown.
        context.status.change(|status| status.is_surveyed = true);
    }
    let settings = &context.openshift;
    let chosen = CHOICES.iter().filter(|choice| match choice.name {
        "machine" if settings.platform != PlatformKind::KubeVirt => false,
        "nodecount" => is_named(choice.name).unwrap_or(settings.tags_size),
        word => is_named(word).unwrap_or(true),
    });
    let mut all: Vec<_> = chosen
        .flat_map(|choice| choice.openshift)
        .copied()
        .collect();
    // `--controllers` has no say in these.
    all.push(add::<Gauges>);
    if matches!(settings.platform, PlatformKind::Aws | PlatformKind::Azure) {
        all.push(add::<GlobalPullSecret>);
    }
    all
}
