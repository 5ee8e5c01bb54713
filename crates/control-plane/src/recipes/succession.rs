//! What each stage of a replacement does to the entries of a key's Secret.

use hostplane_api::succession::{Keys, Stage};
use hostplane_engine::{Data, ObjectId};
use hostplane_pki::{Authority, SigningKey, fingerprint};

use super::signing_key::{self, PRIVATE_ENTRY, PUBLIC_ENTRY};
use super::x509::{authority_entries, credential};
use super::{entries, join_pem, text};
use crate::certificates::{
    CA, ETCD_SIGNER, Entries, IGNITION_SIGNER, KUBERNETES_SIGNERS, METRICS_SERVER_SIGNER, Signer,
    TUNNEL_SIGNER,
};

const NEXT: Entries = Entries {
    certificate: "next.crt",
    key: "next.key",
};
/// The authority before this one, while it is still trusted.
pub const FORMER: &str = "former.crt";
/// Each authority as its predecessor has signed it, the newest first.
const CROSS: &str = "cross.crt";
/// The IDs of the signing keys before this one, the newest first.
const RETIRED: &str = "retired";
/// Of the key that the cluster started with.
const ORIGIN: &str = "origin";
/// A pod that has run through more replacements than this must restart.
const CROSS_CERTIFICATES: usize = 3;
const RETIRED_IDS: usize = 100;

#[derive(Clone, Copy)]
pub enum Key {
    Authority(Signer),
    Signing,
}

impl Key {
    /// A cluster need not have them all.
    pub fn all_of(keys: Keys) -> Vec<Self> {
        let others = [
            ETCD_SIGNER,
            TUNNEL_SIGNER,
            IGNITION_SIGNER,
            METRICS_SERVER_SIGNER,
        ];
        match keys {
            Keys::Authorities => KUBERNETES_SIGNERS
                .into_iter()
                .chain(others)
                .map(Self::Authority)
                .collect(),
            Keys::SigningKey => vec![Self::Signing],
        }
    }

    pub fn id(self) -> ObjectId {
        match self {
            Self::Authority(signer) => signer.id(),
            Self::Signing => signing_key::id(),
        }
    }

    /// All entries at `stage`, from those of the stage before.
    pub fn enter(self, stage: Stage, mut data: Data, now: jiff::Timestamp) -> anyhow::Result<Data> {
        data.insert(ORIGIN.into(), origin(&data));
        let mut changed = match (stage, self) {
            (Stage::Trusting, Self::Authority(signer)) => {
                // Some clients take two authorities of one name for the same.
                let name = format!("{}@{}", signer.common_name, now.as_second());
                let next = Authority::generate(&name, "hostplane", now)?;
                let next = next.credential();
                entries([(NEXT.certificate, &next.certificate), (NEXT.key, &next.key)])
            }
            (Stage::Signing, Self::Authority(_)) => promote_authority(&data)?,
            (Stage::Trusting, Self::Signing) => {
                let next = SigningKey::generate()?;
                let both = join_pem([text(&data, PUBLIC_ENTRY), Ok(next.public)])?;
                entries([(NEXT.key, &next.private), (PUBLIC_ENTRY, &both)])
            }
            (Stage::Signing, Self::Signing) => {
                let former = SigningKey::from_pem(&text(&data, PRIVATE_ENTRY)?)?.id()?;
                let ids = [former]
                    .into_iter()
                    .chain(retired_ids(&data))
                    .take(RETIRED_IDS);
                let ids = Vec::from_iter(ids).join("\n");
                entries([(PRIVATE_ENTRY, &text(&data, NEXT.key)?), (RETIRED, &ids)])
            }
            (Stage::Dropping, Self::Signing) => entries([(
                PUBLIC_ENTRY,
                &SigningKey::from_pem(&text(&data, PRIVATE_ENTRY)?)?.public,
            )]),
            _ => Data::new(),
        };
        data.append(&mut changed);
        data.retain(|entry, _| match stage {
            Stage::Signing => ![NEXT.certificate, NEXT.key].contains(&&**entry),
            Stage::Dropping => entry != FORMER,
            _ => true,
        });
        Ok(data)
    }
}

fn promote_authority(data: &Data) -> anyhow::Result<Data> {
    let (former, next) = (
        Authority::load(credential(data, CA)?)?,
        Authority::load(credential(data, NEXT)?)?,
    );
    let chain = former.cross_sign(&next)? + &cross_certificates(data);
    let chain: String = chain
        .split_inclusive("-----END CERTIFICATE-----\n")
        .take(CROSS_CERTIFICATES)
        .collect();
    let mut data = authority_entries(CA, next.credential());
    data.append(&mut entries([
        (FORMER, &former.credential().certificate),
        (CROSS, &chain),
    ]));
    Ok(data)
}

/// The same for a key and for all that have taken its place, and another for another cluster's.
pub fn origin(data: &Data) -> Vec<u8> {
    let own = || fingerprint(&data.values().flatten().copied().collect::<Vec<_>>()).into();
    data.get(ORIGIN).cloned().unwrap_or_else(own)
}

/// Of an authority's Secret: the certificates that are trusted beside its own.
pub fn also_trusted(data: &Data) -> impl Iterator<Item = String> {
    [NEXT.certificate, FORMER]
        .into_iter()
        .filter_map(|entry| text(data, entry).ok())
}

/// Of an authority's Secret: what leads from it to those before it. A pod reads its `ca.crt` only once.
pub fn cross_certificates(data: &Data) -> String {
    text(data, CROSS).unwrap_or_default()
}

/// Of the signing key's Secret.
pub fn retired_ids(data: &Data) -> Vec<String> {
    text(data, RETIRED)
        .unwrap_or_default()
        .lines()
        .map(Into::into)
        .collect()
}

#[cfg(test)]
mod tests {
    use std::iter::successors;

    use hostplane_pki::{Style, bundle};
    use jiff::Timestamp;

    use super::*;
    use crate::certificates::ROOT;
    use crate::recipes::x509::new_authority;

    /// The entries before, and at each stage.
    fn replaced(key: Key, first: Data) -> Vec<Data> {
        let stages = successors(Some(Stage::Trusting), |stage| stage.next());
        stages.fold(vec![first], |mut all, stage| {
            all.push(
                key.enter(stage, all.last().unwrap().clone(), Timestamp::now())
                    .unwrap(),
            );
            all
        })
    }

    #[test]
    fn an_authority_is_trusted_before_it_signs_and_after() {
        let first = new_authority(Style::Kubernetes, ROOT, Timestamp::now()).unwrap();
        let all = replaced(Key::Authority(ROOT), first.clone());
        let own = |data: &Data| text(data, CA.certificate).unwrap();
        let (old, new) = (own(&first), own(&all[5]));
        let trusted = |data: &Data| {
            [own(data)]
                .into_iter()
                .chain(also_trusted(data))
                .collect::<String>()
        };
        let (rising, falling) = (old.clone() + &new, new.clone() + &old);
        assert_eq!(
            Vec::from_iter(all.iter().map(trusted)),
            [&*old, &rising, &falling, &falling, &new, &new]
        );
        assert!(all[2].values().all(|value| *value != first[CA.key]));
        assert!(bundle::has_signed(&old, &cross_certificates(&all[5])));

        let last = (0..4).fold(first.clone(), |data, _| {
            replaced(Key::Authority(ROOT), data).remove(5)
        });
        assert_eq!(
            cross_certificates(&last).matches("BEGIN").count(),
            CROSS_CERTIFICATES
        );
        assert_eq!(origin(&last), origin(&first));
        assert_ne!(
            origin(&last),
            origin(&new_authority(Style::Kubernetes, ROOT, Timestamp::now()).unwrap())
        );
    }

    #[test]
    fn a_signing_key_is_trusted_before_it_signs_and_after() {
        let old = SigningKey::generate().unwrap();
        let all = replaced(
            Key::Signing,
            entries([(PRIVATE_ENTRY, &old.private), (PUBLIC_ENTRY, &old.public)]),
        );
        let state = |data: &Data| {
            let trusted = text(data, PUBLIC_ENTRY).unwrap();
            (
                text(data, PRIVATE_ENTRY).unwrap() == old.private,
                trusted.contains(&old.public),
                trusted.matches("BEGIN").count(),
            )
        };
        let (both, new) = ((false, true, 2), (false, false, 1));
        assert_eq!(
            Vec::from_iter(all.iter().map(state)),
            [(true, true, 1), (true, true, 2), both, both, new, new]
        );
        assert_eq!(retired_ids(&all[5]), [old.id().unwrap()]);
    }
}
