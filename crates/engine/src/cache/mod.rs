//! What is known of one kind, as compact JSON.

mod entry;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use hostplane_runtime::heap;

pub use self::entry::Entry;
use self::entry::{Address, address};
use self::text::Models;
use crate::Watch;

/// Up to this many objects of a kind are not worth the time that packing them takes.
const FEW: usize = 64;
/// Moving entries apart takes a thread and a walk over the store, so it waits for this many, and for one in [`MOVED_SHARE`].
const FEWEST_MOVED: usize = 256;
const MOVED_SHARE: usize = 32;

#[derive(Default)]
pub struct Store {
    entries: BTreeMap<Address, Box<Entry>>,
    /// Where the watch tells only of names: the versions that are newer than their entries, or have none.
    unread: BTreeMap<Address, u64>,
    /// Until its first list is whole, the store has only what passes have asked for.
    pub awaited: Option<Watch>,
    /// The newest resource version that the watch has delivered.
    seen: u64,
    models: Models,
    stored_since_move: usize,
}

fn within<'a, T>(
    all: &'a BTreeMap<Address, T>,
    namespace: &str,
) -> impl Iterator<Item = (&'a Address, &'a T)> + use<'a, T> {
    // `0` is the character after `/`.
    let (first, beyond) = (address(namespace, ""), [namespace, "0"].concat());
    all.range::<str, _>((Bound::Included(&*first), Bound::Excluded(&*beyond)))
}

fn parts(address: &Address) -> (&str, &str) {
    address.split_once('/').unwrap_or_default()
}

impl Store {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Entry> {
        self.entries
            .get(&*address(namespace, name))
            .map(Box::as_ref)
    }

    pub fn list(&self, namespace: &str) -> impl Iterator<Item = &Entry> {
        within(&self.entries, namespace).map(|(_, entry)| &**entry)
    }

    /// The names of the objects whose present content is not here.
    pub fn unread(&self, namespace: &str) -> impl Iterator<Item = &str> {
        within(&self.unread, namespace).map(|(address, _)| parts(address).1)
    }

    pub fn lacks(&self, namespace: &str, name: &str) -> bool {
        self.awaited.is_some()
            || !self.unread.is_empty() && self.unread.contains_key(&*address(namespace, name))
    }

    pub fn lacks_any(&self, namespace: &str) -> bool {
        self.awaited.is_some() || self.unread(namespace).next().is_some()
    }

    /// Also of the unread ones.
    pub fn names(&self, namespace: &str) -> BTreeSet<&str> {
        let read = self.list(namespace).map(Entry::name);
        read.chain(self.unread(namespace)).collect()
    }

    pub fn has(&self, namespace: &str, name: &str) -> bool {
        self.knows(&address(namespace, name))
    }

    fn knows(&self, address: &str) -> bool {
        self.entries.contains_key(address) || self.unread.contains_key(address)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        (self.entries.keys().chain(self.unread.keys())).map(|address| parts(address).0)
    }

    /// The watch tells of a version, and not of its content.
    pub fn noticed(&mut self, namespace: &str, name: &str, version: u64) {
        self.seen = self.seen.max(version);
        let address = address(namespace, name);
        match self.entries.get_mut(&*address) {
            Some(present) if present.version >= version => {
                present.is_unannounced &= present.version > version
            }
            _ => drop(self.unread.insert(address.into(), version)),
        }
    }

    /// Whether the watch has told of this version.
    pub fn has_announced(&self, namespace: &str, name: &str, version: u64) -> bool {
        self.unread.get(&*address(namespace, name)) == Some(&version)
            || (self.get(namespace, name))
                .is_some_and(|entry| entry.version == version && !entry.is_unannounced)
    }

    /// Takes a list that was only [`Self::noticed`]. Tells `gone` of the objects that it lacks,
    /// with the entries of those that have one.
    pub fn listed_names(
        &mut self,
        listing: Self,
        mut gone: impl FnMut(&str, &str, Option<&Entry>),
    ) {
        let known = self.entries.keys().chain(self.unread.keys());
        let unlisted = known.filter(|address| !listing.unread.contains_key(*address));
        for address in BTreeSet::from_iter(unlisted.cloned()) {
            let (namespace, name) = parts(&address);
            gone(namespace, name, self.entries.remove(&address).as_deref());
        }
        (self.unread, self.seen, self.awaited) = (listing.unread, listing.seen, None);
        for entry in self.entries.values_mut() {
            let listed = self.unread.get(&entry.address).copied();
            entry.is_unannounced = listed < Some(entry.version);
            if listed <= Some(entry.version) {
                self.unread.remove(&entry.address);
            }
        }
    }

    /// Takes in an object that a pass has missed.
    pub fn loaded(&mut self, entry: Entry) {
        if !self.has_announced(entry.namespace(), entry.name(), entry.version) {
            return self.answered(entry);
        }
        self.insert(entry);
    }

    /// The same for all that a namespace had at `version`.
    pub fn loaded_all(&mut self, namespace: &str, version: u64, entries: Vec<Entry>) {
        let listed = BTreeSet::from_iter(entries.iter().map(|entry| &entry.address));
        let gone = (self.list(namespace))
            .filter(|entry| entry.version <= version && !listed.contains(&entry.address));
        for address in Vec::from_iter(gone.map(|entry| entry.address.clone())) {
            self.entries.remove(&address);
        }
        entries.into_iter().for_each(|entry| self.loaded(entry));
    }

    pub fn watched(&mut self, entry: Entry) {
        self.seen = self.seen.max(entry.version);
        self.insert(entry);
    }

    pub fn watched_deletion(&mut self, entry: &Entry) {
        self.seen = self.seen.max(entry.version);
        self.unread.remove(&entry.address);
        if self
            .entries
            .get(&entry.address)
            .is_some_and(|present| present.version <= entry.version)
        {
            self.entries.remove(&entry.address);
        }
    }

    /// Tells `changed` of each object that came, changed or went since the last list.
    pub fn listed(&mut self, listing: Self, mut changed: impl FnMut(&Entry)) {
        let mut earlier = std::mem::replace(self, listing).entries;
        for entry in self.entries.values_mut() {
            let before = earlier.remove(&entry.address);
            // Our own answers are in the cache before any watch has told of them.
            if before
                .as_ref()
                .is_none_or(|before| before.version != entry.version || before.is_unannounced)
            {
                changed(entry);
            }
            entry.inherit(before.as_deref());
        }
        earlier.values().for_each(|entry| changed(entry));
    }

    /// The next list tells of every object.
    pub fn announce_again(&mut self) {
        for entry in self.entries.values_mut() {
            entry.is_unannounced = true;
        }
    }

    /// Takes in the answer to a request, so that the next read need not wait for the watch. If the
    /// watch is already past it, the object may since have been deleted, and is not brought back.
    pub fn answered(&mut self, entry: Entry) {
        if entry.version >= self.seen || self.knows(&entry.address) {
            self.insert(Entry {
                is_unannounced: true,
                ..entry
            });
        }
    }

    pub fn forget(&mut self, namespace: &str, name: &str) {
        self.unread.remove(&*address(namespace, name));
        self.forget_content(namespace, name);
    }

    /// The name stays until the watch has told of its end, since it may be that of a newer object.
    pub fn forget_content(&mut self, namespace: &str, name: &str) {
        self.entries.remove(&*address(namespace, name));
    }

    fn insert(&mut self, mut entry: Entry) {
        if (self.unread.get(&entry.address)).is_some_and(|unread| *unread <= entry.version) {
            self.unread.remove(&entry.address);
        }
        let is_large = self.entries.len() >= FEW;
        let present = self.entries.get_mut(&entry.address);
        match present {
            Some(present) if present.version > entry.version => {
                return present.inherit(Some(&entry));
            }
            // The watch tells of what an answer has brought already.
            Some(present) if present.version == entry.version && entry.version > 0 => {
                present.applied = entry.applied.or(present.applied);
                present.is_unannounced = entry.is_unannounced;
                return;
            }
            _ => {}
        }
        if is_large {
            entry.pack(&mut self.models);
            self.stored_since_move += 1;
        }
        if let Some(present) = present {
            entry.inherit(Some(present));
            **present = Entry {
                address: present.address.clone(),
                ..entry
            };
        } else {
            self.entries.insert(entry.address.clone(), entry.into());
        }
        if self.stored_since_move >= FEWEST_MOVED.max(self.entries.len() / MOVED_SHARE) {
            self.compact();
        }
    }

    /// Moves the entries of a large store that still wait for it, and packs those that came while
    /// it was small. True if there were any.
    pub fn compact(&mut self) -> bool {
        let has_any = self.stored_since_move > 0;
        if has_any {
            for entry in self.entries.values_mut().filter(|entry| !entry.is_apart) {
                entry.pack(&mut self.models);
            }
            self.move_apart();
        }
        has_any
    }

    /// Entries outlive the passes that store them. Left where they were made, they would cut the
    /// heap into so many holes that each allocation of each pass gets slower as the fleet grows.
    fn move_apart(&mut self) {
        self.stored_since_move = 0;
        // The originals are freed on this thread; on the other, the next copy would take their place.
        let _originals = heap::apart(|| {
            let mut originals = Vec::new();
            let moved = std::mem::take(&mut self.entries)
                .into_values()
                .map(|mut entry| {
                    if !entry.is_apart {
                        let copy = Entry {
                            address: (*entry.address).into(),
                            is_apart: true,
                            ..Entry::clone(&entry)
                        };
                        originals.push(std::mem::replace(&mut entry, copy.into()));
                    }
                    (entry.address.clone(), entry)
                });
            self.entries = moved.collect();
            originals
        });
    }
}

#[cfg(test)]
mod tests;
