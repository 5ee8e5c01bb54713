//! `hostplane kubeconfig`.

mod certificate;
mod entries;
mod file;
mod merge;
mod oidc;

use hostplane_engine::kinds;
use hostplane_runtime::shell;
use jiff::Timestamp;

use self::entries::{Entries, User};
use crate::admin::Admin;
use crate::options::Options;
use crate::output::{Format, tell};

/// Print a kubeconfig for a cluster's administrator or for a person, or add it to yours
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    #[command(flatten)]
    certificate: certificate::Flags,
    #[command(flatten)]
    oidc: oidc::Flags,
    /// What the kubeconfig calls the cluster [default: NAMESPACE-NAME]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    alias: Option<String>,
    /// Add it to the files in KUBECONFIG, or to ~/.kube/config, and print nothing
    #[arg(long)]
    merge: bool,
    /// Replace entries of the same names that say something else
    #[arg(long, requires = "merge")]
    overwrite: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        anyhow::ensure!(
            !flags.merge || flags.options.output.is_none(),
            "--merge prints nothing, so it takes no --output"
        );
        let (entries, expires) = flags.entries().await?;
        if flags.merge {
            merge::merge(&entries, &crate::access::usual_files(), flags.overwrite).await?;
            let context = shell::word(&entries.context.name);
            tell(&format!("To use it: kubectl config use-context {context}"));
        } else {
            flags
                .options
                .output
                .unwrap_or(Format::Yaml)
                .print(&entries.document())?;
        }
        if let Some((person, expires)) = flags.certificate.person().zip(expires) {
            tell(&format!(
                "The certificate of {person} lasts until {expires}."
            ));
        }
        Ok(())
    })
}

impl Flags {
    /// With them comes when a new certificate expires.
    async fn entries(&self) -> anyhow::Result<(Entries, Option<Timestamp>)> {
        let management = self.options.connect().await?;
        let hosted = kinds::HOSTED_CLUSTER.named(&self.name);
        let hosted = management.get(&hosted).await?;
        let admin = Admin::read(&management, &hosted).await?;
        // OpenShift's Secret keeps HyperShift's names, which are the same for every cluster.
        let alias = self.alias.clone();
        let alias = alias.unwrap_or_else(|| management.inside(&self.name));
        let (person, user, expires) =
            if let Some(user) = self.oidc.user(&management, &hosted).await? {
                (Some("oidc"), user, None)
            } else if let Some(person) = self.certificate.person() {
                let user = self
                    .certificate
                    .obtain(&management, &hosted, &admin, person);
                let (user, expires) = user.await?;
                (Some(person), user, Some(expires))
            } else {
                (
                    None,
                    User::with_certificate(&admin.certificate, &admin.key),
                    None,
                )
            };
        Ok((Entries::new(&alias, person, &admin, user), expires))
    }
}
