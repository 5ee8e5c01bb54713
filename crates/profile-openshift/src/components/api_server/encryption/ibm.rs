//! IBM Key Protect: one plug-in, which knows every version of the key.

use anyhow::{Context as _, bail, ensure};
use hostplane_api::control_plane::{IbmCloudKms, IbmCloudKmsAuthType, IbmCloudKmsKey};
use hostplane_api::hypershift;
use hostplane_objects::k8s;
use hostplane_objects::{Probe, Volume, literal};
use serde_json::{Map, Value, json};

use super::super::sidecars::annotated_image;
use super::{Encryption, NO_RELOAD, Plugin, plugin, required};
use crate::context::Context;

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

pub fn new(cx: &Context, spec: IbmCloudKms) -> anyhow::Result<Encryption> {
    let image = annotated_image(cx, IMAGE).with_context(|| {
        format!("spec.{FIELD} needs the annotation {IMAGE}; no release has the plug-in")
    })?;
    let auth = spec.auth.unwrap_or_default();
    let secret = auth
        .unmanaged
        .unwrap_or_default()
        .credentials
        .unwrap_or_default();
    let credentials = match auth.kind {
        IbmCloudKmsAuthType::Managed => None,
        IbmCloudKmsAuthType::Unmanaged => Some(required(
            &format!("{FIELD}.auth.unmanaged.credentials.name"),
            &secret.name,
        )?),
        _ => bail!("spec.{FIELD}.auth.type: expected Managed or Unmanaged"),
    };
    let token = k8s::VolumeProjection {
        service_account_token: Some(k8s::ServiceAccountTokenProjection {
            path: TOKEN.into(),
            expiration_seconds: Some(900),
            audience: None,
        }),
        ..Default::default()
    };
    let plugin = plugin(
        "ibmcloud-kms",
        image,
        SOCKETS,
        Probe::http(HEALTH_PORT, "healthz/liveness"),
    )
    .env_list(SETTINGS)
    .env("HEALTHZ_PORT", format_args!(":{HEALTH_PORT}"))
    .env(
        "KP_DATA_JSON",
        literal(&keys(&spec.key_list, credentials.is_none())?.to_string()),
    )
    .env(
        "REGION",
        required(&format!("{FIELD}.region"), &spec.region)?,
    )
    .with(credentials, |plugin, name| {
        plugin.env_secret("API_KEY", name, "iam_apikey")
    })
    .port("http", 8001)
    .mount(
        Volume::secret("kp-wdek-secret")
            .named("ibmcloud-kms-kp")
            .optional(),
        "/tmp/kp",
    )
    .mount(
        Volume::projected(TOKEN).project_source(token),
        &format!("/etc/{TOKEN}"),
    );
    Ok(Encryption {
        providers: vec![Plugin::new("v2", "ibmv2", SOCKET).into()],
        sidecars: vec![plugin],
        socket_folder: Some(SOCKETS),
        server_flags: NO_RELOAD,
        // As a volume it counts in the pod's hash, so a new API key restarts the plug-in.
        volume: credentials.map(|name| Volume::secret(name).named("ibmcloud-kms-credentials")),
        ..Encryption::default()
    })
}

/// By version.
fn keys(list: &[IbmCloudKmsKey], is_managed: bool) -> anyhow::Result<Value> {
    let mut keys = Map::new();
    for key in list {
        let entry = json!({
            "crkID": key.crk_id,
            "instanceID": key.instance_id,
            "correlationID": key.correlation_id,
            "url": key.url,
            "serviceToService": is_managed,
        });
        let version = key.key_version.unwrap_or_default();
        let earlier = keys.insert(version.to_string(), entry.clone());
        ensure!(
            earlier.is_none_or(|earlier| earlier == entry),
            "spec.{FIELD}.keyList: two keys have version {version}"
        );
    }
    ensure!(!keys.is_empty(), "spec.{FIELD}.keyList is empty");
    Ok(keys.into())
}
