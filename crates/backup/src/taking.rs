//! Taking a backup that can be restored: a snapshot that two members agree on, and every key that it needs.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_engine::Namespace;
use hostplane_etcd::records::Records;
use hostplane_runtime::describe;

use crate::archive::check_sum;
use crate::sealed::{Opened, Sealer};
use crate::{Contents, Draft, Key};

const ROUNDS: u32 = 4;
const PAUSE: Duration = Duration::from_secs(2);

/// The ways to an etcd's members.
pub trait Members {
    /// Those to ask now, the most promising first.
    fn names(&self) -> impl Future<Output = anyhow::Result<Vec<String>>>;

    /// It must hold every write that was acknowledged before the call.
    fn snapshot(
        &self,
        name: &str,
        output: &mut (dyn Write + Send),
    ) -> impl Future<Output = anyhow::Result<()>>;
}

pub struct Taken {
    pub file: File,
    pub contents: Contents,
    /// What was wrong with members whose data is not in it.
    pub faults: Vec<String>,
}

/// The files are put together in `folder`, and have no names.
pub async fn take(
    home: Namespace<'_>,
    name: &str,
    key: &Key,
    members: &impl Members,
    folder: &Path,
) -> anyhow::Result<Taken> {
    for _ in 0..ROUNDS {
        let before = Contents::collect(home, name).await?;
        let (mut snapshot, faults) = agreed_snapshot(members, folder).await?;
        // The snapshot may need a key that came meanwhile, or one that went.
        let contents = Contents {
            taken_at: before.taken_at,
            ..Contents::collect(home, name).await?
        };
        if contents.has_the_keys_of(&before) {
            let mut draft = Draft::new(scratch(folder)?, key, &contents)?;
            io::copy(snapshot.reader(), draft.snapshot()).context("cannot write the backup")?;
            return Ok(Taken {
                file: draft.finish(key)?.0,
                contents,
                faults,
            });
        }
    }
    bail!("the cluster's keys keep changing")
}

struct Copy {
    member: String,
    snapshot: Opened,
    records: Records,
}

/// A snapshot in which every record is sound and, if another member gives one too, the same as there.
/// With it comes what was wrong with other members.
pub async fn agreed_snapshot(
    members: &impl Members,
    folder: &Path,
) -> anyhow::Result<(Opened, Vec<String>)> {
    let (mut copies, mut damaged, mut unanswered) = (Vec::<Copy>::new(), Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        if round > 0 {
            tokio::time::sleep(PAUSE * round).await;
        }
        let mut names = match members.names().await {
            Ok(names) => names,
            Err(error) => {
                unanswered = vec![describe(&*error)];
                continue;
            }
        };
        let has_none = names.is_empty() && copies.is_empty();
        names.retain(|name| {
            copies.iter().all(|copy| copy.member != *name)
                && damaged.iter().all(|(known, _)| known != name)
        });
        unanswered = Vec::from_iter(has_none.then(|| "no member of etcd runs".to_owned()));
        for member in names {
            let snapshot = match fetch(members, &member, folder).await {
                Ok(snapshot) => snapshot,
                Err(error) => {
                    unanswered.push(format!("{member}: {}", describe(&*error)));
                    continue;
                }
            };
            let copy = match Records::read(&snapshot) {
                Ok(records) => Copy {
                    member,
                    snapshot,
                    records,
                },
                Err(error) => {
                    damaged.push((member, describe(&*error)));
                    continue;
                }
            };
            // One from before the last compaction can no longer be compared, and is taken again.
            for outdated in copies.extract_if(.., |earlier| {
                earlier.records.revision < copy.records.compacted
            }) {
                unanswered.push(format!("{}: its snapshot took too long", outdated.member));
            }
            for index in 0..copies.len() {
                if agree(&copies[index], &copy)? {
                    copies.remove(index);
                    damaged.extend(
                        copies
                            .into_iter()
                            .map(|odd| (odd.member, "its data differs from the others'".into())),
                    );
                    return Ok((copy.snapshot, told(damaged, Vec::new())));
                }
            }
            copies.push(copy);
        }
        if unanswered.is_empty() {
            break;
        }
    }
    let faults = told(damaged, unanswered);
    let names: Vec<_> = copies.iter().map(|copy| copy.member.as_str()).collect();
    ensure!(
        copies.len() < 2,
        "the data of {} differs, and no other member tells which is right",
        names.join(" and ")
    );
    let copy = copies
        .pop()
        .with_context(|| format!("no snapshot could be taken: {}", faults.join("; ")))?;
    Ok((copy.snapshot, faults))
}

fn told(damaged: Vec<(String, String)>, unanswered: Vec<String>) -> Vec<String> {
    damaged
        .into_iter()
        .map(|(member, why)| format!("{member}: {why}"))
        .chain(unanswered)
        .collect()
}

/// At the last revision that both have.
fn agree(one: &Copy, other: &Copy) -> anyhow::Result<bool> {
    let (earlier, later) = if one.records.revision <= other.records.revision {
        (one, other)
    } else {
        (other, one)
    };
    Ok(
        Records::read_until(&later.snapshot, earlier.records.revision)?.keys
            == earlier.records.keys,
    )
}

/// Under a key that is never stored, so that no plain copy stays on this machine's disk.
async fn fetch(members: &impl Members, name: &str, folder: &Path) -> anyhow::Result<Opened> {
    let (file, key) = (scratch(folder)?, Key::generate()?);
    let mut sealer = Sealer::new(BufWriter::new(file.try_clone()?), &key)?;
    members.snapshot(name, &mut sealer).await?;
    sealer.finish()?;
    let mut snapshot = Opened::new(file, &key)?;
    check_sum(&mut snapshot).map(|()| snapshot)
}

pub(crate) fn scratch(folder: &Path) -> anyhow::Result<File> {
    tempfile::tempfile_in(folder)
        .with_context(|| format!("cannot make a file in {}", folder.display()))
}
