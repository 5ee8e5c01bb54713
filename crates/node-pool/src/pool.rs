//! What a pass knows from its start.

use hostplane_api::hosted_cluster::control_plane_namespace;
use hostplane_api::node_pool::Spec;
use hostplane_api::workers::NODE_POOL;
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{Cluster, Kind, Namespace, Subject, kinds};
pub use hostplane_release::Profile;
use jiff::Timestamp;
use serde_json::Value;

use crate::names;

/// A NodePool whose HostedCluster is ours and has its namespace.
pub struct Pool<'a> {
    pub object: &'a Value,
    pub spec: &'a Spec,
    pub hosted_cluster: &'a Value,
    pub profile: Profile,
    /// The namespace of the pool and its HostedCluster.
    pub home: Namespace<'a>,
    /// The control plane's namespace, where everything is made.
    pub plane: Namespace<'a>,
    /// `NAMESPACE/NAME`, as the annotation on all that is made says it.
    pub key: String,
    pub now: Timestamp,
}

impl<'a> Pool<'a> {
    pub fn new(
        plane: Namespace<'a>,
        object: &'a Value,
        spec: &'a Spec,
        hosted_cluster: &'a Value,
        now: Timestamp,
    ) -> Self {
        // A mistyped image on the HostedCluster does not reach the control plane.
        let running = plane
            .get(&kinds::CONTROL_PLANE.named(hosted_cluster.name()))
            .unwrap_or_default();
        let specified = hosted_cluster["spec"]["release"]["image"].text();
        let profile = Profile::of(
            running["spec"]["releaseImage"]
                .as_str()
                .unwrap_or(specified),
        );
        let (home, key) = (
            plane.cluster.namespace(object.namespace()),
            Subject::of(object).to_string(),
        );
        Self {
            object,
            spec,
            hosted_cluster,
            profile,
            home,
            plane,
            key,
            now,
        }
    }

    pub fn name(&self) -> &str {
        self.object.name()
    }

    pub fn infra_id(&self) -> &str {
        self.hosted_cluster["spec"]["infraID"].text()
    }

    pub fn pull_secret_name(&self) -> &str {
        self.hosted_cluster["spec"]["pullSecret"]["name"].text()
    }

    pub fn trust_bundle_name(&self) -> &str {
        self.hosted_cluster["spec"]["additionalTrustBundle"]["name"].text()
    }

    /// The HostedCluster's `.dockerconfigjson`.
    pub fn pull_secret(&self) -> Result<Vec<u8>, String> {
        entry(
            self.home,
            kinds::SECRET,
            self.pull_secret_name(),
            hostplane_api::PULL_SECRET_ENTRY,
        )
    }

    /// The objects of a kind that were made for this pool.
    pub fn own(&self, kind: &Kind) -> Vec<Value> {
        annotated(self.plane.list(kind), &self.key)
    }

    pub fn has_node_tuning(&self) -> bool {
        !self.hosted_cluster["spec"]["capabilities"]["disabled"]
            .items()
            .contains(&"NodeTuning".into())
    }

    /// Whether Cluster API makes the machines. Otherwise the user boots them with the user data.
    pub fn has_machines(&self) -> bool {
        let platform = &self.object["spec"]["platform"];
        platform["type"] != "None" && platform["ibmcloud"]["providerType"] != "UPI"
    }
}

/// The HostedCluster that a pool names, whether or not it exists.
pub fn cluster_of(pool: &Value) -> Subject {
    Subject::new(pool.namespace(), pool["spec"]["clusterName"].text())
}

pub fn plane_of(hosted_cluster: &Subject) -> String {
    control_plane_namespace(&hosted_cluster.namespace, &hosted_cluster.name)
}

pub fn find(cluster: &Cluster, kind: &'static Kind, subject: &Subject) -> Option<Value> {
    cluster
        .namespace(&subject.namespace)
        .get(&kind.named(&subject.name))
}

pub fn annotated(mut objects: Vec<Value>, key: &str) -> Vec<Value> {
    objects.retain(|object| object.annotation(NODE_POOL) == Some(key));
    objects
}

/// One entry of a Secret or ConfigMap, or a message that says what is missing.
pub fn entry(
    namespace: Namespace,
    kind: &'static Kind,
    name: &str,
    key: &str,
) -> Result<Vec<u8>, String> {
    let id = kind.named(name);
    let found = namespace
        .get(&id)
        .ok_or_else(|| format!("{id} is missing from namespace {}", namespace.name))?;
    object::data(kind, &found)
        .remove(key)
        .ok_or_else(|| format!("{id} has no entry {key}"))
}

/// A pool's tokens and user data. The control plane's many other Secrets are not read.
pub fn secrets_of(plane: Namespace, key: &str) -> Vec<Value> {
    let candidates = plane.names(kinds::SECRET).into_iter();
    let ours = candidates.filter(|name| names::is_token(name) || names::is_user_data(name));
    annotated(
        ours.filter_map(|name| plane.get(&kinds::SECRET.named(name)))
            .collect(),
        key,
    )
}
