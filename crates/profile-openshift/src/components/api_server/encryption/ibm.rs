//! IBM Key Protect: one plug-in, which knows every version of the key.

use anyhow::{Context as _, bail, ensure};
use hostplane_api::hypershift;
use hostplane_engine::object::Fields;
use serde_json::{Map, Value, json};

use super::super::sidecars::annotated_image;
use super::{Encryption, NO_RELOAD, kms_provider, plugin, required};
use crate::config::Config;
use crate::context::Context;
use crate::workload::{Probe, Volume};

const FIELD: &str = "secretEncryption.kms.ibmcloud";
const IMAGE: &str = hypershift!("ibmcloud-kms-provider-image");
const SOCKETS: &str = "/tmp";
const SOCKET: &str = "/tmp/keyprotectprovider.sock";
const TOKEN: &str = "pod-identity-token";
const HEALTH_PORT: u16 = 8081;
const SETTINGS: [(&str, &str); 9] = [
    ("LOG_LEVEL", "info"),
    ("NUM_LEN_BYTES", "4"),
    ("CACHE_TIMEOUT_IN_HOURS", "1"),
    ("RESTART_DELAY_IN_SECONDS", "0"),
    ("UNIX_SOCKET_PATH", SOCKET),
    ("KP_TIMEOUT", "10"),
    ("KP_WDEK_PATH", "/tmp/kp/wdek"),
    ("KP_STATE_PATH", "/tmp/kp/state"),
    ("HEALTHZ_PATH", "/healthz"),
];

pub fn new(cx: &Context) -> anyhow::Result<Encryption> {
    let image = annotated_image(cx, IMAGE).with_context(|| {
        format!("spec.{FIELD} needs the annotation {IMAGE}; no release has the plug-in")
    })?;
    let credentials = match cx.field(FIELD)["auth"]["type"].text() {
        "Managed" => None,
        "Unmanaged" => Some(required(
            cx,
            &format!("{FIELD}.auth.unmanaged.credentials.name"),
        )?),
        _ => bail!("spec.{FIELD}.auth.type: expected Managed or Unmanaged"),
    };
    let token = json!({ "sources": [{ "serviceAccountToken": { "path": TOKEN, "expirationSeconds": 900 } }] });
    let plugin = plugin(
        "ibmcloud-kms",
        image,
        SOCKETS,
        Probe::http(HEALTH_PORT, "healthz/liveness"),
    )
    .env_list(SETTINGS.map(|(name, value)| (name, value.into())).into())
    .env("HEALTHZ_PORT", format_args!(":{HEALTH_PORT}"))
    .env(
        "KP_DATA_JSON",
        crate::workload::literal(&keys(cx, credentials.is_none())?.to_string()),
    )
    .env("REGION", required(cx, &format!("{FIELD}.region"))?)
    .with(credentials, |plugin, name| {
        plugin.env_from(
            "API_KEY",
            json!({ "secretKeyRef": { "name": name, "key": "iam_apikey" } }),
        )
    })
    .port("http", 8001)
    .mount(
        Volume::secret("kp-wdek-secret")
            .named("ibmcloud-kms-kp")
            .optional(),
        "/tmp/kp",
    )
    .mount(
        Volume::of_kind(TOKEN, "projected", token),
        &format!("/etc/{TOKEN}"),
    );
    Ok(Encryption {
        providers: vec![kms_provider("v2", "ibmv2", SOCKET)],
        sidecars: vec![plugin],
        socket_folder: Some(SOCKETS),
        server_flags: NO_RELOAD,
        // As a volume it counts in the pod's hash, so a new API key restarts the plug-in.
        volume: credentials.map(|name| Volume::secret(name).named("ibmcloud-kms-credentials")),
        ..Encryption::default()
    })
}

/// By version.
fn keys(config: &Config, is_managed: bool) -> anyhow::Result<Value> {
    let mut keys = Map::new();
    for key in config.field(FIELD)["keyList"].items() {
        let mut entry: Value = ["crkID", "instanceID", "correlationID", "url"]
            .map(|name| (name, key[name].text()))
            .into_iter()
            .collect();
        entry["serviceToService"] = is_managed.into();
        let version = key["keyVersion"].as_i64().unwrap_or_default();
        let earlier = keys.insert(version.to_string(), entry.clone());
        ensure!(
            earlier.is_none_or(|earlier| earlier == entry),
            "spec.{FIELD}.keyList: two keys have version {version}"
        );
    }
    ensure!(!keys.is_empty(), "spec.{FIELD}.keyList is empty");
    Ok(keys.into())
}
