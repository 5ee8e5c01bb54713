//! The two Secrets of each config: its token, and the user data that presents the token.

mod guards;
pub mod revocation;
mod sweep;
mod user_data;

use anyhow::anyhow;
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::node_pool::CURRENT_CONFIG_VERSION;
use hostplane_api::workers::{NODE_POOL, token};
use hostplane_api::{AS_EXPECTED, hypershift};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::{self, Fields};
use hostplane_engine::patch;
use hostplane_engine::{Data, kinds};
use serde_json::{Value, json};
pub use sweep::Sweep;
pub use user_data::{copy_for_owner, follow_tokens};

use crate::names;
use crate::pass::Target;
use crate::pool::{Pool, entry};
use crate::report::{Halt, NOT_FOUND, Report, condition};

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
    pub fn find(pool: &Pool, report: &mut Report) -> Result<Self, Halt> {
        let address = pool.hosted_cluster["status"]["ignitionEndpoint"].text();
        let (reason, awaited) = match entry(pool.plane, kinds::SECRET, AUTHORITY, "tls.crt") {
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
        Err(Halt::WaitingForCluster(awaited))
    }
}

/// Returns the token Secret.
pub async fn write(pool: &Pool<'_>, target: &Target) -> anyhow::Result<Value> {
    let hash = &target.config.hash;
    let name = names::token(pool.name(), hash);
    let live = pool.plane.get(&kinds::SECRET.named(&name));
    let mut annotations = json!({
        NODE_POOL: pool.key,
        token::IS_TOKEN: "true",
        token::UPGRADE_TYPE: pool.spec.management.upgrade_type.as_str(),
        token::EXPIRES_AT: null,
    });
    let mut data = guards::of(pool).map_err(|message| anyhow!(message))?;
    if live
        .as_ref()
        .and_then(|live| text_of(live, token::TOKEN))
        .is_none()
    {
        data.extend(first_entries(pool, target)?);
        annotations[token::GENERATED_AT] = json!(pool.now);
        annotations[hostplane_api::join::ROTATE_JOIN] = revocation::request(pool).into();
        // The nodes of a restored pool run already, and will not ask again.
        if pool.hosted_cluster.annotation(RESTORED).is_some()
            && pool.object.annotation(CURRENT_CONFIG_VERSION) == Some(hash)
        {
            annotations[token::REACHED] = "True".into();
        }
    }
    let data = object::encode_data(kinds::SECRET, &data);
    let wanted =
        json!({ "metadata": { "annotations": annotations }, "immutable": false, "data": data });
    let secret = patch::ensure(pool.plane, kinds::SECRET, &name, live.as_ref(), &wanted).await?;
    user_data::write(pool, &target.endpoint, hash, &secret).await?;
    Ok(secret)
}

/// Written once. From then on the token is ignition-server's to rotate.
fn first_entries(pool: &Pool, target: &Target) -> anyhow::Result<Data> {
    let token = hostplane_engine::object::random_uuid()?;
    let encoded = hostplane_ignition::encode(&target.config.text);
    let mut data = Data::from([
        (token::TOKEN.into(), token.into()),
        (
            token::RELEASE.into(),
            pool.spec.release.image.clone().into(),
        ),
    ]);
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
pub fn payload(token_secret: Option<&Value>) -> Finding {
    let Some(secret) = token_secret else {
        return Finding::new(false, NOT_FOUND, NO_TOKEN);
    };
    match text_of(secret, token::REASON) {
        Some(reason) => Finding::new(
            reason == AS_EXPECTED,
            reason,
            text_of(secret, token::MESSAGE).unwrap_or_default(),
        ),
        None => Finding::unknown("waiting for ignition-server to generate the payload"),
    }
}

pub fn lack_of_payload(token_secret: &Value) -> Halt {
    match payload(Some(token_secret)) {
        failure if failure.status == false.into() => Halt::Refused(failure.message),
        _ => Halt::WaitingForCluster("ignition-server to generate the payload".into()),
    }
}

fn text_of(secret: &Value, key: &str) -> Option<String> {
    let bytes = BASE64_STANDARD
        .decode(secret["data"][key].as_str()?)
        .ok()
        .filter(|bytes| !bytes.is_empty())?;
    Some(String::from_utf8_lossy(&bytes).into())
}
