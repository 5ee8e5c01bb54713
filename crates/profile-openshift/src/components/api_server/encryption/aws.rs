//! AWS KMS: a plug-in for each key, which assumes a role with a token of the guest.

use hostplane_api::hypershift;
use hostplane_engine::object::Fields;
use hostplane_runtime::links::TOKEN_MINTER;

use super::super::folders::{LOCAL_KUBECONFIG_FOLDER, local_kubeconfig};
use super::super::sidecars::annotated_image;
use super::{Encryption, NO_RELOAD, ROLES, fnv1, kms_provider, plugin, required};
use crate::context::Context;
use crate::workload::{CLOUD_TOKEN_FOLDER, Container, Probe, Volume};

const SOCKETS: &str = "/var/run";

pub fn new(cx: &Context, version: &str) -> anyhow::Result<Encryption> {
    let region = required(cx, "secretEncryption.kms.aws.region")?;
    let active = required(cx, "secretEncryption.kms.aws.activeKey.arn")?;
    // The API server refuses two providers of one name.
    let backup = Some(cx.field("secretEncryption.kms.aws.backupKey.arn").text());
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
        let provider = providers.push_mut(kms_provider(version, &name, &socket));
        if version == "v1" {
            provider["kms"]["cachesize"] = 100.into();
        }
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
