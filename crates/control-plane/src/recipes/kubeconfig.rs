use anyhow::Context;
use hostplane_reconcile::{Data, Derived, Inputs, ObjectId, Recipe};

use super::x509::credential;
use super::{derived, entries, input_text, join_pem};
use crate::certificates::{CA, Certificate, ROOT, TLS};
use crate::hypershift;

pub const ENTRY: &str = "kubeconfig";

pub struct Kubeconfig {
    pub entry: String,
    pub server: String,
    pub client: Certificate,
    /// The user's own serving certificates, which the root authority did not sign.
    pub also_trusted: Vec<ObjectId>,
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

impl Kubeconfig {
    pub fn new(server: String, client: Certificate) -> Self {
        Self { entry: ENTRY.into(), server, client, also_trusted: Vec::new() }
    }

    pub fn in_secret(self, id: ObjectId, scope: Scope) -> Derived {
        let scope = match scope {
            Scope::External => "external",
            Scope::Service => "service",
            Scope::Local => "local",
            Scope::ClusterApi => "capi",
            Scope::Bootstrap => "bootstrap",
        };
        Derived { labels: [(hypershift!("kubeconfig").into(), scope.into())].into(), ..derived(id, self) }
    }
}

impl Recipe for Kubeconfig {
    fn derive(&self, _: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let root = input_text(inputs, &ROOT.id(), CA.certificate);
        let others = self.also_trusted.iter().map(|secret| input_text(inputs, secret, TLS.certificate));
        let trusted = join_pem(std::iter::once(root).chain(others))?;
        let client = self.client.id();
        let client =
            credential(&inputs.data(&client)?, self.client.entries).with_context(|| client.to_string())?;
        Ok(entries([(&self.entry, &hostplane_pki::kubeconfig(&self.server, &trusted, &client)?)]))
    }
}
