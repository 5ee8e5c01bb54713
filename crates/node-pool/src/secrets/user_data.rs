//! The user data with which a machine boots. It only points at ignition-server.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::node_pool::{
    IGNITION_ENTRY, USER_DATA, USER_DATA_ENTRY, USER_DATA_FORMAT, UserDataFormat, user_data_copy,
};
use hostplane_api::workers::{NODE_POOL, token};
use hostplane_engine::patch::without_empty_fields;
use hostplane_engine::{Data, Desired, Live, Patch, Step, kinds};
use hostplane_ignition::Proxy;
use hostplane_ignition::config::{
    Config, Header, Ignition, ProxySettings, References, Resource, Security,
};
use hostplane_ignition::user_data::convert;
use serde_json::Value;

use super::{secret_fields, text_of};
use crate::names;
use crate::pool::Pool;
use crate::target::Target;

const HEADERS: &str = "/ignition/config/merge/0/httpHeaders";
const AUTHORIZATION: &str = "Authorization";

pub fn user_data(pool: &Pool, target: &Target, token_secret: &Live) -> Step {
    let (endpoint, hash, format) = (&target.endpoint, &*target.config.hash, target.config.format);
    let Proxy {
        http,
        https,
        exempt,
    } = Proxy::of(pool.hosted_cluster.json());
    let headers = [
        (AUTHORIZATION, bearer(token_secret).unwrap_or_default()),
        ("NodePool", pool.key.clone()),
        ("TargetConfigVersionHash", hash.into()),
    ];
    let server = Resource {
        source: format!("https://{}/ignition", endpoint.address),
        http_headers: headers
            .map(|(name, value)| Header {
                name: name.into(),
                value,
            })
            .into(),
        verification: None,
    };
    let ignition = Ignition {
        security: Security::trusting(vec![Resource::inline("text/plain", &endpoint.authority)]),
        proxy: Some(ProxySettings {
            http_proxy: http.into(),
            https_proxy: https.into(),
            no_proxy: exempt,
        }),
        config: Some(References {
            merge: vec![server],
        }),
        ..Ignition::default()
    };
    let config = without_empty_fields(
        &Config {
            ignition,
            ..Config::default()
        }
        .to_json(),
    );

    let name = names::user_data(pool.name(), hash);
    let live = pool.secret(&name);
    // The entry itself is base64, as OpenShift's machine API reads it.
    let mut data = Data::from([(
        "disableTemplating".into(),
        BASE64_STANDARD.encode("true").into(),
    )]);
    let mut fields = secret_fields(pool);
    let other = format.unless_default();
    if other.is_some() {
        fields = fields.annotation(USER_DATA_FORMAT, other);
        // Cluster API has no word for a script, which cloud-init runs too. Ignition gets no entry,
        // since the AWS provider would then want a bucket for it.
        data.insert("format".into(), "cloud-config".into());
    }
    let is_same = |live: &Live| without_empty_fields(&config_in(live)) == config;
    if other.is_some() || !live.as_ref().is_some_and(is_same) {
        data.extend(entries(&config, format));
    }
    let fields = fields.data(kinds::SECRET, &data);
    Step::new(
        Desired::new(kinds::SECRET.named(name)).always(fields),
        live.as_ref(),
    )
}

/// Keeps each user data in step with its token, which ignition-server rotates. It needs nothing
/// from the spec, so machines still boot while that is invalid or paused.
pub fn follow_tokens(pool: &Pool, secrets: &[Live]) -> Vec<Step> {
    let follow = |user_data: &Live| {
        let name = names::token(pool.name(), names::hash_of(user_data.name()));
        let bearer = bearer(secrets.iter().find(|secret| secret.name() == name)?)?;
        // Another operator may have written the config, so all else in it stays as it is.
        let mut config = config_in(user_data);
        let mut headers = config.pointer_mut(HEADERS)?.as_array_mut()?.iter_mut();
        let header = headers.find(|header| {
            let Header { name, value } = hostplane_api::views::read(header);
            name == AUTHORIZATION && value != bearer
        })?;
        header["value"] = bearer.into();
        let format = UserDataFormat::of(user_data.annotation(USER_DATA_FORMAT)).ok()?;
        let fields = Patch::new().data(kinds::SECRET, &entries(&config, format));
        Some(Step::update(user_data, fields))
    };
    let all = secrets
        .iter()
        .filter(|secret| names::is_user_data(secret.name()));
    all.filter_map(follow).collect()
}

/// Keeps the owner's copy of the user data `offered`. A Secret of that name that is not ours stays.
pub fn copy_for_owner(pool: &Pool, offered: Option<&str>) -> Option<Step> {
    let original = pool.secret(offered.filter(|_| !pool.has_machines())?)?;
    let id = kinds::SECRET.named(user_data_copy(pool.name()));
    let live = pool.home.get::<()>(&id);
    let is_ours = live
        .as_ref()
        .is_none_or(|live| live.annotation(NODE_POOL) == Some(&pool.key));
    let repeat = |fields: Patch, key: &str| match original.entry(key) {
        Some(value) => fields.data(kinds::SECRET, &[(key.into(), value)].into()),
        None => fields.without_entry(key),
    };
    let fields = [USER_DATA_ENTRY, IGNITION_ENTRY]
        .into_iter()
        .fold(Patch::new(), repeat)
        .annotation(NODE_POOL, &*pool.key)
        .annotation(USER_DATA, original.name())
        .owners(&[pool.object.as_controller()]);
    is_ours.then(|| Step::new(Desired::new(id).always(fields), live.as_ref()))
}

/// Every other format is made from the Ignition config, which therefore stays beside it.
fn entries(config: &Value, format: UserDataFormat) -> Data {
    let config = config.to_string();
    let value = convert(&config, format).map(|value| (USER_DATA_ENTRY.into(), value.into()));
    let beside = format
        .unless_default()
        .map(|_| (IGNITION_ENTRY.into(), config.into()));
    value.into_iter().chain(beside).collect()
}

fn bearer(token_secret: &Live) -> Option<String> {
    text_of(token_secret, token::TOKEN)
        .map(|token| format!("Bearer {}", BASE64_STANDARD.encode(token)))
}

fn config_in(user_data: &Live) -> Value {
    text_of(user_data, IGNITION_ENTRY)
        .or_else(|| text_of(user_data, USER_DATA_ENTRY))
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}
