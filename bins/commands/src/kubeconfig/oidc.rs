//! A user who signs in at the cluster's OIDC issuer, through kubectl's plug-in `oidc-login`.

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::control_plane::{AuthenticationType, OidcProvider};
use hostplane_api::hosted_cluster::Spec;
use hostplane_control_plane::annotations::Annotations;
use hostplane_control_plane::names::API_SERVER;
use hostplane_engine::{Live, ObjectId, kinds};

use super::entries::{Exec, User};
use crate::management::Management;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Sign in at the cluster's OIDC issuer, with `kubectl oidc-login`. The kubeconfig holds no secret.
    #[arg(long)]
    oidc: bool,
    /// Which of the cluster's oidcProviders, if it has several
    #[arg(long, value_name = "NAME", requires = "oidc")]
    oidc_provider: Option<String>,
    /// The issuer's name for kubectl [default: the client of the component cli, else the first audience]
    #[arg(long, value_name = "ID", requires = "oidc")]
    oidc_client_id: Option<String>,
    /// A further scope to ask for, such as groups. It may be repeated.
    #[arg(long = "oidc-scope", value_name = "SCOPE", requires = "oidc")]
    oidc_scopes: Vec<String>,
}

struct Issuer {
    url: String,
    client_id: Option<String>,
    username_claim: String,
    scopes: Vec<String>,
    /// An object beside the HostedCluster, and its entry.
    authority: Option<(ObjectId, String)>,
}

impl Flags {
    /// `None` without `--oidc`.
    pub async fn user(
        &self,
        management: &Management,
        hosted: &Live,
    ) -> anyhow::Result<Option<User>> {
        if !self.oidc {
            return Ok(None);
        }
        let issuer = match Issuer::of_flags(hosted)? {
            Some(_) if self.oidc_provider.is_some() => {
                bail!("--oidc-provider: the cluster's own flags choose its issuer")
            }
            Some(issuer) => issuer,
            None => Issuer::of_provider(self.provider(hosted)?),
        };
        let client_id = self.oidc_client_id.as_ref().or(issuer.client_id.as_ref());
        let client_id = client_id.context("the cluster names no client; pass --oidc-client-id")?;
        let mut args = vec![
            "oidc-login".into(),
            "get-token".into(),
            format!("--oidc-issuer-url={}", issuer.url),
            format!("--oidc-client-id={client_id}"),
        ];
        // Only these scopes are standard. Some issuers refuse `groups`, and others demand it.
        let of_claim = match issuer.username_claim.as_str() {
            "email" => Some("email"),
            "name" | "nickname" | "preferred_username" => Some("profile"),
            _ => None,
        };
        let further = issuer.scopes.iter().chain(&self.oidc_scopes);
        for scope in of_claim.into_iter().chain(further.map(String::as_str)) {
            let flag = format!("--oidc-extra-scope={scope}");
            if !args.contains(&flag) {
                args.push(flag);
            }
        }
        if let Some((id, entry)) = &issuer.authority {
            let text = management.get(id).await?.entry_text(entry);
            let text = text.with_context(|| format!("{id} has no entry {entry}"))?;
            // This kubeconfig is for handing out, so it takes nothing but certificates.
            let certificates = hostplane_pki::bundle::united(&[&text]);
            let certificates = certificates.with_context(|| format!("{entry} of {id}"))?;
            let encoded = BASE64_STANDARD.encode(certificates);
            args.push(format!("--certificate-authority-data={encoded}"));
        }
        Ok(Some(User {
            exec: Some(Exec {
                api_version: "client.authentication.k8s.io/v1".into(),
                command: "kubectl".into(),
                args,
                interactive_mode: "IfAvailable".into(),
            }),
            ..User::default()
        }))
    }

    fn provider(&self, hosted: &Live) -> anyhow::Result<OidcProvider> {
        let configuration = Spec::of(hosted.json())?.configuration.unwrap_or_default();
        let chosen = configuration.authentication.as_deref();
        let chosen = chosen.filter(|chosen| chosen.kind == AuthenticationType::Oidc);
        let all = chosen.map_or(&[][..], |chosen| &chosen.oidc_providers);
        ensure!(
            !all.is_empty(),
            "cluster {} has no OIDC issuer in spec.configuration.authentication",
            hosted.name()
        );
        let found = match &self.oidc_provider {
            Some(name) => all.iter().find(|provider| provider.name == *name),
            None => all.first().filter(|_| all.len() == 1),
        };
        let names: Vec<_> = all.iter().map(|provider| provider.name.as_str()).collect();
        found
            .cloned()
            .with_context(|| format!("--oidc-provider: expected {}", names.join(" or ")))
    }
}

impl Issuer {
    fn of_provider(provider: OidcProvider) -> Self {
        let issuer = provider.issuer.unwrap_or_default();
        let mut clients = provider.oidc_clients.into_iter();
        let client = clients.find(|client| client.component_name == "cli");
        let (client_id, scopes) = client.map(|one| (one.client_id, one.extra_scopes)).unzip();
        let username = provider.claim_mappings.and_then(|claims| claims.username);
        let authority = issuer.issuer_certificate_authority.unwrap_or_default();
        Self {
            url: issuer.issuer_url,
            client_id: client_id.or(issuer.audiences.into_iter().next()),
            username_claim: username.unwrap_or_default().claim,
            scopes: scopes.unwrap_or_default(),
            authority: (authority.get())
                .map(|name| (kinds::CONFIG_MAP.named(name), "ca-bundle.crt".into())),
        }
    }

    /// The API server's own flags win over the spec.
    fn of_flags(hosted: &Live) -> anyhow::Result<Option<Self>> {
        let annotations = Annotations::of(hosted)?;
        ensure!(
            !annotations.has_flag(API_SERVER, "authentication-config"),
            "the cluster's issuers are in your own --authentication-config, which this command does not read"
        );
        let flag = |name: &str| {
            let flags = annotations.flags_of(API_SERVER).iter();
            flags.rev().find(|flag| flag.name == name)?.value.clone()
        };
        Ok(flag("oidc-issuer-url").map(|url| Self {
            url,
            client_id: flag("oidc-client-id"),
            username_claim: flag("oidc-username-claim").unwrap_or_default(),
            scopes: Vec::new(),
            authority: flag("oidc-ca-file").as_deref().and_then(mounted),
        }))
    }
}

/// Where a file in the API server's pod comes from. `None` for one of its image.
fn mounted(path: &str) -> Option<(ObjectId, String)> {
    let parts: Vec<_> = path.strip_prefix("/etc/hostplane/")?.split('/').collect();
    let [folder, name, entry] = parts[..] else {
        return None;
    };
    let mut kinds = [kinds::CONFIG_MAP, kinds::SECRET].into_iter();
    let kind = kinds.find(|kind| kind.plural == folder)?;
    Some((kind.named(name), entry.into()))
}
