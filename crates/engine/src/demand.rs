//! Reading what the cache does not hold yet.
//!
//! A fleet's cache knows most Secrets only by name, and just after the start it lacks whole kinds.
//! A read cannot wait, so it notes what it missed. The pass is then dropped before it can act on
//! that read, and starts again once the objects are there.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use futures::future::try_join_all;

use crate::cache::Store;
use crate::object::Fields;
use crate::requests::Request;
use crate::{Cluster, Kind, Namespace, ObjectId, RequestError, Watch};

/// Up to this many objects of a kind are read one by one, and more by a list.
const FEW: usize = 3;
/// A pass that misses more reads across the fleet, for which the lists of whole kinds are quicker.
const MANY: usize = 16;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    Object(String, ObjectId),
    /// Every object of the kind in a namespace.
    All(String, &'static Kind),
    /// Everything in a control plane's namespace.
    Namespace(String),
    /// The first list of the kind.
    Listed(&'static Kind),
}

#[derive(Default)]
struct Demands {
    missed: BTreeSet<Demand>,
    /// These count as current for the rest of the pass, or an object that keeps changing would never let it end.
    met: BTreeSet<Demand>,
}

tokio::task_local! {
    static DEMANDS: RefCell<Demands>;
}

impl Demand {
    /// Outside a pass, a read gets what there is.
    pub fn note(self) {
        let mut covering = vec![self.clone()];
        if let Self::Object(namespace, ObjectId { kind, .. }) | Self::All(namespace, kind) = &self {
            covering.push(Self::All(namespace.clone(), kind));
            covering.push(Self::Namespace(namespace.clone()));
        }
        let _ = DEMANDS.try_with(|demands| {
            let mut demands = demands.borrow_mut();
            if !covering.iter().any(|one| demands.met.contains(one)) {
                demands.missed.insert(self);
            }
        });
    }
}

/// Whether this pass has read something wrongly, and is about to start again.
pub fn has_missed() -> bool {
    DEMANDS.try_with(|demands| !demands.borrow().missed.is_empty()) == Ok(true)
}

pub async fn halt_if_missed() {
    if has_missed() {
        pending().await
    }
}

impl Cluster {
    /// Runs `work`, and again for as long as it reads what has to be fetched first. `namespace` is
    /// where it is likely to read.
    pub(crate) async fn supplying<F: Future>(
        &self,
        namespace: &str,
        work: impl Fn() -> F,
    ) -> Result<F::Output, RequestError> {
        let mut demands = Demands::default();
        if !self.lacking_in(namespace).is_empty() && self.is_of_a_tenant(namespace) {
            demands.missed.insert(Demand::Namespace(namespace.into()));
        }
        loop {
            let missed = std::mem::take(&mut demands.missed).into_iter();
            let missed = BTreeSet::from_iter(missed.map(|demand| self.widened(demand)));
            if demands.met.len() + missed.len() > MANY {
                self.until_listed(self.fleet.bulky).await;
            }
            for some in Vec::from_iter(&missed).chunks(MANY) {
                try_join_all(some.iter().map(|demand| self.meet(demand))).await?;
            }
            demands.met.extend(missed);
            let attempt = DEMANDS.scope(demands.into(), async {
                let mut work = pin!(work());
                let outcome = poll_fn(|context| match work.as_mut().poll(context) {
                    _ if has_missed() => Poll::Ready(None),
                    progress => progress.map(Some),
                });
                outcome.await.ok_or_else(|| DEMANDS.with(RefCell::take))
            });
            match attempt.await {
                Ok(outcome) => return Ok(outcome),
                Err(so_far) => demands = so_far,
            }
        }
    }

    pub(crate) fn is_of_a_tenant(&self, namespace: &str) -> bool {
        (self.fleet.tenant_of)(self, namespace).is_some()
    }

    /// Nothing in a control plane's namespace is foreign, and a pass reads most of it.
    fn widened(&self, demand: Demand) -> Demand {
        match demand {
            Demand::Object(namespace, _) | Demand::All(namespace, _)
                if self.is_of_a_tenant(&namespace) =>
            {
                Demand::Namespace(namespace)
            }
            other => other,
        }
    }

    async fn meet(&self, demand: &Demand) -> Result<(), RequestError> {
        match demand {
            Demand::Object(namespace, id) => self.namespace(namespace).load(id).await,
            Demand::All(namespace, kind) => self.namespace(namespace).load_all(kind).await,
            Demand::Namespace(namespace) => {
                let kinds = self.lacking_in(namespace).into_iter();
                let namespace = self.namespace(namespace);
                try_join_all(kinds.map(|kind| namespace.load_lacking(kind))).await?;
                Ok(())
            }
            Demand::Listed(kind) => {
                self.until_listed(&[kind]).await;
                Ok(())
            }
        }
    }

    /// The watch of a kind whose first list is not whole yet.
    pub(crate) fn awaited(&self, kind: &Kind) -> Option<Watch> {
        self.with_store(kind, |store| store.awaited).flatten()
    }

    async fn until_listed(&self, kinds: &[&Kind]) {
        let is_whole = |kind: &&Kind| self.awaited(kind).is_none();
        let mut lists = self.is_listed.subscribe();
        let _ = lists.wait_for(|_| kinds.iter().all(is_whole)).await;
    }
}

impl Namespace<'_> {
    async fn load_lacking(&self, kind: &'static Kind) -> Result<(), RequestError> {
        let few = |store: &mut Store| {
            let ids = Vec::from_iter(store.unread(self.name).map(|name| kind.named(name)));
            (store.awaited.is_none() && ids.len() <= FEW).then_some(ids)
        };
        match self.cluster.with_store(kind, few).flatten() {
            Some(ids) => (try_join_all(ids.iter().map(|id| self.load(id))).await).map(drop),
            None => self.load_all(kind).await,
        }
    }

    async fn load(&self, id: &ObjectId) -> Result<(), RequestError> {
        // No object has such a name, and the pass has a better message for that.
        let Ok(path) = self.path(id) else {
            return Ok(());
        };
        let found = match self.cluster.send(&path, Request::Get).await {
            Err(error) if error.is_not_found() => None,
            answer => Some(self.cluster.entry(id.kind, &mut answer?)),
        };
        self.cluster.with_store(id.kind, |store| match found {
            Some(entry) => store.loaded(entry),
            None => store.forget_content(self.name, &id.name),
        });
        Ok(())
    }

    async fn load_all(&self, kind: &'static Kind) -> Result<(), RequestError> {
        let Ok(collection) = self.collection(kind) else {
            return Ok(());
        };
        let watch = self.cluster.awaited(kind).unwrap_or(Watch::all(kind));
        let path = format!("{collection}?{}", watch.query());
        let mut list = self.cluster.send(&path, Request::Get).await?;
        let version = list["metadata"]["resourceVersion"].text().parse();
        let items = list["items"].as_array_mut().into_iter().flatten();
        let entries = items.map(|item| self.cluster.entry(kind, item)).collect();
        self.cluster.with_store(kind, |store| {
            store.loaded_all(self.name, version.unwrap_or_default(), entries)
        });
        Ok(())
    }
}
