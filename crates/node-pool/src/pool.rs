//! What a pass observes of a pool.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hosted_cluster::control_plane_namespace;
use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::node_pool::Spec;
use hostplane_api::views::{ControlPlane, View};
use hostplane_api::workers::NODE_POOL;
use hostplane_engine::{Blocked, Kind, Lister, Live, Namespace, ObjectId, Subject, kinds};
pub use hostplane_release::Profile;
use jiff::Timestamp;

use crate::names;
use crate::nodes::Nodes;
use crate::views::{HostedCluster, NodePool};

/// A NodePool whose HostedCluster is ours and has its namespace. Nothing can be written through it.
pub struct Pool<'a> {
    pub object: &'a Live<NodePool>,
    pub spec: Spec,
    pub hosted_cluster: &'a Live<HostedCluster>,
    pub profile: Profile,
    pub nodes: Nodes,
    /// The request to revoke tokens that the control plane has taken, and so its credentials carry.
    pub revocation: Option<String>,
    /// The namespace of the pool and its HostedCluster.
    pub home: &'a dyn Lister,
    /// The control plane's namespace, where everything is made.
    pub plane: &'a dyn Lister,
    pub plane_name: &'a str,
    /// `NAMESPACE/NAME`, as the annotation on all that is made says it.
    pub key: String,
    pub now: Timestamp,
}

impl<'a> Pool<'a> {
    pub fn observe(
        home: &'a Namespace,
        plane: &'a Namespace,
        object: &'a Live<NodePool>,
        spec: Spec,
        hosted_cluster: &'a Live<HostedCluster>,
        now: Timestamp,
    ) -> Self {
        let id = kinds::CONTROL_PLANE.named(hosted_cluster.name());
        let running: Live<ControlPlane> = plane.get(&id).unwrap_or_default();
        // A mistyped image on the HostedCluster does not reach the control plane.
        let image = match running.spec.release_image.as_str() {
            "" => hosted_cluster.spec.release.image(),
            image => image,
        };
        Self {
            object,
            spec,
            hosted_cluster,
            profile: Profile::of(image),
            nodes: Nodes::of(plane, object.name()),
            revocation: running.annotation(ROTATE_JOIN).map(Into::into),
            home,
            plane,
            plane_name: plane.name,
            key: object.subject().to_string(),
            now,
        }
    }

    pub fn name(&self) -> &str {
        self.object.name()
    }

    pub fn infra_id(&self) -> &str {
        &self.hosted_cluster.spec.infra_id
    }

    pub fn pull_secret_name(&self) -> &str {
        &self.hosted_cluster.spec.pull_secret.name
    }

    pub fn trust_bundle_name(&self) -> &str {
        &self.hosted_cluster.spec.additional_trust_bundle.name
    }

    /// The HostedCluster's `.dockerconfigjson`.
    pub fn pull_secret(&self) -> Result<Vec<u8>, Blocked> {
        self.home_entry(
            &kinds::SECRET.named(self.pull_secret_name()),
            hostplane_api::PULL_SECRET_ENTRY,
        )
    }

    /// An entry of a Secret or a ConfigMap beside the pool. The error says what is missing.
    pub fn home_entry(&self, id: &ObjectId, key: &str) -> Result<Vec<u8>, Blocked> {
        entry(self.home, self.object.namespace(), id, key)
    }

    /// The same in the control plane's namespace.
    pub fn plane_entry(&self, id: &ObjectId, key: &str) -> Result<Vec<u8>, Blocked> {
        entry(self.plane, self.plane_name, id, key)
    }

    /// A Secret in the control plane's namespace.
    pub fn secret(&self, name: &str) -> Option<Live> {
        self.plane.get(&kinds::SECRET.named(name))
    }

    /// The objects of a kind that were made for this pool.
    pub fn own<V: View>(&self, kind: &'static Kind) -> Vec<Live<V>> {
        annotated(self.plane.list(kind), &self.key)
    }

    pub fn has_node_tuning(&self) -> bool {
        let disabled = &self.hosted_cluster.spec.capabilities.disabled;
        !disabled.iter().any(|name| name == "NodeTuning")
    }

    /// Whether Cluster API makes the machines. Otherwise the user boots them with the user data.
    pub fn has_machines(&self) -> bool {
        self.spec.platform.kind != PlatformKind::None && !self.object.platform().is_upi()
    }
}

/// The HostedCluster that a pool names, whether or not it exists.
pub fn cluster_of(pool: &Live<NodePool>) -> Subject {
    Subject::new(pool.namespace(), &pool.spec.cluster_name)
}

pub fn plane_of(hosted_cluster: &Subject) -> String {
    control_plane_namespace(&hosted_cluster.namespace, &hosted_cluster.name)
}

pub fn annotated<V>(mut objects: Vec<Live<V>>, key: &str) -> Vec<Live<V>> {
    objects.retain(|object| object.annotation(NODE_POOL) == Some(key));
    objects
}

fn entry(
    objects: &dyn Lister,
    namespace: &str,
    id: &ObjectId,
    key: &str,
) -> Result<Vec<u8>, Blocked> {
    let found: Live = objects
        .get(id)
        .ok_or_else(|| Blocked::invalid(format!("{id} is missing from namespace {namespace}")))?;
    found
        .entry(key)
        .ok_or_else(|| Blocked::invalid(format!("{id} has no entry {key}")))
}

/// A pool's tokens and user data. The control plane's many other Secrets are not read.
pub fn secrets_of(plane: Namespace, key: &str) -> Vec<Live> {
    let candidates = plane.names(kinds::SECRET).into_iter();
    let ours = candidates.filter(|name| names::is_token(name) || names::is_user_data(name));
    let found = ours.filter_map(|name| plane.get(&kinds::SECRET.named(name)));
    annotated(found.collect(), key)
}
