//! The bootstrap tokens that `hostplane join-command` asks for.
//!
//! Each is made once, so the guest's administrator can delete it. The controller manager deletes it
//! when it has expired.

use anyhow::Context as _;
use hostplane_api::join::{Joiner, ROTATE_JOIN, TOKEN_GROUP, TOKENS_ISSUED, TokenRequest};
use hostplane_api::workers::ClusterSettings;
use hostplane_control_plane::certificates::ADMIN_CLIENT;
use hostplane_engine::{Lister, Live, Manifest, Patch, conditions, kinds};
use hostplane_pki::BootstrapToken;
use serde::Serialize;

use crate::context::Context;
use crate::names::{MANAGED, SYSTEM_NAMESPACE};

#[derive(Serialize)]
struct SecretType {
    r#type: &'static str,
}

/// Deletes those from before the last rotation. The approver refuses them in any case.
pub async fn revoke(context: &Context, settings: &ClusterSettings) -> anyhow::Result<()> {
    let system = context.guest.namespace(SYSTEM_NAMESPACE);
    for secret in system.list::<()>(kinds::SECRET) {
        if number(&secret, ROTATE_JOIN).is_some_and(|own| own < settings.join_generation) {
            system.delete(&secret).await?;
        }
    }
    Ok(())
}

pub async fn issue(context: &Context, settings: &ClusterSettings) -> anyhow::Result<()> {
    let (home, system) = (context.home(), context.guest.namespace(SYSTEM_NAMESPACE));
    let record = kinds::CONFIG_MAP.named(ClusterSettings::CONFIG_MAP);
    let mut record: Live = home.get(&record).context("the settings are gone")?;
    let issued = number(&record, TOKENS_ISSUED);
    let requests = settings.token_requests.iter();
    let open = requests.filter(|request| Some(request.number) > issued);
    let Some(last) = open.clone().map(|request| request.number).max() else {
        return Ok(());
    };
    let key = <dyn Lister>::entry(&home, &ADMIN_CLIENT.id(), ADMIN_CLIENT.entries.key)?;
    let is_in_force = |request: &&TokenRequest| {
        request.generation >= settings.join_generation && request.expires > conditions::now()
    };
    for request in open.filter(is_in_force) {
        let secret = secret(request, &key, settings.join_generation);
        if !system.has(&secret.id) {
            system.create::<()>(secret).await?;
        }
    }
    let answer = Patch::new().annotation(TOKENS_ISSUED, last.to_string().as_str());
    home.update(&mut record, &answer).await
}

fn number(object: &Live, annotation: &str) -> Option<u64> {
    object.annotation(annotation)?.parse().ok()
}

fn secret(request: &TokenRequest, key: &[u8], generation: u64) -> Manifest {
    let BootstrapToken { id, secret } = BootstrapToken::derive(key, &request.context());
    let (name, pool) = (format!("bootstrap-token-{id}"), request.pool.clone());
    let own_group = Joiner { generation, pool }.group();
    let entries = [
        ("description", "Made by hostplane join-command".into()),
        ("token-id", id),
        ("token-secret", secret),
        ("expiration", format!("{:.0}", request.expires)),
        ("auth-extra-groups", format!("{TOKEN_GROUP},{own_group}")),
        ("usage-bootstrap-authentication", "true".into()),
        ("usage-bootstrap-signing", "true".into()),
    ];
    let data = entries.map(|(key, text)| (key.into(), text.into())).into();
    let r#type = "bootstrap.kubernetes.io/token";
    Manifest::with_data(kinds::SECRET, &name, &data)
        .set(Patch::of(&SecretType { r#type }))
        .label(MANAGED, "true")
        .annotation(ROTATE_JOIN, &generation.to_string())
}
