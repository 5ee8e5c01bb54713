//! Requests to the management cluster, with errors that name the cause.

use anyhow::{Context, anyhow, ensure};
use hostplane_api::hosted_cluster::control_plane_namespace;
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{Cluster, Kind, Metrics, Namespace, ObjectId, RequestError, kinds};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use serde_json::{Value, json};

use crate::access::Selection;

pub struct Management {
    /// Where the command's HostedClusters and NodePools are.
    pub namespace: String,
    cluster: Cluster,
    pub server: String,
}

impl Management {
    pub async fn connect(selection: Selection, namespace: String) -> anyhow::Result<Self> {
        let (client, server) = selection.connect().await?;
        Ok(Self {
            namespace,
            cluster: Cluster::new(client, Metrics::register(&Default::default())?),
            server,
        })
    }

    pub async fn find(&self, namespace: &str, id: &ObjectId) -> anyhow::Result<Option<Value>> {
        let found = self.cluster.namespace(namespace).fetch(id).await;
        let found = found.map_err(|error| self.explain(error, format!("read {id}")))?;
        if found.is_none() {
            self.require(id.kind).await?;
        }
        Ok(found)
    }

    /// From the command's namespace.
    pub async fn get(&self, id: &ObjectId) -> anyhow::Result<Value> {
        let namespace = &self.namespace;
        self.find(namespace, id)
            .await?
            .with_context(|| format!("{id} not found in namespace {namespace}"))
    }

    /// The namespace `""` stands for all of them.
    pub async fn list(&self, namespace: &str, kind: &Kind) -> anyhow::Result<Vec<Value>> {
        let list = self.cluster.namespace(namespace).fetch_all(kind).await;
        let list = list.map_err(|error| self.explain(error, format!("list {}s", kind.name)))?;
        if list.is_empty() {
            self.require(kind).await?;
        }
        Ok(list)
    }

    /// The objects of this name, in every namespace.
    pub async fn list_named(&self, kind: &Kind, name: &str) -> anyhow::Result<Vec<Value>> {
        let list = self.cluster.root().fetch_named(kind, name).await;
        list.map_err(|error| self.explain(error, format!("list {}s", kind.name)))
    }

    /// By server-side apply, in the command's namespace.
    pub async fn apply(&self, kind: &'static Kind, object: &Value) -> anyhow::Result<()> {
        let id = kind.named(object.name());
        self.home()
            .apply(&id, object)
            .await
            .map_err(|error| self.explain(error, format!("apply {id}")))
    }

    pub async fn create(&self, kind: &'static Kind, object: Value) -> anyhow::Result<Value> {
        self.create_in(&self.namespace, kind, object).await
    }

    pub async fn create_in(
        &self,
        namespace: &str,
        kind: &'static Kind,
        object: Value,
    ) -> anyhow::Result<Value> {
        let action = format!("create {}", kind.named(object.name()));
        self.cluster
            .namespace(namespace)
            .create(kind, object)
            .await
            .map_err(|error| self.explain(error, action))
    }

    /// The command's namespace.
    pub fn home(&self) -> Namespace<'_> {
        self.cluster.namespace(&self.namespace)
    }

    pub fn place<'a>(&'a self, namespace: &'a str) -> Namespace<'a> {
        self.cluster.namespace(namespace)
    }

    pub fn pods(&self, namespace: &str) -> Api<Pod> {
        Api::namespaced(self.cluster.client(), namespace)
    }

    /// A merge patch, on whichever version of the object there is.
    pub async fn change(
        &self,
        namespace: &str,
        id: &ObjectId,
        patch: Value,
    ) -> anyhow::Result<Value> {
        self.patch(
            id.kind,
            &json!({ "metadata": { "namespace": namespace, "name": id.name } }),
            patch,
        )
        .await
    }

    pub async fn patch(
        &self,
        kind: &'static Kind,
        read: &Value,
        patch: Value,
    ) -> anyhow::Result<Value> {
        let patched = self
            .cluster
            .namespace(read.namespace())
            .patch(kind, read, patch)
            .await;
        patched.map_err(|error| self.explain(error, format!("change {}", kind.named(read.name()))))
    }

    pub async fn delete(&self, kind: &'static Kind, read: &Value) -> anyhow::Result<()> {
        let deleted = self
            .cluster
            .namespace(read.namespace())
            .delete(kind, read)
            .await;
        deleted.map_err(|error| self.explain(error, format!("delete {}", kind.named(read.name()))))
    }

    /// One entry of a Secret, as text.
    pub async fn secret_entry(
        &self,
        namespace: &str,
        name: &str,
        entry: &str,
    ) -> anyhow::Result<String> {
        let id = kinds::SECRET.named(name);
        let secret = self.find(namespace, &id).await?;
        let secret = secret.with_context(|| format!("{id} not found in namespace {namespace}"))?;
        let bytes = object::data(id.kind, &secret).remove(entry);
        let bytes = bytes.with_context(|| format!("{id} has no entry {entry}"))?;
        String::from_utf8(bytes).map_err(|_| anyhow!("the entry {entry} of {id} is not text"))
    }

    /// The namespace of a cluster's control plane.
    pub fn inside(&self, cluster: &str) -> String {
        control_plane_namespace(&self.namespace, cluster)
    }

    /// An absent kind and an absent object get the same answer, so discovery has to tell them apart.
    async fn require(&self, kind: &Kind) -> anyhow::Result<()> {
        let is_served = kind.group.is_empty()
            || self
                .cluster
                .serves(kind)
                .await
                .map_err(|error| self.explain(error, "use discovery".into()))?;
        ensure!(
            is_served,
            "the cluster at {} has no CRD for {}; if it is the management cluster, install Hostplane there",
            self.server,
            kind.name
        );
        Ok(())
    }

    fn explain(&self, error: RequestError, action: String) -> anyhow::Error {
        let server = &self.server;
        let context = match &error {
            RequestError::Transport(_) => format!("cannot reach the API server at {server}"),
            RequestError::Timeout | RequestError::NotJson => format!("cannot {action} at {server}"),
            RequestError::Refused { code: 401, .. } => {
                format!("{server} does not accept the credentials")
            }
            _ => format!("cannot {action}"),
        };
        anyhow::Error::new(error).context(context)
    }
}

/// The status code, if the API server refused the request.
pub fn refusal(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref() {
        Some(RequestError::Refused { code, .. }) => Some(*code),
        _ => None,
    }
}
