//! An AgentServiceConfig, with its annotations read.

use hostplane_api::agent_service::{Spec, Switch};
use hostplane_api::control_plane::LocalReference;
use hostplane_api::views::Labels;
use hostplane_engine::{Blocked, Live, ObjectId, kinds};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::names::{DATABASE, IMAGES, SERVICE, Server, agent_install};
use crate::reason::Reason;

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

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    spec: Value,
    status: FirstAnnotations,
}

/// The field of the status that records the [`FIXED`] annotations.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FirstAnnotations {
    pub immutable_annotations: Option<Labels>,
}

impl FirstAnnotations {
    pub fn of(object: &Live) -> Self {
        object.view::<Stored>().status
    }

    /// Empty for one that was absent.
    pub fn get(&self, key: &str) -> &str {
        let value = self
            .immutable_annotations
            .as_ref()
            .and_then(|all| all.get(key));
        value.map_or("", String::as_str)
    }
}

pub struct Config<'a> {
    pub object: &'a Live,
    pub spec: Spec,
}

impl<'a> Config<'a> {
    pub fn new(object: &'a Live) -> Result<Self, Blocked> {
        let Stored { spec, .. } = object.view();
        let spec = hostplane_api::parse_at(&spec, "spec").map_err(|error| {
            let is_about_storage = match error.field.split('.').nth(1) {
                Some(field) => {
                    ["databaseStorage", "filesystemStorage", "imageStorage"].contains(&field)
                }
                // The only fields that the spec can lack are two of those.
                None => spec.is_object() || spec.is_null(),
            };
            let reason = if is_about_storage {
                Reason::STORAGE
            } else {
                Reason::CONFIG
            };
            Blocked::from(error).with_reason(reason.0)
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

/// As they are now. An absent one is empty.
pub fn fixed_annotations(object: &Live) -> Labels {
    FIXED
        .map(|key| {
            (
                key.into(),
                object.annotation(key).unwrap_or_default().into(),
            )
        })
        .into()
}

fn name_in(reference: &Option<LocalReference>) -> Option<&str> {
    reference.as_ref()?.get()
}
