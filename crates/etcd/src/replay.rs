//! A new snapshot from an earlier one and the changes since, made without etcd.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Seek;

use anyhow::{Context, ensure};
use prost::Message;

use crate::bolt::{Builder, Database, ReadAt, Visited};
use crate::changes::Change;
use crate::records::{KeyValue, Lease, Records, revision_in};
use crate::snapshot;

/// For a lease that the snapshot lacks. Kubernetes has leases for Events, which it keeps this long.
const USUAL_LEASE_SECONDS: i64 = 3600;

pub type Visitor<'a> = dyn FnMut(Change) -> anyhow::Result<()> + 'a;

/// Changes that can be read more than once.
pub trait History {
    /// In order, each once. It may begin before the snapshot, and go on after the last revision that is wanted.
    fn visit(&mut self, visitor: &mut Visitor) -> anyhow::Result<()>;
}

/// No changes.
impl History for () {
    fn visit(&mut self, _: &mut Visitor) -> anyhow::Result<()> {
        Ok(())
    }
}

/// What tells one put of a key from every other.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Put {
    created: i64,
    changed: i64,
    version: i64,
}

impl Put {
    fn of(record: &KeyValue) -> Self {
        Self {
            created: record.create_revision,
            changed: record.mod_revision,
            version: record.version,
        }
    }
}

pub struct Replay<'a> {
    snapshot: &'a dyn ReadAt,
    /// The snapshot's revision.
    start: u64,
    last: u64,
}

impl<'a> Replay<'a> {
    /// Up to the revision `last`, which may be before the snapshot's. `None` stands for that.
    pub fn new(snapshot: &'a dyn ReadAt, last: Option<u64>) -> anyhow::Result<Self> {
        let Records {
            revision,
            compacted,
            ..
        } = Records::read(snapshot)?;
        let last = last.unwrap_or(revision);
        ensure!(
            last >= compacted,
            "the snapshot holds no state before revision {compacted}"
        );
        Ok(Self {
            snapshot,
            start: revision,
            last,
        })
    }

    /// Writes a snapshot to the empty `output`, with the keys as they were. They keep their revisions
    /// and leases. No earlier value and none of etcd's users is in it, not even in a free page.
    ///
    /// `admit` gets each key, which it may change, and its value. It says whether the key comes along.
    pub fn write(
        &self,
        history: &mut dyn History,
        mut output: &File,
        mut admit: impl FnMut(&mut Vec<u8>, &[u8]) -> anyhow::Result<bool>,
    ) -> anyhow::Result<()> {
        let present = self.present(history)?;
        let (mut builder, mut leases) = (Builder::new(output), BTreeSet::new());
        let mut place = (0, 0_u64);
        let mut add = |Change {
                           mut record,
                           is_deletion,
                       }| {
            let is_present = !is_deletion && present.get(&record.key) == Some(&Put::of(&record));
            if !is_present || !admit(&mut record.key, &record.value)? {
                return Ok(());
            }
            place = match record.mod_revision {
                same if same == place.0 => (same, place.1 + 1),
                next => (next, 0),
            };
            leases.extend(
                Some(record.lease)
                    .filter(|id| *id != 0)
                    .map(i64::to_be_bytes),
            );
            let place = [&place.0.to_be_bytes()[..], b"_", &place.1.to_be_bytes()].concat();
            builder.put(&place, &record.encode_to_vec())
        };
        self.visit_snapshot(&mut add)?;
        self.visit_later(history, &mut add)?;
        builder.end_bucket(b"key")?;

        let mut known = BTreeMap::new();
        self.scan(b"lease", |id, lease| {
            known.insert(id.to_vec(), lease.to_vec());
            Ok(())
        })?;
        for id in leases {
            let usual = || {
                Lease {
                    id: i64::from_be_bytes(id),
                    seconds: USUAL_LEASE_SECONDS,
                }
                .encode_to_vec()
            };
            builder.put(&id, &known.remove(&id[..]).unwrap_or_else(usual))?;
        }
        builder.end_bucket(b"lease")?;
        builder.end_bucket(b"meta")?;
        builder.finish()?;
        output.rewind()?;
        Ok(snapshot::append_checksum(output)?)
    }

    /// Each change must follow from the state before it, so that another etcd's history never passes.
    fn present(&self, history: &mut dyn History) -> anyhow::Result<BTreeMap<Vec<u8>, Put>> {
        let mut present = BTreeMap::new();
        let mut apply = |Change {
                             record,
                             is_deletion,
                         }| match is_deletion {
            true => present.remove(&record.key),
            false => present.insert(record.key.clone(), Put::of(&record)),
        };
        self.visit_snapshot(&mut |change| {
            apply(change);
            Ok(())
        })?;
        let mut reached = self.start;
        self.visit_later(history, &mut |change| {
            let (revision, is_deletion, put) = (
                change.revision(),
                change.is_deletion,
                Put::of(&change.record),
            );
            ensure!(
                (reached..=reached + 1).contains(&revision),
                "the changes after revision {reached} are missing"
            );
            let follows = match apply(change) {
                None => !is_deletion && put.version == 1,
                Some(before) => {
                    is_deletion
                        || (before.created, before.version + 1) == (put.created, put.version)
                }
            };
            ensure!(
                follows,
                "the change of revision {revision} does not follow from those before it"
            );
            reached = revision;
            Ok(())
        })?;
        ensure!(
            reached >= self.last,
            "the changes after revision {reached} are missing"
        );
        Ok(present)
    }

    fn visit_later(&self, history: &mut dyn History, visitor: &mut Visitor) -> anyhow::Result<()> {
        history.visit(
            &mut |change| match (self.start + 1..=self.last).contains(&change.revision()) {
                true => visitor(change),
                false => Ok(()),
            },
        )
    }

    fn visit_snapshot(&self, visitor: &mut Visitor) -> anyhow::Result<()> {
        self.scan(b"key", |place, bytes| {
            if revision_in(place).context("a record is damaged")? > self.last {
                return Ok(());
            }
            visitor(Change {
                record: KeyValue::decode(bytes)?,
                is_deletion: place.get(17..) == Some(b"t"),
            })
        })
    }

    fn scan(
        &self,
        name: &[u8],
        mut visitor: impl FnMut(&[u8], &[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (database, mut visited) = (Database::open(self.snapshot)?, Visited::default());
        let buckets = database.buckets(&mut visited)?;
        let mut named = buckets.iter().filter(|bucket| bucket.key == name);
        named.try_for_each(|bucket| database.scan(bucket, &mut visited, &mut visitor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl History for Vec<Change> {
        fn visit(&mut self, visitor: &mut Visitor) -> anyhow::Result<()> {
            self.iter().cloned().try_for_each(visitor)
        }
    }

    /// Version 0 stands for a deletion.
    fn change((key, create_revision, mod_revision, version): (&str, i64, i64, i64)) -> Change {
        let record = KeyValue {
            key: key.into(),
            create_revision,
            mod_revision,
            version,
            value: vec![1],
            lease: 7,
        };
        Change {
            record,
            is_deletion: version == 0,
        }
    }

    /// From a database without any key.
    fn replayed(changes: &[(&str, i64, i64, i64)], last: u64) -> Result<Vec<Vec<u8>>, String> {
        let [empty, output] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mut builder = Builder::new(&empty);
        builder
            .end_bucket(b"key")
            .and_then(|()| builder.end_bucket(b"meta"))
            .unwrap();
        builder.finish().unwrap();
        let mut history = Vec::from_iter(changes.iter().copied().map(change));
        let replay = Replay::new(&empty, Some(last)).unwrap();
        replay
            .write(&mut history, &output, |_, _| Ok(true))
            .map_err(|error| error.to_string())?;
        Ok(Records::read(&output).unwrap().keys.into_keys().collect())
    }

    #[test]
    fn only_an_unbroken_history_of_the_same_etcd_is_replayed() {
        let whole = [
            ("a", 1, 1, 1),
            ("b", 1, 1, 1),
            ("a", 1, 2, 2),
            ("b", 0, 3, 0),
        ];
        assert_eq!(replayed(&whole, 2), Ok(vec![b"a".into(), b"b".into()]));
        assert_eq!(replayed(&whole, 3), Ok(vec![b"a".into()]));
        let refusal = |changes: &[_], last| replayed(changes, last).unwrap_err();
        assert!(refusal(&whole, 4).contains("after revision 3 are missing"));
        assert!(
            refusal(&[whole[0], whole[1], whole[3]], 3).contains("after revision 1 are missing")
        );
        assert!(refusal(&[whole[0], ("a", 1, 2, 3)], 2).contains("does not follow"));
        assert!(refusal(&[whole[0], ("c", 0, 2, 0)], 2).contains("does not follow"));
    }
}
