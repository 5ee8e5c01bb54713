//! The two Secrets of each config: its token, and the user data that presents the token.

mod guards;
mod revocation;
mod sweep;
mod user_data;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::node_pool::CURRENT_CONFIG_VERSION;
use hostplane_api::workers::{NODE_POOL, token};
use hostplane_api::{AS_EXPECTED, hypershift};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, Data, Desired, Live, Patch, Step, kinds};
use serde::Serialize;

pub use self::revocation::{due_for_revocation, revoke};
pub use self::sweep::Sweep;
pub use self::user_data::{copy_for_owner, follow_tokens, user_data};
use crate::names;
use crate::pool::Pool;
use crate::report::{NOT_FOUND, PoolReport, awaiting_cluster, condition};
use crate::target::Target;

pub const AUTHORITY: &str = "ignition-server-ca-cert";
pub const NO_TOKEN: &str = "there is no token Secret for this config";
const RESTORED: &str = hypershift!("restored-from-backup");
const DECODES_CONFIG: &str = "control-plane-operator-manages.decompress-decode-config";

/// How a machine reaches ignition-server.
pub struct Endpoint {
    address: String,
    authority: Vec<u8>,
}

impl Endpoint {
    pub fn find(pool: &Pool, report: &mut PoolReport) -> Result<Self, Blocked> {
        let address = &pool.hosted_cluster.status.ignition_endpoint;
        let (reason, awaited) = match pool.plane_entry(&kinds::SECRET.named(AUTHORITY), "tls.crt") {
            _ if address.is_empty() => (
                "IgnitionEndpointMissing",
                "the HostedCluster's status.ignitionEndpoint".into(),
            ),
            Err(message) => (
                "IgnitionCACertMissing",
                format!("ignition-server's authority: {message}"),
            ),
            Ok(authority) => {
                report.remove(condition::IGNITION_ENDPOINT);
                return Ok(Self {
                    address: address.into(),
                    authority,
                });
            }
        };
        report.set(
            condition::IGNITION_ENDPOINT,
            Finding::new(false, reason, format!("waiting for {awaited}")),
        );
        Err(awaiting_cluster(awaited))
    }
}

/// What both Secrets of a config have.
fn secret_fields(pool: &Pool) -> Patch {
    #[derive(Serialize)]
    struct Secret {
        immutable: bool,
    }
    Patch::of(&Secret { immutable: false }).annotation(NODE_POOL, &*pool.key)
}

/// The token Secret. It gets `fresh_token` only if it has none.
pub fn token(pool: &Pool, target: &Target, fresh_token: String) -> Result<Step, Blocked> {
    let hash = &target.config.hash;
    let name = names::token(pool.name(), hash);
    let live = pool.secret(&name);
    let mut fields = secret_fields(pool)
        .annotation(token::IS_TOKEN, "true")
        .annotation(
            token::UPGRADE_TYPE,
            pool.spec.management.upgrade_type.as_str(),
        )
        .annotation(token::EXPIRES_AT, None);
    let mut data = guards::of(pool).map_err(Blocked::failed)?;
    if live
        .as_ref()
        .and_then(|live| text_of(live, token::TOKEN))
        .is_none()
    {
        data.extend(first_entries(pool, target, fresh_token)?);
        fields = fields
            .annotation(token::GENERATED_AT, &*pool.now.to_string())
            .annotation(ROTATE_JOIN, pool.revocation.as_deref());
        // The nodes of a restored pool run already, and will not ask again.
        if pool.hosted_cluster.annotation(RESTORED).is_some()
            && pool.object.annotation(CURRENT_CONFIG_VERSION) == Some(hash)
        {
            fields = fields.annotation(token::REACHED, "True");
        }
    }
    let desired = Desired::new(kinds::SECRET.named(name)).always(fields.data(kinds::SECRET, &data));
    Ok(Step::new(desired, live.as_ref()))
}

/// Written once. From then on the token is ignition-server's to rotate.
fn first_entries(pool: &Pool, target: &Target, token: String) -> anyhow::Result<Data> {
    let encoded = hostplane_ignition::encode(&target.config.text);
    let mut data = Data::from([
        (token::TOKEN.into(), token.into()),
        (
            token::RELEASE.into(),
            pool.spec.release.image.clone().into(),
        ),
    ]);
    let format = target.config.format.unless_default();
    data.extend(format.map(|format| (token::FORMAT.into(), format.into())));
    match &target.release.openshift {
        Some(openshift) if !openshift.operator_has(DECODES_CONFIG) => {
            data.insert(token::CONFIG.into(), BASE64_STANDARD.decode(encoded)?);
        }
        Some(_) => data.extend([(token::CONFIG.into(), encoded.into())]),
        None => data.extend([
            (token::CONFIG.into(), encoded.into()),
            (token::ARCH.into(), pool.spec.arch.as_str().into()),
        ]),
    }
    Ok(data)
}

/// What ignition-server has said of a token's payload.
pub fn payload(token_secret: Option<&Live>) -> Finding {
    let Some(secret) = token_secret else {
        return Finding::new(false, NOT_FOUND, NO_TOKEN);
    };
    let is_served = text_of(secret, token::FORMAT) == text_of(secret, token::SERVED_FORMAT);
    match text_of(secret, token::REASON) {
        Some(reason) if reason == AS_EXPECTED && !is_served => Finding::new(
            false,
            "UpdateWaits",
            "the cluster's build of Hostplane serves only Ignition; run `hostplane repin`",
        ),
        Some(reason) => Finding::new(
            reason == AS_EXPECTED,
            reason,
            text_of(secret, token::MESSAGE).unwrap_or_default(),
        ),
        None => Finding::unknown("waiting for ignition-server to generate the payload"),
    }
}

pub fn lack_of_payload(token_secret: &Live) -> Blocked {
    match payload(Some(token_secret)) {
        failure if failure.status == false.into() => Blocked::invalid(failure.message),
        _ => awaiting_cluster("ignition-server to generate the payload"),
    }
}

fn text_of(secret: &Live, key: &str) -> Option<String> {
    secret.entry_text(key).filter(|text| !text.is_empty())
}
