//! A person's certificate. Its key is made here, and the operator signs the public half.

use std::time::Duration;

use anyhow::{Context, bail};
use hostplane_api::access::{
    CERTIFICATE, CertificateRequest, NAME_PREFIX, PROOF, REFUSAL, REQUEST, SECRET_TYPE,
};
use hostplane_control_plane::certificates::ADMIN_CLIENT;
use hostplane_engine::object::random_uuid;
use hostplane_engine::{Data, Live, Manifest, ObjectId, Patch, kinds, to_json};
use hostplane_pki::{SigningKey, prove_possession};
use jiff::Timestamp;
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::entries::User;
use crate::admin::Admin;
use crate::management::Management;
use crate::options::lifetime;
use crate::output::tell;

const USUAL_LIFETIME: Duration = Duration::from_hours(8);
/// Longer than another replica of the operator takes to become the leader.
const PATIENCE: Duration = Duration::from_mins(3);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const USUAL_WAIT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[group(id = "certificate", conflicts_with = "oidc")]
pub struct Flags {
    /// Make a certificate for this user, which `rotate NAME admin` revokes
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// A group of that user. It may be repeated.
    #[arg(long = "group", value_name = "NAME", requires = "user")]
    groups: Vec<String>,
    /// How long the certificate lasts, from 1m to 720h. Without --user it is an administrator's. [default: 8h]
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    ttl: Option<Duration>,
}

#[derive(Serialize)]
struct SecretType {
    r#type: &'static str,
}

impl Flags {
    /// `None` if no certificate is asked for.
    pub fn person(&self) -> Option<&str> {
        let admin = self.ttl.map(|_| ADMIN_CLIENT.common_name);
        self.user.as_deref().or(admin)
    }

    /// With it comes when it expires.
    pub async fn obtain(
        &self,
        management: &Management,
        hosted: &Live,
        admin: &Admin,
        person: &str,
    ) -> anyhow::Result<(User, Timestamp)> {
        let key = SigningKey::generate()?;
        let of_admin = ADMIN_CLIENT.organizations.iter().map(ToString::to_string);
        let request = CertificateRequest {
            cluster: hosted.name().into(),
            user: person.into(),
            groups: match self.user {
                Some(_) => self.groups.clone(),
                None => of_admin.collect(),
            },
            seconds: self.ttl.unwrap_or(USUAL_LIFETIME).as_secs(),
            public_key: key.public,
        };
        request.check()?;
        let request = to_json(&request).to_string().into_bytes();
        let proof = prove_possession(&admin.key, &request);
        let entries = Data::from([(REQUEST.into(), request), (PROOF.into(), proof)]);
        let name = format!("{NAME_PREFIX}{}", random_uuid()?);
        let r#type = SECRET_TYPE;
        let secret = Manifest::with_data(kinds::SECRET, &name, &entries);
        let secret = secret.set(Patch::of(&SecretType { r#type }));
        let secret = management.create(secret).await?;

        let answer = await_answer(management, &secret.id()).await;
        // If this fails, the operator deletes it later.
        let _ = management.delete(&secret).await;
        let certificate = answer?;
        let expires = hostplane_pki::expiry(&certificate)?;
        Ok((
            User::with_certificate(certificate.as_bytes(), key.private.as_bytes()),
            expires,
        ))
    }
}

async fn await_answer(management: &Management, id: &ObjectId) -> anyhow::Result<String> {
    let poll = async || loop {
        let secret = management.get(id).await?;
        match (secret.entry_text(CERTIFICATE), secret.entry_text(REFUSAL)) {
            (Some(certificate), _) => return Ok(certificate),
            (_, Some(why)) => bail!("the operator makes no certificate: {why}"),
            _ => sleep(POLL_INTERVAL).await,
        }
    };
    if let Ok(answer) = timeout(USUAL_WAIT, poll()).await {
        return answer;
    }
    tell("Waiting for the operator. One that is older than this command never answers.");
    let answer = timeout(PATIENCE, poll()).await.ok();
    answer.context("the operator has not answered; is it running, and as new as this command?")?
}
