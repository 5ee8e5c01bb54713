//! Requests to the management cluster, with errors that name the cause.

use anyhow::{Context, anyhow, ensure};
use hostplane_api::hosted_cluster::control_plane_namespace;
use hostplane_engine::{
    Cluster, Kind, Live, Manifest, Metrics, Namespace, ObjectId, Patch, RequestError, kinds,
};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use serde::Serialize;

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

    pub async fn find(&self, namespace: &str, id: &ObjectId) -> anyhow::Result<Option<Live>> {
        let found = self.cluster.namespace(namespace).fetch(id).await;
        let found = found.map_err(|error| self.explain(error, format!("read {id}")))?;
        if found.is_none() {
            self.require(id.kind).await?;
        }
        Ok(found)
    }

    /// From the command's namespace.
    pub async fn get(&self, id: &ObjectId) -> anyhow::Result<Live> {
        let namespace = &self.namespace;
        self.find(namespace, id)
            .await?
            .with_context(|| format!("{id} not found in namespace {namespace}"))
    }

    /// The namespace `""` stands for all of them.
    pub async fn list(&self, namespace: &str, kind: &'static Kind) -> anyhow::Result<Vec<Live>> {
        let list = self.cluster.namespace(namespace).fetch_all(kind).await;
        self.listed(kind, list).await
    }

    /// Those of the command's namespace that a label selector matches.
    pub async fn select(&self, kind: &'static Kind, selector: &str) -> anyhow::Result<Vec<Live>> {
        let list = self.home().fetch_selected(kind, selector).await;
        self.listed(kind, list).await
    }

    async fn listed(
        &self,
        kind: &Kind,
        list: Result<Vec<Live>, RequestError>,
    ) -> anyhow::Result<Vec<Live>> {
        let list = list.map_err(|error| self.explain(error, format!("list {}s", kind.name)))?;
        if list.is_empty() {
            self.require(kind).await?;
        }
        Ok(list)
    }

    /// The objects of this name, in every namespace.
    pub async fn list_named(&self, kind: &'static Kind, name: &str) -> anyhow::Result<Vec<Live>> {
        let list = self.cluster.root().fetch_named(kind, name).await;
        list.map_err(|error| self.explain(error, format!("list {}s", kind.name)))
    }

    /// By server-side apply, in the command's namespace.
    pub async fn apply(&self, manifest: &Manifest) -> anyhow::Result<()> {
        let applied = self.home().direct().apply(manifest).await;
        applied.map_err(|error| self.explain(error, format!("apply {}", manifest.id)))
    }

    pub async fn create(&self, manifest: Manifest) -> anyhow::Result<Live> {
        self.create_in(&self.namespace, manifest).await
    }

    pub async fn create_in(&self, namespace: &str, manifest: Manifest) -> anyhow::Result<Live> {
        let action = format!("create {}", manifest.id);
        let created = self.place(namespace).direct().create(manifest).await;
        created.map_err(|error| self.explain(error, action))
    }

    /// An object of that name that exists stays as it is.
    pub async fn create_if_absent(
        &self,
        namespace: &str,
        manifest: Manifest,
    ) -> anyhow::Result<()> {
        match self.create_in(namespace, manifest).await {
            Err(error) if refusal(&error) != Some(409) => Err(error),
            _ => Ok(()),
        }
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
    pub async fn change(&self, namespace: &str, id: &ObjectId, patch: Patch) -> anyhow::Result<()> {
        let patched = self.place(namespace).direct().patch_named(id, patch).await;
        patched.map_err(|error| self.explain(error, format!("change {id}")))
    }

    /// It fails if the object has changed since it was read.
    pub async fn patch(&self, live: &Live, patch: Patch) -> anyhow::Result<()> {
        let patched = self
            .place(live.namespace())
            .direct()
            .patch(live, patch)
            .await;
        patched.map_err(|error| self.explain(error, format!("change {}", live.id())))
    }

    pub async fn delete<V>(&self, live: &Live<V>) -> anyhow::Result<()> {
        let deleted = self.place(live.namespace()).direct().delete(live).await;
        deleted.map_err(|error| self.explain(error, format!("delete {}", live.id())))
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
        let bytes = secret.entry(entry);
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

/// For an object that is printed as well as created.
pub fn in_namespace(manifest: Manifest, namespace: &str) -> Manifest {
    let namespace = manifest.id.kind.is_namespaced.then(|| namespace.into());
    manifest.set(metadata(ObjectMeta {
        namespace,
        ..ObjectMeta::default()
    }))
}

/// A patch that fails on a later object of the same name.
pub fn only_for(live: &Live) -> Patch {
    let uid = Some(live.uid().into());
    metadata(ObjectMeta {
        uid,
        ..ObjectMeta::default()
    })
}

fn metadata(metadata: ObjectMeta) -> Patch {
    #[derive(Serialize)]
    struct Fields {
        metadata: ObjectMeta,
    }
    Patch::of(&Fields { metadata })
}
