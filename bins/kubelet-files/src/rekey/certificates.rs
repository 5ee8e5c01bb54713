//! The kubelet's own two certificates. Each is a link to a file that also holds the key.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail, ensure};
use hostplane_pki::{SigningRequest, bundle};
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::{
    CertificateSigningRequest, CertificateSigningRequestSpec,
};
use kube::api::{Api, ObjectMeta, PostParams};
use tokio::time::sleep;

use super::{read, write};

const FOLDER: &str = "/var/lib/kubelet/pki";
pub const CLIENT: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
const SERVING: &str = "/var/lib/kubelet/pki/kubelet-server-current.pem";
const POLL: Duration = Duration::from_secs(1);

/// Asks as the kubelet does when it renews. Returns the new file.
pub async fn request_client(
    client: kube::Client,
    user: &str,
    signer: &str,
) -> anyhow::Result<String> {
    let SigningRequest { request, key } = SigningRequest::new(user, "system:nodes")?;
    let request = CertificateSigningRequest {
        metadata: ObjectMeta {
            generate_name: Some("rekey-".into()),
            ..ObjectMeta::default()
        },
        spec: CertificateSigningRequestSpec {
            request: ByteString(request.into()),
            signer_name: "kubernetes.io/kube-apiserver-client-kubelet".into(),
            usages: Some(vec!["digital signature".into(), "client auth".into()]),
            ..Default::default()
        },
        status: None,
    };
    let requests = Api::<CertificateSigningRequest>::all(client);
    let created = requests.create(&PostParams::default(), &request).await;
    let name = created
        .context("cannot ask for a certificate")?
        .metadata
        .name
        .unwrap_or_default();
    tracing::info!(request = name, "waiting for a client certificate");
    let certificate = loop {
        let status = requests.get(&name).await?.status.unwrap_or_default();
        if let Some(refusal) = status
            .conditions
            .iter()
            .flatten()
            .find(|one| one.type_ != "Approved")
        {
            bail!(
                "request {name}: {}: {}",
                refusal.type_,
                refusal.message.as_deref().unwrap_or_default()
            );
        } else if let Some(ByteString(certificate)) = status.certificate {
            break String::from_utf8(certificate)?;
        }
        sleep(POLL).await;
    };
    ensure!(
        bundle::has_signed(signer, &certificate),
        "request {name} was not signed by the new authority"
    );
    let path = format!(
        "{FOLDER}/kubelet-client-{}.pem",
        SystemTime::UNIX_EPOCH.elapsed()?.as_secs()
    );
    write(&path, &(certificate + &key), 0o600)?;
    Ok(path)
}

pub fn use_as_client(path: &str) -> anyhow::Result<()> {
    let link = format!("{path}.link");
    let linked = std::os::unix::fs::symlink(path, &link).and_then(|()| fs::rename(&link, CLIENT));
    linked.with_context(|| format!("cannot write {CLIENT}"))
}

/// A kubelet that starts without one asks for another. Returns whether it will.
pub fn discard_former_serving(signer: &str) -> anyhow::Result<bool> {
    let is_former = Path::new(SERVING).exists() && !bundle::has_signed(signer, &read(SERVING)?);
    if is_former {
        fs::remove_file(SERVING).with_context(|| format!("cannot remove {SERVING}"))?;
    }
    Ok(is_former)
}

pub async fn await_serving() {
    tracing::info!("waiting for the kubelet's serving certificate");
    while !Path::new(SERVING).exists() {
        sleep(POLL).await;
    }
}
