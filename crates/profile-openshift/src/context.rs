use std::ops::Deref;

use hostplane_control_plane::Settings;

use crate::config::Config;
use crate::lookups::Lookups;
use crate::release::{Found, OWN_IMAGE, Release};

/// All that a component may depend on: the configuration, and what came from outside.
pub struct Context<'a> {
    pub config: &'a Config<'a>,
    /// For the pods of the control plane.
    pub release: Release<'a>,
    /// For the images that operators run on the workers.
    pub guest_release: Release<'a>,
    pub lookups: &'a Lookups,
}

impl<'a> Context<'a> {
    pub fn new(
        config: &'a Config,
        control_plane: &'a Found,
        guest: &'a Found,
        lookups: &'a Lookups,
    ) -> Self {
        let Settings {
            own_image,
            overrides,
            ..
        } = config.settings;
        Self {
            config,
            release: Release::new(control_plane, own_image, overrides),
            guest_release: Release::new(guest, own_image, overrides).for_guest(),
            lookups,
        }
    }

    /// The image with this tag in the control plane's release.
    pub fn image(&self, tag: &str) -> String {
        self.release.image(tag)
    }

    pub fn own_image(&self) -> String {
        self.image(OWN_IMAGE)
    }
}

impl<'a> Deref for Context<'a> {
    type Target = Config<'a>;

    fn deref(&self) -> &Config<'a> {
        self.config
    }
}
