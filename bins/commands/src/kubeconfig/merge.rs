//! Adds entries to the user's kubeconfig files, where kubectl would put them.
//!
//! The first file that has a name defines it, and a new name goes into the first file that exists. An
//! entry that is there already is kept or renewed. If it is somebody else's, nothing is written.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::views;
use hostplane_engine::object::Fields;
use hostplane_engine::to_json;
use hostplane_runtime::yaml::Step::{Index, Key};

use super::entries::{Body, Cluster, Context, Entries, Named, User};
use super::file::UserFile;
use crate::output::tell;

const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const LOCK_POLL: Duration = Duration::from_millis(20);

/// What becomes of an entry that has the name of one of ours.
enum Verdict {
    Keep,
    /// These of its fields get our values, and the user's other fields stay.
    Renew(&'static [&'static str]),
    Foreign,
}

struct Files {
    all: Vec<UserFile>,
    /// The one for new entries.
    usual: usize,
    may_overwrite: bool,
}

pub async fn merge(
    entries: &Entries,
    paths: &[PathBuf],
    may_overwrite: bool,
) -> anyhow::Result<()> {
    let started = Instant::now();
    loop {
        let mut files = Files::read(paths, may_overwrite)?;
        files.add(entries)?;
        let Some(lock) = files.save(entries)? else {
            return Ok(());
        };
        ensure!(
            started.elapsed() < LOCK_PATIENCE,
            "another program is changing the kubeconfig; if none runs, remove {}",
            lock.display()
        );
        tokio::time::sleep(LOCK_POLL).await;
    }
}

impl Files {
    fn read(paths: &[PathBuf], may_overwrite: bool) -> anyhow::Result<Self> {
        // Such as /dev/null, or a shell's pipe.
        let is_special = |path: &PathBuf| path.metadata().is_ok_and(|found| !found.is_file());
        let folder = paths.iter().find(|path| path.is_dir());
        ensure!(
            folder.is_none(),
            "{} is a folder, and no kubeconfig",
            folder.cloned().unwrap_or_default().display()
        );
        let paths = paths.iter().filter(|path| !is_special(path));
        let all = paths.map(|path| UserFile::read(path));
        let all = all.collect::<anyhow::Result<Vec<_>>>()?;
        let usual = all.iter().position(UserFile::exists);
        let usual = usual.or(all.len().checked_sub(1));
        Ok(Self {
            usual: usual.context("KUBECONFIG and HOME lead to no file to merge into")?,
            all,
            may_overwrite,
        })
    }

    fn add(&mut self, entries: &Entries) -> anyhow::Result<()> {
        let Entries {
            cluster,
            user,
            context,
        } = entries;
        let is_first = self.all.iter().all(|file| file.document.is_null());
        let file = &mut self.all[self.usual];
        if file.document.is_null() {
            file.set(&[Key("apiVersion")], &"v1".into())?;
            file.set(&[Key("kind")], &"Config".into())?;
        }
        // Otherwise the next command would take the guest for the management cluster.
        if is_first {
            file.set(&[Key("current-context")], &to_json(&context.name))?;
        }
        let is_shared = (self.entries::<Context>())
            .any(|(_, other)| other.body.user == user.name && other.body.cluster != cluster.name);
        self.put(cluster, |found| judge_cluster(found, &cluster.body))?;
        self.put(user, |found| judge_user(found, &user.body, is_shared))?;
        self.put(context, |found| {
            match found.cluster == cluster.name && found.user == user.name {
                true => Verdict::Keep,
                false => Verdict::Foreign,
            }
        })
    }

    /// Each comes with the index of its file, and its index there.
    fn entries<T: Body>(&self) -> impl Iterator<Item = ((usize, usize), Named<T>)> {
        self.all.iter().enumerate().flat_map(|(number, file)| {
            let items = file.document[T::LIST].items().iter().enumerate();
            items.map(move |(index, item)| {
                let (name, body) = (item["name"].text().into(), views::read(&item[T::FIELD]));
                ((number, index), Named { name, body })
            })
        })
    }

    fn put<T: Body>(
        &mut self,
        ours: &Named<T>,
        judge: impl Fn(&T) -> Verdict,
    ) -> anyhow::Result<()> {
        let found = self.entries::<T>().find(|(_, one)| one.name == ours.name);
        let Some(((number, index), found)) = found else {
            let file = &mut self.all[self.usual];
            let end = Index(file.document[T::LIST].items().len());
            return file.set(&[Key(T::LIST), end], &ours.to_json());
        };
        let (file, body) = (&mut self.all[number], to_json(&ours.body));
        let path = [Key(T::LIST), Index(index), Key(T::FIELD)];
        match judge(&found.body) {
            Verdict::Keep => Ok(()),
            Verdict::Renew(fields) => fields
                .iter()
                .try_for_each(|field| file.set(&[&path[..], &[Key(field)]].concat(), &body[field])),
            Verdict::Foreign if self.may_overwrite => file.set(&path, &body),
            Verdict::Foreign => bail!(
                "{} has another {} called {}, so nothing was changed; choose a name with --alias, or replace it with --overwrite",
                file.path.display(),
                T::FIELD,
                ours.name
            ),
        }
    }

    /// Writes no file unless all can be opened. If another program is in the way, it returns the lock's path.
    fn save(&self, entries: &Entries) -> anyhow::Result<Option<PathBuf>> {
        let failure = |file: &UserFile| format!("cannot write {}", file.path.display());
        let mut opened = Vec::new();
        for file in self.all.iter().filter(|file| file.is_changed) {
            let Some(lock) = file.lock().with_context(|| failure(file))? else {
                return Ok(Some(file.lock_path()));
            };
            opened.push((file, file.open().with_context(|| failure(file))?, lock));
        }
        for (file, handle, _lock) in &opened {
            file.save(handle).with_context(|| failure(file))?;
            let path = file.path.display();
            tell(&format!("Updated {path}."));
            let is_open = file.path.metadata()?.mode() & 0o044 != 0;
            if is_open && entries.user.body.client_key_data.is_some() {
                tell(&format!(
                    "Warning: other users may read {path}; chmod 600 stops that."
                ));
            }
        }
        Ok(None)
    }
}

fn judge_cluster(found: &Cluster, ours: &Cluster) -> Verdict {
    // The cluster's own authority comes first. The named certificates after it come and go.
    let root = |cluster: &Cluster| {
        hostplane_pki::public_key_pin(&pem(&cluster.certificate_authority_data)?).ok()
    };
    if found == ours {
        Verdict::Keep
    } else if found.server == ours.server && root(found).is_some() && root(found) == root(ours) {
        Verdict::Renew(&["certificate-authority-data"])
    } else {
        Verdict::Foreign
    }
}

/// A certificate gives way to another for the same person, unless it is used for another cluster too.
fn judge_user(found: &User, ours: &User, is_shared: bool) -> Verdict {
    let person = |user: &User| {
        hostplane_pki::common_name(&pem(user.client_certificate_data.as_ref()?)?).ok()
    };
    let has_key = found.client_key_data.is_some();
    if found == ours {
        Verdict::Keep
    } else if !is_shared && has_key && person(found).is_some() && person(found) == person(ours) {
        Verdict::Renew(&["client-certificate-data", "client-key-data"])
    } else {
        Verdict::Foreign
    }
}

fn pem(encoded: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
}
