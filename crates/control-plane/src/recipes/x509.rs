//! Authorities, their trust bundles and their leaves.

use anyhow::Context;
use hostplane_api::upkeep::ROTATE_CERTIFICATES;
use hostplane_engine::{Data, Derived, Inputs, Key, KeyRecipe, Marks, ObjectId, Recipe, Supply};
use hostplane_pki::{Authority, Credential, Leaf, Lifetime, Style, Usage};

use hostplane_engine::Live;

use super::succession::{also_trusted, cross_certificates};
use super::{derived, entries, input_text, join_pem, key_supply, stamp, text};

use crate::certificates::{Bundle, CA, Certificate, Entries, KUBELET_CLIENT, Signer, TLS};

pub const TLS_TYPE: &str = "kubernetes.io/tls";
const AUTHORITY_HASH: &str = "hypershiftlite.openshift.io/ca-hash";

pub fn authority(signer: Signer) -> Key {
    authority_in(Style::Kubernetes, signer)
}

pub fn authority_in(style: Style, signer: Signer) -> Key {
    Key {
        id: signer.id(),
        outlives_owner: false,
        recipe: Box::new(SelfSigned { style, signer }),
    }
}

pub fn bundle(bundle: Bundle) -> Derived {
    derived(bundle.id(), bundle)
}

pub fn credential(data: &Data, entries: Entries) -> anyhow::Result<Credential> {
    Ok(Credential {
        certificate: text(data, entries.certificate)?,
        key: text(data, entries.key)?,
    })
}

pub fn new_authority(style: Style, signer: Signer, now: jiff::Timestamp) -> anyhow::Result<Data> {
    let Signer {
        common_name,
        unit,
        entries: names,
        ..
    } = signer;
    let unit = if style == Style::HyperShift {
        unit
    } else {
        "hostplane"
    };
    let authority = Authority::generate_in(style, common_name, unit, now)?;
    Ok(authority_entries(names, authority.credential()))
}

pub fn authority_entries(names: Entries, Credential { certificate, key }: &Credential) -> Data {
    entries([
        (names.certificate, certificate),
        (names.key, key),
        (TLS.certificate, certificate),
        (TLS.key, key),
    ])
}

/// The authority's certificate and, while it is being replaced, that of the one before or after it.
pub fn trusted(signer: Signer, inputs: &Inputs) -> anyhow::Result<Vec<String>> {
    let own = input_text(inputs, &signer.id(), signer.entries.certificate)?;
    Ok([own]
        .into_iter()
        .chain(also_trusted(&inputs.data(&signer.id())?))
        .collect())
}

struct SelfSigned {
    style: Style,
    signer: Signer,
}

impl KeyRecipe for SelfSigned {
    fn make(&self, inputs: &Inputs) -> anyhow::Result<Data> {
        new_authority(self.style, self.signer, inputs.now)
    }

    fn check(&self, current: &Data) -> anyhow::Result<()> {
        load_authority(self.signer, current).map(drop)
    }

    fn marks(&self, entries: &Data) -> Marks {
        // HyperShift's one authority of this shape is a manifest of a component.
        match self.signer.entries {
            TLS => stamp(
                Marks {
                    secret_type: Some(TLS_TYPE),
                    ..Marks::default()
                },
                entries,
            ),
            _ => Marks::default(),
        }
    }

    fn supply(&self) -> Option<Supply> {
        key_supply(self.style)
    }
}

impl Recipe for Bundle {
    fn derive(&self, _: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        // A damaged authority must not replace the good copy that running pods trust.
        let certificates = self.signers.iter().map(|signer| {
            load_signer(*signer, inputs)?;
            join_pem(trusted(*signer, inputs)?.into_iter().map(Ok))
        });
        Ok(entries([(CA.certificate, &join_pem(certificates)?)]))
    }
}

/// A Secret with a leaf and its key.
pub struct Issued {
    pub id: ObjectId,
    pub signer: Signer,
    pub entries: Entries,
    pub leaf: Leaf,
    pub lifetime: Lifetime,
    pub secret_type: Option<&'static str>,
    pub annotations: &'static [(&'static str, &'static str)],
    /// Tells a Secret of this name that another issuer made, and that has to go.
    pub supersedes: fn(&Live) -> bool,
    /// A request for a new one. The Secret records the last that was met.
    pub rotation: Option<String>,
}

impl Issued {
    pub fn new(
        style: Style,
        lifetime: Lifetime,
        certificate: Certificate,
        hosts: Vec<String>,
    ) -> Self {
        let Certificate {
            signer,
            common_name,
            organizations,
            usage,
            entries,
            ..
        } = certificate;
        let organizations = organizations.iter().map(ToString::to_string).collect();
        Self {
            id: certificate.id(),
            signer,
            entries,
            leaf: Leaf {
                organizations,
                style,
                ..Leaf::new(common_name, "", usage).for_hosts(hosts)
            },
            lifetime,
            secret_type: None,
            annotations: &[],
            supersedes: |_| false,
            rotation: None,
        }
    }

    pub fn in_secret(self) -> Derived {
        derived(self.id.clone(), self)
    }
}

impl Recipe for Issued {
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let Self {
            id,
            signer,
            entries: names,
            leaf,
            lifetime,
            ..
        } = self;
        let authority = load_signer(*signer, inputs)?;
        let is_recent =
            self.rotation.is_none() || inputs.annotation(id, ROTATE_CERTIFICATES) == self.rotation;
        let kept = credential(current, *names)
            .ok()
            .filter(|_| is_recent)
            .filter(|current| {
                let verdict = leaf.check(current, &authority, lifetime, inputs.now);
                verdict
                    .inspect_err(|reason| tracing::info!(object = %id, %reason, "renewing"))
                    .is_ok()
            });
        let credential = match kept {
            Some(credential) => credential,
            None => {
                let mut issued = authority.issue(leaf, lifetime.validity, inputs.now)?;
                // Pods, user data and kubelets may know only a former authority.
                if leaf.usage == Usage::Server || *id == KUBELET_CLIENT.id() {
                    issued.certificate += &cross_certificates(&inputs.data(&signer.id())?);
                }
                issued
            }
        };
        let mut data = entries([
            (names.certificate, &credential.certificate),
            (names.key, &credential.key),
        ]);
        if *names == TLS && signer.entries == CA {
            data.append(&mut entries([(
                CA.certificate,
                &trusted(*signer, inputs)?.join("\n"),
            )]));
        }
        Ok(data)
    }

    fn marks(&self, _: &Data, inputs: &Inputs) -> anyhow::Result<Marks> {
        let annotations = self
            .annotations
            .iter()
            .map(|&(key, value)| (key, value.into()))
            .collect();
        let mut marks = Marks {
            secret_type: self.secret_type,
            annotations,
            ..Marks::default()
        };
        marks.annotations.extend(
            self.rotation
                .clone()
                .map(|request| (ROTATE_CERTIFICATES, request)),
        );
        if self.leaf.style == Style::HyperShift {
            marks.annotations.insert(
                AUTHORITY_HASH,
                load_signer(self.signer, inputs)?.fingerprint(),
            );
        }
        Ok(marks)
    }

    fn supersedes(&self, live: &Live) -> bool {
        (self.supersedes)(live)
    }

    fn supply(&self) -> Option<Supply> {
        key_supply(self.leaf.style)
    }
}

fn load_authority(signer: Signer, data: &Data) -> anyhow::Result<Authority> {
    Ok(Authority::load(credential(data, signer.entries)?)?)
}

pub fn load_signer(signer: Signer, inputs: &Inputs) -> anyhow::Result<Authority> {
    load_authority(signer, &inputs.data(&signer.id())?)
        .with_context(|| format!("{} is unusable", signer.id()))
}
