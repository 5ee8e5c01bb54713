use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::ensure;
use hostplane_engine::object::is_dns_name;

use crate::credentials::Credentials;
use crate::token::ServiceAccount;

/// Keep a service account's token fresh in a file
#[derive(clap::Args)]
pub struct Flags {
    /// The service account's namespace
    #[arg(long, value_name = "NAMESPACE", value_parser = name)]
    service_account_namespace: String,
    /// The service account, which is created if it is missing
    #[arg(long, value_name = "NAME", value_parser = name)]
    service_account_name: String,
    /// Whom the token is for
    #[arg(long, value_name = "AUDIENCE", default_value = "openshift")]
    pub(crate) token_audience: String,
    /// Where to write the token; the folder must exist
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/var/run/secrets/openshift/serviceaccount/token"
    )]
    pub(crate) token_file: PathBuf,
    /// The cluster that issues the token
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/kubernetes/kubeconfig"
    )]
    kubeconfig: OsString,
    /// Take the kubeconfig from this Secret of the pod's own cluster instead
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true, value_parser = name_or_empty)]
    kubeconfig_secret_name: String,
    /// That Secret's namespace
    #[arg(long, value_name = "NAMESPACE", default_value = "", hide_default_value = true, value_parser = name_or_empty)]
    kubeconfig_secret_namespace: String,
    /// Make one attempt, and exit
    #[arg(long)]
    pub(crate) oneshot: bool,
}

impl Flags {
    pub(crate) fn service_account(&self) -> ServiceAccount<'_> {
        ServiceAccount {
            namespace: &self.service_account_namespace,
            name: &self.service_account_name,
        }
    }

    pub(crate) fn credentials(&self) -> Credentials<'_> {
        let (namespace, name) = (
            &self.kubeconfig_secret_namespace,
            &self.kubeconfig_secret_name,
        );
        if namespace.is_empty() || name.is_empty() {
            Credentials::File(self.kubeconfig.as_ref())
        } else {
            Credentials::Secret { namespace, name }
        }
    }
}

/// Names go into request paths, and must not lead out of their collection.
fn name(text: &str) -> anyhow::Result<String> {
    ensure!(
        is_dns_name(text),
        "expected a name of lower-case letters, digits, - and ."
    );
    Ok(text.to_owned())
}

fn name_or_empty(text: &str) -> anyhow::Result<String> {
    if text.is_empty() {
        Ok(String::new())
    } else {
        name(text)
    }
}
