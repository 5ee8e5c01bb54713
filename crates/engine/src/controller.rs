//! What the engine asks of a controller.

use std::time::Duration;

use futures::future::BoxFuture;

use crate::{Cluster, Live, Namespace, ObjectId, Watch};

/// What one pass is about. No two passes of a controller over one subject overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub namespace: String,
    pub name: String,
}

impl Subject {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// From `NAMESPACE/NAME`, as annotations point to objects in other namespaces.
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once('/')
            .map(|(namespace, name)| Self::new(namespace, name))
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A controller whose subjects are single objects, which may reach into any namespace.
pub trait Reconciler: Send + Sync + 'static {
    /// The label `controller` of metrics.
    const NAME: &'static str;

    fn watches(&self) -> Vec<Watch>;

    /// The passes that are due because an object of a watched kind came, changed or went. At the
    /// start, every cached object that [`Self::starts_from`] counts as changed.
    fn affected(&self, cluster: &Cluster, changed: &Live) -> Vec<Subject>;

    /// Those objects must lead to every subject. To read all of a fleet's would take minutes.
    fn starts_from(&self, _object: &ObjectId) -> bool {
        true
    }

    /// One pass. It returns how soon the next is due even if nothing changes.
    fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> impl Future<Output = anyhow::Result<Option<Duration>>> + Send;

    /// Whether the pass that the last one asked for, `rested` ago, would find nothing to do. It is
    /// asked only while nothing has changed, and again after each further wait.
    fn may_rest(
        &self,
        _cluster: &Cluster,
        _subject: &Subject,
        _rested: Duration,
    ) -> impl Future<Output = bool> + Send {
        async { false }
    }
}

/// A controller whose subject is a whole namespace: any change in it starts a pass.
pub trait Controller: Send + Sync + 'static {
    /// The label `controller` of metrics.
    const NAME: &'static str;

    fn watches(&self) -> Vec<Watch>;

    /// One pass. It returns how soon the next is due even if nothing changes.
    fn reconcile(
        &self,
        namespace: Namespace<'_>,
    ) -> impl Future<Output = anyhow::Result<Option<Duration>>> + Send;

    /// As [`Reconciler::may_rest`].
    fn may_rest(
        &self,
        _namespace: Namespace<'_>,
        _rested: Duration,
    ) -> impl Future<Output = bool> + Send {
        async { false }
    }
}

/// Runs a [`Controller`] beside [`Reconciler`]s.
pub struct PerNamespace<C>(pub C);

impl<C: Controller> Reconciler for PerNamespace<C> {
    const NAME: &'static str = C::NAME;

    fn watches(&self) -> Vec<Watch> {
        self.0.watches()
    }

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        vec![Subject::new(changed.namespace(), "")]
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        self.0
            .reconcile(cluster.namespace(&subject.namespace))
            .await
    }

    async fn may_rest(&self, cluster: &Cluster, subject: &Subject, rested: Duration) -> bool {
        self.0
            .may_rest(cluster.namespace(&subject.namespace), rested)
            .await
    }
}

pub(crate) type Due<'a> = BoxFuture<'a, anyhow::Result<Option<Duration>>>;

/// A [`Reconciler`] of any type, so that the queue is compiled once.
pub(crate) trait Erased: Send + Sync {
    fn concerned(&self, cluster: &Cluster, changed: &Live) -> Vec<Subject>;
    fn reads_at_start(&self, object: &ObjectId) -> bool;
    fn pass<'a>(&'a self, cluster: &'a Cluster, subject: &'a Subject) -> Due<'a>;
    fn rests<'a>(
        &'a self,
        cluster: &'a Cluster,
        subject: &'a Subject,
        rested: Duration,
    ) -> BoxFuture<'a, bool>;
}

impl<R: Reconciler> Erased for R {
    fn concerned(&self, cluster: &Cluster, changed: &Live) -> Vec<Subject> {
        self.affected(cluster, changed)
    }

    fn reads_at_start(&self, object: &ObjectId) -> bool {
        self.starts_from(object)
    }

    fn pass<'a>(&'a self, cluster: &'a Cluster, subject: &'a Subject) -> Due<'a> {
        Box::pin(self.reconcile(cluster, subject))
    }

    fn rests<'a>(
        &'a self,
        cluster: &'a Cluster,
        subject: &'a Subject,
        rested: Duration,
    ) -> BoxFuture<'a, bool> {
        Box::pin(self.may_rest(cluster, subject, rested))
    }
}
