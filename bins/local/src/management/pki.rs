//! The management cluster's keys.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hostplane_pki::{Authority, Credential, Leaf, Lifetime, SigningKey, Usage, kubeconfig};
use jiff::Timestamp;

use super::API_SERVER;
use crate::files::{self, Access};
use crate::node::inside;
use crate::state_dir::{self, StateDir};

pub const AUTHORITY: &str = "ca";
pub const TOKEN_SIGNER: &str = "service-accounts";

/// The group of identities whose rights come from their name alone.
const NO_GROUP: &str = "hostplane:local";

pub struct Pki {
    folder: PathBuf,
    authority: Authority,
}

/// Where the node sees the certificate of this name.
pub fn certificate_path(name: &str) -> String {
    inside(&format!("{}/{name}.crt", state_dir::PKI))
}

pub fn key_path(name: &str) -> String {
    inside(&format!("{}/{name}.key", state_dir::PKI))
}

pub fn public_key_path(name: &str) -> String {
    inside(&format!("{}/{name}.pub", state_dir::PKI))
}

impl Pki {
    /// Reads the authority and the token key. They are made only for a cluster that has no data:
    /// new ones would cut off every kubeconfig and token that was handed out.
    pub fn load(dir: &StateDir) -> anyhow::Result<Self> {
        let folder = dir.join(state_dir::PKI);
        let is_new = files::list(&dir.join(state_dir::ETCD))?.is_empty();
        let may_make = |what: String| {
            ensure!(
                is_new,
                "{what} is missing from {}, but the cluster has data: put it back, or start anew after \
                 `hostplane local down --purge`",
                folder.display()
            );
            Ok(())
        };

        let token_key = folder.join(format!("{TOKEN_SIGNER}.key"));
        let signer = if let Some(key) = files::read(&token_key)? {
            SigningKey::from_pem(&key)
                .with_context(|| format!("{} is damaged", token_key.display()))?
        } else {
            may_make(format!("{TOKEN_SIGNER}.key"))?;
            let signer = SigningKey::generate()?;
            files::write(&token_key, Access::OwnerOnly, &signer.private)?;
            signer
        };
        files::write(
            &token_key.with_extension("pub"),
            Access::OwnerOnly,
            signer.public,
        )?;

        let stem = folder.join(AUTHORITY);
        let authority = if let Some(credential) = read(&stem)? {
            Authority::load(credential)
                .with_context(|| format!("{}.crt or .key is damaged", stem.display()))?
        } else {
            may_make(format!("{AUTHORITY}.crt or {AUTHORITY}.key"))?;
            let authority = Authority::generate("management", "hostplane-local", Timestamp::now())?;
            write(&stem, authority.credential())?;
            authority
        };
        Ok(Self { folder, authority })
    }

    /// The authority's certificate, in PEM.
    pub fn authority(&self) -> &str {
        &self.authority.credential().certificate
    }

    /// Keeps a leaf from the last start unless it is damaged or about to expire.
    fn leaf(&self, name: &str, leaf: &Leaf) -> anyhow::Result<Credential> {
        let (stem, lifetime, now) = (
            self.folder.join(name),
            Lifetime::default(),
            Timestamp::now(),
        );
        if let Some(kept) =
            read(&stem)?.filter(|kept| leaf.check(kept, &self.authority, &lifetime, now).is_ok())
        {
            return Ok(kept);
        }
        let issued = self.authority.issue(leaf, lifetime.validity, now)?;
        write(&stem, &issued)?;
        Ok(issued)
    }

    pub fn server<const N: usize>(
        &self,
        name: &str,
        hosts: [&str; N],
    ) -> anyhow::Result<Credential> {
        self.leaf(
            name,
            &Leaf::new(name, NO_GROUP, Usage::Server).for_hosts(hosts),
        )
    }

    pub fn superuser(&self, name: &str) -> anyhow::Result<Credential> {
        self.leaf(name, &Leaf::new(name, "system:masters", Usage::Client))
    }

    pub fn admin_kubeconfig(&self, server: &str) -> anyhow::Result<String> {
        Ok(kubeconfig(
            server,
            self.authority(),
            &self.superuser("admin")?,
        )?)
    }

    /// For a program on the node.
    pub fn kubeconfig(&self, name: &str, user: &str, group: &str) -> anyhow::Result<String> {
        let client = self.leaf(name, &Leaf::new(user, group, Usage::Client))?;
        Ok(kubeconfig(
            &format!("https://{API_SERVER}"),
            self.authority(),
            &client,
        )?)
    }

    /// For the user `system:PROGRAM`, to which Kubernetes' default roles are bound.
    pub fn component_kubeconfig(&self, program: &str) -> anyhow::Result<String> {
        self.kubeconfig(program, &format!("system:{program}"), NO_GROUP)
    }
}

fn read(stem: &Path) -> anyhow::Result<Option<Credential>> {
    let certificate = files::read(&stem.with_added_extension("crt"))?;
    let key = files::read(&stem.with_added_extension("key"))?;
    Ok(certificate
        .zip(key)
        .map(|(certificate, key)| Credential { certificate, key }))
}

fn write(stem: &Path, credential: &Credential) -> anyhow::Result<()> {
    files::write(
        &stem.with_added_extension("key"),
        Access::OwnerOnly,
        &credential.key,
    )?;
    files::write(
        &stem.with_added_extension("crt"),
        Access::OwnerOnly,
        &credential.certificate,
    )
}
