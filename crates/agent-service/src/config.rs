//! An AgentServiceConfig, with its annotations read.

use std::collections::BTreeMap;

use hostplane_api::agent_service::{Spec, Switch};
use hostplane_api::control_plane::LocalReference;
use hostplane_engine::object::Fields;
use hostplane_engine::{ObjectId, kinds};
use serde_json::Value;

use crate::names::{DATABASE, IMAGES, SERVICE, Server, agent_install};
use crate::problem::{Problem, Reason};

macro_rules! unsupported {
    ($name:literal) => {
        concat!("unsupported.", agent_install!($name))
    };
}

pub const USER_CONFIG: &str = unsupported!("assisted-service-configmap");
pub const SKIP_VERIFY: &str = unsupported!("assisted-image-service-skip-verify-tls");
pub const UNRESTRICTED_PULLS: &str =
    unsupported!("assisted-service-allow-unrestricted-image-pulls");
pub const CLAIM_PREFIX: &str = unsupported!("assisted-service-pvc-prefix");
pub const SECRET_PREFIX: &str = unsupported!("assisted-service-secrets-prefix");
pub const ENABLE_IMAGE_SERVICE: &str = agent_install!("enable-image-service");

/// A change of one of these would leave data or a key behind.
pub const FIXED: [&str; 3] = [CLAIM_PREFIX, SECRET_PREFIX, ENABLE_IMAGE_SERVICE];

pub struct Config<'a> {
    pub object: &'a Value,
    pub spec: Spec,
}

impl<'a> Config<'a> {
    pub fn new(object: &'a Value) -> Result<Self, Problem> {
        let spec = hostplane_api::parse(object, "spec").map_err(|error| {
            let is_about_storage = error.to_string().contains("Storage");
            if is_about_storage {
                Reason::STORAGE
            } else {
                Reason::CONFIG
            }
            .because(error)
        })?;
        Ok(Self { object, spec })
    }

    /// An empty one counts as absent.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object
            .annotation(key)
            .filter(|value| !value.is_empty())
    }

    pub fn has_image_service(&self) -> bool {
        enables_image_service(self.annotation(ENABLE_IMAGE_SERVICE).unwrap_or_default())
    }

    pub fn has_ipxe(&self) -> bool {
        self.spec.ipxe_http_route == Switch::Enabled
    }

    /// Those that machines talk to.
    pub fn servers(&self) -> &'static [Server] {
        if self.has_image_service() {
            &[SERVICE, IMAGES]
        } else {
            &[SERVICE]
        }
    }

    pub fn filesystem_claim(&self) -> ObjectId {
        kinds::CLAIM.named(self.prefixed(CLAIM_PREFIX, SERVICE.name))
    }

    pub fn database_claim(&self) -> ObjectId {
        kinds::CLAIM.named(self.prefixed(CLAIM_PREFIX, DATABASE))
    }

    pub fn image_volume(&self) -> String {
        self.prefixed(CLAIM_PREFIX, "image-service-data")
    }

    pub fn key_pair(&self) -> ObjectId {
        kinds::SECRET.named(self.prefixed(SECRET_PREFIX, "assisted-servicelocal-auth"))
    }

    pub fn database_secret(&self) -> ObjectId {
        kinds::SECRET.named(self.prefixed(SECRET_PREFIX, DATABASE))
    }

    pub fn mirror(&self) -> Option<ObjectId> {
        name_in(&self.spec.mirror_registry_ref).map(|name| kinds::CONFIG_MAP.named(name))
    }

    pub fn user_config(&self) -> Option<ObjectId> {
        self.annotation(USER_CONFIG)
            .map(|name| kinds::CONFIG_MAP.named(name))
    }

    pub fn os_image_authorities(&self) -> Option<ObjectId> {
        name_in(&self.spec.os_image_authorities).map(|name| kinds::CONFIG_MAP.named(name))
    }

    pub fn os_image_parameters(&self) -> Option<ObjectId> {
        name_in(&self.spec.os_image_parameters).map(|name| kinds::SECRET.named(name))
    }

    /// The user's own objects.
    pub fn references(&self) -> impl Iterator<Item = ObjectId> {
        [
            self.mirror(),
            self.user_config(),
            self.os_image_authorities(),
            self.os_image_parameters(),
        ]
        .into_iter()
        .flatten()
    }

    fn prefixed(&self, prefix: &str, name: &str) -> String {
        format!("{}{name}", self.annotation(prefix).unwrap_or_default())
    }
}

pub fn enables_image_service(annotation: &str) -> bool {
    matches!(annotation, "" | "true")
}

pub fn fixed_annotations(object: &Value) -> BTreeMap<&'static str, &str> {
    FIXED
        .into_iter()
        .map(|key| (key, object.annotation(key).unwrap_or_default()))
        .collect()
}

fn name_in(reference: &Option<LocalReference>) -> Option<&str> {
    reference.as_ref()?.get()
}
