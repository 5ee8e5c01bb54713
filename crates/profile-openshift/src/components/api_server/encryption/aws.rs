//! AWS KMS: a plug-in for each key, which assumes a role with a token of the guest.

use hostplane_api::control_plane::AwsKms;
use hostplane_api::hypershift;
use hostplane_objects::{Container, Probe, Volume};
use hostplane_runtime::links::TOKEN_MINTER;

use super::super::folders::{LOCAL_KUBECONFIG_FOLDER, local_kubeconfig};
use super::super::sidecars::annotated_image;
use super::{Encryption, NO_RELOAD, Plugin, ROLES, fnv1, plugin, required};
use crate::context::Context;
use crate::workload::{CLOUD_TOKEN_FOLDER, ContainerExt};

const SOCKETS: &str = "/var/run";

pub fn new(cx: &Context, spec: AwsKms, version: &str) -> anyhow::Result<Encryption> {
    let [active, backup] =
        [spec.active_key, spec.backup_key].map(|key| key.unwrap_or_default().arn);
    let region = required("secretEncryption.kms.aws.region", &spec.region)?;
    let active = required("secretEncryption.kms.aws.activeKey.arn", &active)?;
    // The API server refuses two providers of one name.
    let backup = Some(backup.as_str());
    let keys = [active]
        .into_iter()
        .chain(backup.filter(|arn| !arn.is_empty() && *arn != active));
    let image = annotated_image(cx, hypershift!("aws-kms-provider-image"))
        .unwrap_or_else(|| cx.image("aws-kms-encryption-provider"));

    let token = Volume::in_memory("aws-kms-token");
    let minter = Container::new("aws-kms-token-minter", cx.image(TOKEN_MINTER))
        .own_command(TOKEN_MINTER)
        .args("--token-audience=openshift --service-account-namespace=kube-system")
        .args("--service-account-name=kms-provider")
        .flag("token-file", format_args!("{CLOUD_TOKEN_FOLDER}/token"))
        .flag(
            "kubeconfig",
            format_args!("{LOCAL_KUBECONFIG_FOLDER}/kubeconfig"),
        )
        .requests("10m", "30Mi")
        .mount(local_kubeconfig(), LOCAL_KUBECONFIG_FOLDER)
        .mount(token.clone(), CLOUD_TOKEN_FOLDER);
    let (mut providers, mut sidecars) = (Vec::new(), vec![minter]);
    for ((role, arn), port) in ROLES.into_iter().zip(keys).zip([8080, 8081]) {
        let socket = format!("{SOCKETS}/awskms{role}.sock");
        let name = format!("awskmskey-{}", fnv1(arn.as_bytes()));
        let mut provider = Plugin::new(version, &name, &socket);
        provider.cachesize = (version == "v1").then_some(100);
        providers.push(provider.into());
        sidecars.push(
            plugin(
                &format!("aws-kms-{role}"),
                image.clone(),
                SOCKETS,
                Probe::http(port, "healthz"),
            )
            .flag("key", arn)
            .flag("region", region)
            .flag("listen", socket)
            .flag("health-port", format_args!(":{port}"))
            .port("http", port)
            .env("AWS_SHARED_CREDENTIALS_FILE", "/aws/credentials")
            .env("AWS_SDK_LOAD_CONFIG", true)
            .env("AWS_EC2_METADATA_DISABLED", true)
            .mount(
                Volume::secret("kms-creds").named("aws-kms-credentials"),
                "/aws",
            )
            .mount(token.clone(), CLOUD_TOKEN_FOLDER),
        );
    }
    Ok(Encryption {
        unprobed_plugins: providers.len(),
        providers,
        sidecars,
        socket_folder: Some(SOCKETS),
        server_flags: NO_RELOAD,
        ..Encryption::default()
    })
}
