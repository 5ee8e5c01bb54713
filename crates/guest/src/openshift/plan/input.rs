//! All that the plan reads.

use std::ops::Deref;

use anyhow::Context as _;
use hostplane_api::control_plane::{AvailabilityPolicy, Endpoint, IbmProviderType};
use hostplane_api::views::{self, Service, View};
use hostplane_engine::{Blocked, Cluster, Kind, Live, ObjectId, to_json};
use hostplane_profile_openshift::shared::indexes::Index;
use hostplane_profile_openshift::shared::{Config, Found};
use serde::Serialize;

use crate::views::WithSpec;

/// The namespace and the name of the Service of the guest's default router.
pub const ROUTER_SERVICE: (&str, &str) = ("openshift-ingress", "router-nodeport-default");

/// It dereferences to the control plane's configuration.
pub struct Guest<'a> {
    pub config: &'a Config<'a>,
    pub control_plane: &'a Live,
    pub facts: &'a Facts,
    pub inside: &'a dyn GuestLister,
    /// The release that the nodes run, or why it is not known.
    pub release: Result<Found, Blocked>,
    /// Empty unless the catalogs run in the guest.
    pub catalogs: Vec<Index>,
}

/// What the flags say, and what took I/O, the clock or chance to find out.
#[derive(Default)]
pub struct Facts {
    /// In PEM, as is the next.
    pub root_ca: String,
    pub cluster_signer_ca: String,
    pub tunnel: Endpoint,
    pub oauth: Endpoint,
    pub release_version: String,
    pub kubernetes_version: String,
    /// Of the password, while there is one.
    pub kubeadmin_hash: Option<String>,
    /// [`ROUTER_SERVICE`], if the guest's applications are reached through another cluster's router.
    pub router_service: Option<Service>,
    /// Random, as is the next. Each is used only while its object has no secret.
    pub new_client_secret: String,
    pub new_registry_secret: String,
    pub now: jiff::Timestamp,
}

/// The guest's objects, as a plan may read them. Of most built-in kinds it has only ours.
pub trait GuestLister: Sync {
    fn object(&self, namespace: &str, id: &ObjectId) -> Option<Live>;
    fn objects(&self, namespace: &str, kind: &'static Kind) -> Vec<Live>;
}

impl GuestLister for Cluster {
    fn object(&self, namespace: &str, id: &ObjectId) -> Option<Live> {
        self.namespace(namespace).get(id)
    }

    fn objects(&self, namespace: &str, kind: &'static Kind) -> Vec<Live> {
        self.namespace(namespace).list(kind)
    }
}

impl Guest<'_> {
    pub fn image(&self, tag: &str) -> anyhow::Result<String> {
        let release = self.release.as_ref();
        let release = release.map_err(|why| Blocked::waiting(format!("the release ({why})")))?;
        let image = release
            .payload
            .images
            .get(tag)
            .filter(|image| !image.is_empty());
        image
            .cloned()
            .with_context(|| format!("the release has no image {tag}"))
    }

    /// The guest's object `cluster` of a kind.
    pub fn singleton(&self, kind: &'static Kind) -> Option<Live> {
        self.inside.object("", &kind.named("cluster"))
    }

    /// The spec of that. It is empty if there is no such object.
    pub fn singleton_spec<V: View>(&self, kind: &'static Kind) -> V {
        self.singleton(kind)
            .unwrap_or_default()
            .view::<WithSpec<V>>()
            .spec
    }

    /// An object of the control plane's namespace.
    pub fn source(&self, id: &ObjectId) -> Result<Live, Blocked> {
        let missing = || Blocked::waiting(format!("{id} in the control plane's namespace"));
        self.live.get(id).ok_or_else(missing)
    }

    /// Of the router, and of the image registry.
    pub fn replicas(&self) -> u8 {
        match self.spec.infrastructure_availability_policy {
            Some(AvailabilityPolicy::HighlyAvailable) => 2,
            _ => 1,
        }
    }

    /// On IBM Cloud, the user may boot the workers.
    pub fn has_users_nodes(&self) -> bool {
        let cloud = self.spec.platform.ibmcloud.as_ref();
        cloud.is_some_and(|cloud| cloud.provider_type == IbmProviderType::Upi)
    }
}

impl<'a> Deref for Guest<'a> {
    type Target = Config<'a>;

    fn deref(&self) -> &Config<'a> {
        self.config
    }
}

/// Some fields of an object that was built for the control plane, or of a block that the user wrote.
pub fn fields_of<V: View>(whole: &impl Serialize) -> V {
    views::read(&to_json(whole))
}
