//! What makes a control plane the one that its workers and kubeconfigs know: its keys and its node ports.

use anyhow::{Context, ensure};
use hostplane_api::upkeep::{ENCRYPTION_CONFIG, ENCRYPTION_KEY, ESTABLISHED_KEYS};
use hostplane_control_plane::certificates::ADMIN_SIGNER;
use hostplane_control_plane::recipes::encryption::{Listing, is_further_key};
use hostplane_control_plane::recipes::succession::origin;
use hostplane_engine::{Data, Namespace, kinds};
use serde::{Deserialize, Serialize};

use crate::{Contents, Saved};

const ENTRY: &str = "identity.json";
/// A Secret holds 1 MiB.
const MAX_BYTES: usize = 1_000_000;

/// Not `Debug`, so that it cannot reach a log.
#[derive(Default, Deserialize, Serialize)]
pub struct Identity {
    /// The names of the keys among `objects`. The rest is what the user put into the namespace.
    established: Vec<String>,
    pub objects: Vec<Saved>,
    pub services: Vec<Saved>,
}

impl Identity {
    pub fn of(contents: &Contents) -> Self {
        let established = contents
            .cluster
            .annotation(ESTABLISHED_KEYS)
            .unwrap_or_default();
        Self {
            established: established.split(',').map(Into::into).collect(),
            objects: contents.keys.clone(),
            services: contents.services.clone(),
        }
    }

    /// What the namespace has now in the place of each of these.
    pub fn counterpart(&self, namespace: Namespace) -> Self {
        let object = |saved: &Saved| Some(Saved::of(&namespace.get::<()>(&saved.id())?));
        let service = |saved: &Saved| {
            let id = kinds::SERVICE.named(saved.name());
            Some(Saved::of_service(&namespace.get::<()>(&id)?))
        };
        Self {
            established: self.established.clone(),
            objects: self.objects.iter().filter_map(object).collect(),
            services: self.services.iter().filter_map(service).collect(),
        }
    }

    /// All but the keys that encrypt, of which a cluster can have any number side by side.
    pub fn exclusive(&self) -> impl Iterator<Item = &Saved> {
        let encrypts = |name: &str| {
            [ENCRYPTION_KEY, ENCRYPTION_CONFIG].contains(&name) || is_further_key(name)
        };
        self.objects
            .iter()
            .filter(move |object| !encrypts(object.name()))
    }

    /// Whether the Secrets whose entries `find` gives are another cluster's. Those that have replaced these are not.
    pub fn is_contradicted(&self, find: impl Fn(&str) -> Option<Data>) -> bool {
        let differs = |key: &Saved| {
            find(key.name()).is_some_and(|other| origin(&other) != origin(&key.data()))
        };
        self.exclusive()
            .filter(|object| self.is_lasting(object))
            .any(differs)
    }

    /// Whether it is a key that tells one cluster from another. `rotate admin` leaves no trace of the former one.
    pub fn is_lasting(&self, object: &Saved) -> bool {
        self.is_key(object) && object.name() != ADMIN_SIGNER.secret
    }

    /// What the API server encrypts Secrets with.
    pub fn encryption(&self) -> Listing {
        let configuration = self
            .objects
            .iter()
            .find(|object| object.name() == ENCRYPTION_CONFIG);
        configuration
            .map(|secret| Listing::read(&secret.data()))
            .unwrap_or_default()
    }

    /// For a Secret. If they do not fit, the user's own objects are left out, and named.
    pub fn into_entries(mut self) -> anyhow::Result<(Data, Vec<String>)> {
        let mut left_out = Vec::new();
        if serde_json::to_vec(&self)?.len() > MAX_BYTES {
            let objects = std::mem::take(&mut self.objects).into_iter();
            (self.objects, left_out) = objects
                .partition(|object| self.is_key(object) || object.name() == ENCRYPTION_CONFIG);
        }
        let json = serde_json::to_vec(&self)?;
        ensure!(
            json.len() <= MAX_BYTES,
            "the cluster's keys exceed {MAX_BYTES} bytes"
        );
        let names = left_out.iter().map(|object| object.id().to_string());
        Ok(([(ENTRY.into(), json)].into(), names.collect()))
    }

    pub fn from_entries(entries: &Data) -> anyhow::Result<Self> {
        // serde's error could quote a key.
        let identity = entries
            .get(ENTRY)
            .and_then(|json| serde_json::from_slice::<Self>(json).ok());
        let are_objects = |identity: &Self| {
            identity
                .objects
                .iter()
                .chain(&identity.services)
                .all(|object| !object.name().is_empty())
        };
        identity
            .filter(are_objects)
            .with_context(|| format!("its entry {ENTRY} is unreadable"))
    }

    fn is_key(&self, object: &Saved) -> bool {
        object.id().kind == kinds::SECRET
            && self.established.iter().any(|name| name == object.name())
    }
}
