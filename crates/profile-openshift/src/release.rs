//! The images of one release, after all overrides.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use hostplane_release::Overrides;
use hostplane_release::registry::{Payload, Pinned};

/// The tags under which pods ask for the operator's own image.
pub const OWN_IMAGE: &str = "controlplane-operator";
const OWN_TAGS: [&str; 6] = [
    OWN_IMAGE,
    "availability-prober",
    "controlplane-pki-operator",
    "hosted-cluster-config-operator",
    "socks5-proxy",
    "token-minter",
];

/// What the registry says of a release image.
#[derive(Clone)]
pub struct Found {
    pub payload: Arc<Payload>,
    pub pinned: Arc<Pinned>,
}

pub struct Release<'a> {
    pub pinned: &'a Pinned,
    payload: &'a Payload,
    own_image: &'a str,
    overrides: &'a Overrides,
    /// The management cluster's mirror is not the workers'.
    is_for_guest: bool,
    missing: RefCell<BTreeSet<String>>,
}

impl<'a> Release<'a> {
    pub fn new(found: &'a Found, own_image: &'a str, overrides: &'a Overrides) -> Self {
        let (payload, pinned) = (&*found.payload, &*found.pinned);
        Self {
            pinned,
            payload,
            own_image,
            overrides,
            is_for_guest: false,
            missing: RefCell::default(),
        }
    }

    pub fn for_guest(self) -> Self {
        Self {
            is_for_guest: true,
            ..self
        }
    }

    pub fn version(&self) -> &'a str {
        &self.payload.version
    }

    /// Such as `kubernetes`. Empty if the release does not say.
    pub fn version_of(&self, component: &str) -> &'a str {
        self.payload
            .component_versions
            .get(component)
            .map_or("", String::as_str)
    }

    /// If the release lacks it, the component that asked is not written and ValidReleaseInfo says so.
    pub fn image(&self, tag: &str) -> String {
        self.optional_image(tag).unwrap_or_else(|| {
            self.missing.borrow_mut().insert(tag.into());
            String::new()
        })
    }

    pub fn optional_image(&self, tag: &str) -> Option<String> {
        let overridden = self.overrides.images.get(tag).map(String::as_str);
        let own = OWN_TAGS.contains(&tag).then_some(self.own_image);
        let image = overridden
            .or(own)
            .or(self.payload.images.get(tag).map(String::as_str));
        image.filter(|image| !image.is_empty()).map(|image| {
            if self.is_for_guest {
                image.into()
            } else {
                self.overrides.rewrite_registry(image)
            }
        })
    }

    /// The tags that were asked for in vain since the last call.
    pub fn take_missing(&self) -> BTreeSet<String> {
        self.missing.take()
    }
}
