//! The hash by which the guest knows its first administrator.

use bcrypt::Version;
use hostplane_engine::{Cluster, Namespace, kinds};
use parking_lot::Mutex;

/// Go's default.
const COST: u32 = 10;

/// Remembers the last password and its hash, since checking one is slow on purpose.
#[derive(Default)]
pub struct Hasher(Mutex<Option<(Vec<u8>, String)>>);

impl Hasher {
    /// `None` without a password. The guest's hash is kept while it fits.
    pub async fn hash(
        &self,
        home: Namespace<'_>,
        inside: &Cluster,
    ) -> anyhow::Result<Option<String>> {
        let entry =
            |place: Namespace, name, key| place.get::<()>(&kinds::SECRET.named(name))?.entry(key);
        let Some(password) = entry(home, "kubeadmin-password", "password") else {
            return Ok(None);
        };
        if let Some((_, hash)) = self
            .0
            .lock()
            .as_ref()
            .filter(|(known, _)| *known == password)
        {
            return Ok(Some(hash.clone()));
        }
        let present = entry(inside.namespace("kube-system"), "kubeadmin", "kubeadmin")
            .and_then(|hash| String::from_utf8(hash).ok());
        let known = tokio::task::spawn_blocking(move || {
            fitting(&password, present).map(|hash| (password, hash))
        })
        .await??;
        Ok(Some(self.0.lock().insert(known).1.clone()))
    }
}

fn fitting(password: &[u8], present: Option<String>) -> anyhow::Result<String> {
    // The guest's administrator could name a cost that takes days.
    let is_cheap = |hash: &String| {
        hash.parse::<bcrypt::HashParts>()
            .is_ok_and(|parts| parts.get_cost() <= COST + 4)
    };
    match present
        .filter(is_cheap)
        .filter(|hash| bcrypt::verify(password, hash).unwrap_or(false))
    {
        Some(hash) => Ok(hash),
        None => Ok(
            bcrypt::hash_with_salt(password, COST, hostplane_pki::random_bytes()?)?
                .format_for_version(Version::TwoA),
        ),
    }
}
