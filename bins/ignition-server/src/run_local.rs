//! `run-local-ign-provider`: makes one OpenShift payload outside the server, to see what goes wrong.

use std::io::Write;
use std::time::Duration;

use anyhow::Context;
use hostplane_api::workers::token::{CONFIG, RELEASE};
use hostplane_engine::{Cluster, Data, Metrics, kinds};
use hostplane_runtime::{kube_client, signals};

use crate::flags::OpenShiftFlags;
use crate::openshift::{Pipeline, Settings};
use crate::tokens::TokenSecret;

const STEP_DEADLINE: Duration = Duration::from_mins(10);

/// Makes the OpenShift payload of a token Secret once, and prints the path of its file
#[derive(clap::Args)]
pub struct Flags {
    /// The control plane's namespace
    #[arg(long)]
    namespace: String,
    /// The Secret whose config is used
    #[arg(long, value_name = "NAME")]
    token_secret: String,
    /// The release image, if not the Secret's
    #[arg(long, default_value = "", hide_default_value = true)]
    image: String,
    /// Where to work and to write the payload, if not in the temporary folder
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "FOLDER"
    )]
    dir: String,
    /// The FeatureGate manifest
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "FILE"
    )]
    feature_gate_manifest: String,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    hostplane_runtime::block_on(async { signals::until_terminated(generate(flags)).await })
}

async fn generate(flags: Flags) -> anyhow::Result<()> {
    let client = kube_client::ambient(crate::USER_AGENT).await?;
    let cluster = Cluster::new(client, Metrics::register(&prometheus::Registry::new())?);
    let (namespace, id) = (
        cluster.namespace(&flags.namespace),
        kinds::SECRET.named(flags.token_secret),
    );
    let secret = namespace
        .fetch::<()>(&id)
        .await
        .with_context(|| format!("cannot read {id}"))?;
    let secret = TokenSecret::from(secret.with_context(|| format!("{id} does not exist"))?);
    let config = hostplane_ignition::decode(secret.entry(CONFIG))
        .with_context(|| format!("the config of {id}"))?;
    let release = if flags.image.is_empty() {
        secret.entry(RELEASE)
    } else {
        flags.image.as_bytes()
    };
    // Without the Secret's hashes, the inputs are taken as they are.
    let token = Data::from([(RELEASE.into(), release.into())]);

    let settings = Settings::from(&OpenShiftFlags {
        work_dir: flags.dir,
        feature_gate_manifest: flags.feature_gate_manifest,
        program_timeout: STEP_DEADLINE,
        download_timeout: STEP_DEADLINE,
        ..OpenShiftFlags::default()
    });
    let folder = settings.work_dir.clone();
    let cannot_write = || format!("cannot write to {}", folder.display());
    let mut file = tempfile::Builder::new()
        .prefix("payload-")
        .tempfile_in(&folder)
        .with_context(cannot_write)?;
    let payload = Pipeline::new(settings)
        .generate(namespace, &id.name, &token, &config)
        .await?;
    file.write_all(&payload).with_context(cannot_write)?;
    let (_, path) = file.keep().with_context(cannot_write)?;
    hostplane_runtime::print(format!("{}\n", path.display()).as_bytes())
}
