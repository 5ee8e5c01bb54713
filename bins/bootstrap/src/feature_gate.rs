//! `sync-fg-configmap`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{bail, ensure};
use hostplane_engine::object::{encode_data, is_dns_name};
use hostplane_engine::{Data, Live, Manifest, Patch, kinds};
use hostplane_runtime::signals;
use http::Method;
use serde_json::Value;

use crate::api::Api;

const VERSION: &str = hostplane_api::hypershift!("payload-version");
const LIMIT: Duration = Duration::from_secs(30);

/// Put a rendered FeatureGate into a ConfigMap
#[derive(clap::Args)]
pub struct Flags {
    /// The FeatureGate
    #[arg(long, default_value = "/manifests/99_feature-gate.yaml")]
    file: PathBuf,
    /// The ConfigMap's namespace
    #[arg(long, env = "NAMESPACE", default_value = "", hide_default_value = true)]
    namespace: String,
    /// The ConfigMap's name
    #[arg(long, default_value = "feature-gate")]
    name: String,
    /// The release's version, for an annotation
    #[arg(
        long,
        env = "PAYLOAD_VERSION",
        default_value = "",
        hide_default_value = true
    )]
    payload_version: String,
}

pub fn run(
    Flags {
        file,
        namespace,
        name,
        payload_version,
    }: Flags,
) -> anyhow::Result<()> {
    ensure!(
        is_dns_name(&namespace),
        "--namespace or NAMESPACE: {namespace:?} is not a namespace"
    );
    ensure!(
        is_dns_name(&name),
        "--name: {name:?} is not the name of a ConfigMap"
    );
    let data = Data::from([("feature-gate.yaml".into(), crate::read(&file)?.into())]);
    let data = encode_data(kinds::CONFIG_MAP, &data);
    let collection = format!("/api/v1/namespaces/{namespace}/configmaps");
    let path = format!("{collection}/{name}");
    let write = async {
        let api = Api::connect("sync-fg-configmap").await?;
        crate::persist("write the ConfigMap", LIMIT, async || {
            let found = api.get(&path).await?;
            let (method, path, object) =
                match found.map(|live| Live::<()>::new(kinds::CONFIG_MAP, live)) {
                    Some(live)
                        if live.json()["data"] == data
                            && live.annotation(VERSION) == Some(&payload_version) =>
                    {
                        return Ok(());
                    }
                    Some(live) => (Method::PUT, &path, live.into_json()),
                    None => (Method::POST, &collection, Value::Null),
                };
            let version = Patch::new().annotation(VERSION, &*payload_version);
            let mut object = Manifest::new(kinds::CONFIG_MAP, &name, object)
                .set(version)
                .body;
            object["data"] = data.clone();
            api.write(method, path, &object)
                .await
                .inspect(|()| tracing::info!(name, "wrote the ConfigMap"))
        })
        .await
    };
    hostplane_runtime::block_on(async {
        // It runs in a Job, for which an exit with 0 would mean that the ConfigMap is there.
        tokio::select! {
            () = signals::termination()? => bail!("stopped by a signal before the ConfigMap was written"),
            written = write => written,
        }
    })
}
