//! Changes to the kubelet's kubeconfig. All else in it stays.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_runtime::kube_client::without_content;
use kube::config::{AuthInfo, Cluster, Kubeconfig};

/// With another authority, and the file with its certificate and key.
pub fn changed(text: &str, authority: &str, credential: &str) -> anyhow::Result<String> {
    edited(text, |file| {
        for cluster in clusters(file) {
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
    })
}

pub fn with_server(text: &str, url: &str) -> anyhow::Result<String> {
    edited(text, |file| {
        clusters(file).for_each(|cluster| cluster.server = Some(url.into()));
    })
}

fn clusters(file: &mut Kubeconfig) -> impl Iterator<Item = &mut Cluster> {
    (file.clusters.iter_mut()).filter_map(|named| named.cluster.as_mut())
}

fn edited(text: &str, edit: impl FnOnce(&mut Kubeconfig)) -> anyhow::Result<String> {
    let mut file = Kubeconfig::from_yaml(text).map_err(without_content)?;
    edit(&mut file);
    hostplane_runtime::yaml::to_string(&serde_json::to_value(file)?)
}
