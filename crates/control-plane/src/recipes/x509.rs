//! Authorities, their trust bundles and their leaves.

use anyhow::Context;
use hostplane_pki::{Authority, Credential, Leaf, Lifetime};
use hostplane_reconcile::{Data, Derived, Inputs, Key, KeyRecipe, Recipe};

use super::{derived, entries, input_text, join_pem, text};
use crate::Config;
use crate::certificates::{Bundle, CA, Certificate, Entries, Signer, TLS};

pub fn authority(signer: Signer) -> Key {
    Key { id: signer.id(), outlives_owner: false, recipe: Box::new(signer) }
}

pub fn bundle(bundle: Bundle) -> Derived {
    derived(bundle.id(), bundle)
}

pub fn leaf(config: &Config, certificate: Certificate, hosts: Vec<String>) -> Derived {
    leaf_lasting(config.settings.leaf_lifetime, certificate, hosts)
}

pub fn leaf_lasting(lifetime: Lifetime, certificate: Certificate, hosts: Vec<String>) -> Derived {
    let Certificate { common_name, organization, usage, .. } = certificate;
    let leaf = Leaf::new(common_name, organization, usage).for_hosts(hosts);
    derived(certificate.id(), Issued { certificate, leaf, lifetime })
}

pub fn load_authority(data: &Data) -> anyhow::Result<Authority> {
    Ok(Authority::load(credential(data, CA)?)?)
}

pub(super) fn credential(data: &Data, entries: Entries) -> anyhow::Result<Credential> {
    Ok(Credential { certificate: text(data, entries.certificate)?, key: text(data, entries.key)? })
}

impl KeyRecipe for Signer {
    fn make(&self, inputs: &Inputs) -> anyhow::Result<Data> {
        let authority = Authority::generate(self.common_name, "hostplane", inputs.now)?;
        let Credential { certificate, key } = authority.credential();
        Ok(entries([
            (CA.certificate, certificate),
            (CA.key, key),
            (TLS.certificate, certificate),
            (TLS.key, key),
        ]))
    }

    fn check(&self, current: &Data) -> anyhow::Result<()> {
        load_authority(current).map(drop)
    }
}

impl Recipe for Bundle {
    fn derive(&self, _: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        // A damaged authority must not replace the good copy that running pods trust.
        let certificates = self.signers.iter().map(|signer| {
            load_signer(*signer, inputs).and_then(|_| input_text(inputs, &signer.id(), CA.certificate))
        });
        Ok(entries([(CA.certificate, &join_pem(certificates)?)]))
    }
}

struct Issued {
    certificate: Certificate,
    leaf: Leaf,
    lifetime: Lifetime,
}

impl Recipe for Issued {
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let Self { certificate: Certificate { signer, entries: names, .. }, leaf, lifetime } = self;
        let authority = load_signer(*signer, inputs)?;
        let kept = credential(current, *names).ok().filter(|current| {
            let verdict = leaf.check(current, &authority, lifetime, inputs.now);
            verdict
                .inspect_err(|reason| tracing::info!(object = %self.certificate.id(), %reason, "renewing"))
                .is_ok()
        });
        let credential = match kept {
            Some(credential) => credential,
            None => authority.issue(leaf, lifetime.validity, inputs.now)?,
        };
        let mut data = entries([(names.certificate, &credential.certificate), (names.key, &credential.key)]);
        if *names == TLS {
            data.append(&mut entries([(CA.certificate, &authority.credential().certificate)]));
        }
        Ok(data)
    }
}

fn load_signer(signer: Signer, inputs: &Inputs) -> anyhow::Result<Authority> {
    load_authority(&inputs.data(&signer.id())?).with_context(|| format!("{} is unusable", signer.id()))
}
