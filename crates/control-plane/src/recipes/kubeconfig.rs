use anyhow::Context;
use hostplane_engine::{Data, Derived, Inputs, ObjectId, Recipe};
use hostplane_pki::{KubeconfigNames, kubeconfig_named};

use super::x509::{self, credential};
use super::{derived, entries, input_text, join_pem};
use crate::certificates::{Certificate, ROOT, TLS};
use crate::hypershift;

pub const ENTRY: &str = "kubeconfig";

pub struct Kubeconfig {
    pub entry: String,
    pub server: String,
    pub client: Certificate,
    /// The user's own serving certificates, which the root authority did not sign.
    pub also_trusted: Vec<ObjectId>,
    pub names: KubeconfigNames,
    /// Replaces the names in one that people merge with others.
    pub named_after: Option<String>,
}

/// From where the server in a kubeconfig can be reached.
#[derive(Clone, Copy)]
pub enum Scope {
    External,
    Service,
    Local,
    ClusterApi,
    Bootstrap,
}

impl Scope {
    pub fn label(self) -> (String, String) {
        let scope = match self {
            Self::External => "external",
            Self::Service => "service",
            Self::Local => "local",
            Self::ClusterApi => "capi",
            Self::Bootstrap => "bootstrap",
        };
        (hypershift!("kubeconfig").into(), scope.into())
    }
}

impl Kubeconfig {
    pub fn new(server: String, client: Certificate) -> Self {
        Self {
            entry: ENTRY.into(),
            server,
            client,
            also_trusted: Vec::new(),
            names: KubeconfigNames::ADMIN,
            named_after: None,
        }
    }

    pub fn in_secret(self, id: ObjectId, scope: Scope) -> Derived {
        Derived {
            labels: [scope.label()].into(),
            ..derived(id, self)
        }
    }
}

impl Recipe for Kubeconfig {
    fn derive(&self, _: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let trusted = trusted(&self.also_trusted, inputs)?;
        let client = self.client.id();
        let client = credential(&inputs.data(&client)?, self.client.entries)
            .with_context(|| client.to_string())?;
        let mut text = self.names.write(&self.server, &trusted, &client)?;
        if let Some(name) = &self.named_after {
            text = kubeconfig_named(&text, name)?;
        }
        Ok(entries([(&self.entry, &text)]))
    }
}

/// The root authority's certificate, then those in the Secrets `others`.
pub fn trusted(others: &[ObjectId], inputs: &Inputs) -> anyhow::Result<String> {
    let roots = x509::trusted(ROOT, inputs)?.into_iter().map(Ok);
    let others = others
        .iter()
        .map(|secret| input_text(inputs, secret, TLS.certificate));
    join_pem(roots.chain(others))
}
