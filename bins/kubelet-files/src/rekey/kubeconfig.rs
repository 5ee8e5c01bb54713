use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_runtime::kube_client::without_content;
use kube::config::{AuthInfo, Kubeconfig};

/// The kubelet's kubeconfig with another authority, and the file with its certificate and key. All else stays.
pub fn changed(text: &str, authority: &str, credential: &str) -> anyhow::Result<String> {
    let mut file = Kubeconfig::from_yaml(text).map_err(without_content)?;
    for cluster in file
        .clusters
        .iter_mut()
        .filter_map(|named| named.cluster.as_mut())
    {
        cluster.certificate_authority = None;
        cluster.certificate_authority_data = Some(BASE64_STANDARD.encode(authority));
    }
    for user in &mut file.auth_infos {
        user.auth_info = Some(AuthInfo {
            client_certificate: Some(credential.into()),
            client_key: Some(credential.into()),
            ..AuthInfo::default()
        });
    }
    hostplane_runtime::yaml::to_string(&serde_json::to_value(file)?)
}
