use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::FieldError;
use hostplane_api::control_plane::{self, Spec};
use hostplane_control_plane::Settings;
use hostplane_control_plane::annotations::Annotations;
use hostplane_release::{Image, Release};

use hostplane_engine::Blocked;

/// Every image that the control plane runs, after all overrides.
pub struct Images {
    pub release: control_plane::Release,
    field: &'static str,
    pub minor: u32,
    pub kubernetes: Release,
    /// Unless an annotation names another.
    pub cni_plugins_version: String,
    references: BTreeMap<Image, String>,
    overridden: BTreeSet<Image>,
}

impl Images {
    pub(super) fn new(
        spec: &Spec,
        annotations: &Annotations,
        settings: &Settings,
    ) -> Result<Self, Blocked> {
        let (field, text) = match spec
            .control_plane_release_image
            .as_ref()
            .filter(|image| !image.is_empty())
        {
            Some(image) => ("spec.controlPlaneReleaseImage", image),
            None => ("spec.releaseImage", &spec.release_image),
        };
        let release: Release = text.parse().map_err(|error| {
            hostplane_control_plane::validity::invalid_image(FieldError::new(
                field,
                format!("{text:?}: {error}"),
            ))
        })?;

        let own_image = annotations
            .pinned_image
            .as_ref()
            .unwrap_or(&settings.own_image);
        let mut references = BTreeMap::new();
        let mut overridden = BTreeSet::new();
        for image in Image::ALL {
            let chosen = annotations
                .image_overrides
                .get(&image)
                .or(settings.overrides.images.get(image.name()));
            overridden.extend(chosen.map(|_| image));
            let own = Some(own_image).filter(|_| image.is_ours());
            let reference = chosen.or(own).cloned().or_else(|| release.image(image));
            // The management cluster's mirror is not the workers'.
            let rewritten = |reference: String| {
                if image.runs_on_workers() {
                    reference
                } else {
                    settings.overrides.rewrite_registry(&reference)
                }
            };
            references.extend(reference.map(|reference| (image, rewritten(reference))));
        }
        Ok(Self {
            release: control_plane::Release {
                version: release.version().into(),
                image: text.clone(),
            },
            field,
            minor: release.minor(),
            cni_plugins_version: release.cni_plugins_version().into(),
            kubernetes: release,
            references,
            overridden,
        })
    }

    /// Every pod has had the version `completed`. Some have had the versions `begun`.
    pub fn check_step_from(
        &self,
        completed: Option<&str>,
        begun: &[String],
    ) -> Result<(), Blocked> {
        forbidden_step(completed, begun, self.minor).map_or(Ok(()), |problem| {
            let error = FieldError::new(self.field, problem);
            Err(hostplane_control_plane::validity::invalid_image(error))
        })
    }

    pub fn is_overridden(&self, image: Image) -> bool {
        self.overridden.contains(&image)
    }

    /// Returns whether that is a change.
    pub fn replace(&mut self, image: Image, reference: &str) -> bool {
        self.references.insert(image, reference.into()).as_deref() != Some(reference)
    }

    pub fn get(&self, image: Image) -> Option<String> {
        self.references.get(&image).cloned()
    }
}

/// Kubernetes cannot go back a minor version on the same data, or skip one. Says what stands in the way.
pub fn forbidden_step(completed: Option<&str>, begun: &[String], to: u32) -> Option<String> {
    let minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
    let newest = begun.iter().filter_map(|version| minor(version)).max();
    Some(match (completed.and_then(minor), newest) {
        (Some(from), _) if to.checked_sub(from).is_none_or(|step| step > 1) => {
            format!("a cluster on 1.{from} can move only to the next minor version, not to 1.{to}")
        }
        (_, Some(newest)) if newest > to => {
            format!("part of the cluster has run 1.{newest}, so it cannot go back to 1.{to}")
        }
        (None, Some(newest)) if to - newest > 1 => format!(
            "part of the cluster has run 1.{newest}, so it can move only to the next minor version, not to 1.{to}"
        ),
        _ => return None,
    })
}
