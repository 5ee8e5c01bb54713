//! The Secrets and ConfigMaps that a program reads.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_control_plane::certificates::{Bundle, CA, Certificate};
use hostplane_engine::{Manifest, Mount, ObjectId, kinds};
use hostplane_objects::{Container, Volume};

const SECRET_MODE: i32 = 0o640;

/// Asking for a file's path mounts it. A pod sees only the entries that were asked for.
#[derive(Clone, Default)]
pub struct Files(BTreeMap<ObjectId, Usage>);

#[derive(Clone, Default)]
struct Usage {
    entries: BTreeSet<&'static str>,
    is_whole: bool,
    needs_restart: bool,
}

impl Files {
    /// A file that the program reads at its start, so that a change restarts it.
    pub fn read_once(&mut self, source: &ObjectId, entry: &'static str) -> String {
        self.0.entry(source.clone()).or_default().needs_restart = true;
        self.reloaded(source, entry)
    }

    /// A file that the program reads again by itself.
    pub fn reloaded(&mut self, source: &ObjectId, entry: &'static str) -> String {
        self.0
            .entry(source.clone())
            .or_default()
            .entries
            .insert(entry);
        format!("{}/{entry}", directory(source))
    }

    /// The certificate and the key. etcd and Kubernetes reload both serving and client ones.
    pub fn pair(&mut self, certificate: Certificate) -> (String, String) {
        let (id, entries) = (certificate.id(), certificate.entries);
        (
            self.reloaded(&id, entries.certificate),
            self.reloaded(&id, entries.key),
        )
    }

    /// Authorities that the program reads at its start.
    pub fn trust(&mut self, bundle: Bundle) -> String {
        self.read_once(&bundle.id(), CA.certificate)
    }

    /// The folder with every entry, which the program reads at its start.
    pub fn whole(&mut self, source: &ObjectId) -> String {
        let usage = self.0.entry(source.clone()).or_default();
        (usage.is_whole, usage.needs_restart) = (true, true);
        directory(source)
    }

    pub(super) fn mounts(&self) -> Vec<Mount> {
        self.0
            .iter()
            .map(|(id, usage)| Mount {
                source: id.clone(),
                reloaded: !usage.needs_restart,
            })
            .collect()
    }

    pub(super) fn with(mut self, other: &Self) -> Self {
        for (source, more) in &other.0 {
            let usage = self.0.entry(source.clone()).or_default();
            usage.entries.extend(&more.entries);
            usage.is_whole |= more.is_whole;
            usage.needs_restart |= more.needs_restart;
        }
        self
    }

    pub(super) fn volumes(&self) -> impl Iterator<Item = Volume> {
        self.0.iter().map(|(source, usage)| {
            let items = usage.entries.iter().filter(|_| !usage.is_whole);
            Volume::of(source)
                .named(&self.volume_name(source))
                .with(items, |volume, entry| volume.item(entry, entry))
                .when(source.kind == kinds::SECRET, |volume| {
                    volume.mode(SECRET_MODE)
                })
        })
    }

    /// Mounts these in one container, from the volumes of the whole `pod`.
    pub(super) fn mount_in(&self, container: Container, pod: &Self) -> Container {
        container.with(self.0.keys(), |container, source| {
            container.mount_read_only(
                Volume::existing(&pod.volume_name(source)),
                &directory(source),
            )
        })
    }

    fn volume_name(&self, source: &ObjectId) -> String {
        let kind = source.kind.name.to_lowercase();
        let name = format!("{kind}-{}", source.name);
        if name.len() <= 63 && !name.contains('.') {
            name
        } else {
            format!("{kind}{}", self.0.range(..source).count())
        }
    }
}

/// A ConfigMap with one file.
pub fn config_map(name: &str, entry: &str, text: String) -> Manifest {
    Manifest::with_data(
        kinds::CONFIG_MAP,
        name,
        &[(entry.into(), text.into())].into(),
    )
}

fn directory(source: &ObjectId) -> String {
    format!("/etc/hostplane/{}/{}", source.kind.plural, source.name)
}
