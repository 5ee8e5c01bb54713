//! kube-proxy.

use hostplane_api::workers::{AddOn, ClusterSettings, FeatureGates};
use hostplane_engine::{Component, Manifest, Mount, kinds};
use hostplane_release::Reference;
use serde_json::{Value, json};

use super::workload::{mounted, on_every_node, probe, requests, volume};
use super::{access, add_on};

const NAME: &str = "kube-proxy";
const FOLDER: &str = "/etc/kube-proxy";
const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const HEALTH_PORT: u16 = 10256;
/// The first minor version in which that mode needs no feature gate.
const NFTABLES_SINCE: u32 = 31;

pub fn plan(settings: &ClusterSettings, release_image: &str) -> Component {
    add_on(settings, AddOn::KubeProxy, NAME, |component, image| {
        let has_nftables = has_nftables(image, release_image);
        access::add_account(component, NAME, "system:node-proxier");
        let mut configuration = json!({
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": { "kubeconfig": format!("{FOLDER}/kubeconfig") },
            "clusterCIDR": settings.pod_networks.join(","),
            "mode": if has_nftables { "nftables" } else { "iptables" },
            // The kernel's own size stays. A worker that is a container may not change it.
            "conntrack": { "maxPerCore": 0 },
        });
        if let Some(FeatureGates { gates, .. }) = settings
            .feature_gates
            .as_ref()
            .filter(|set| minor(image) == Some(set.minor))
        {
            configuration["featureGates"] = json!(gates);
        }
        let data = json!({
            "config.json": format!("{configuration:#}"),
            "kubeconfig": format!("{:#}", kubeconfig(settings)),
        });
        let files = Manifest::new(kinds::CONFIG_MAP, NAME, json!({ "data": data }));

        let (mut volumes, mut folders) = (vec![volume(&files.id)], vec![mounted(NAME, FOLDER)]);
        if !has_nftables {
            const LOCK: &str = "/run/xtables.lock";
            volumes.push(
                json!({ "name": "lock", "hostPath": { "path": LOCK, "type": "FileOrCreate" } }),
            );
            folders.push(json!({ "name": "lock", "mountPath": LOCK }));
        }
        let container = json!({
            "name": NAME,
            "image": image,
            "command": ["/usr/local/bin/kube-proxy"],
            "args": [format!("--config={FOLDER}/config.json"), "--hostname-override=$(NODE_NAME)"],
            "env": [{ "name": "NODE_NAME", "valueFrom": { "fieldRef": { "fieldPath": "spec.nodeName" } } }],
            "volumeMounts": folders,
            "readinessProbe": probe(HEALTH_PORT, "/livez", 5),
            "resources": requests("10m", "32Mi"),
            "securityContext": { "privileged": true, "runAsUser": 0, "runAsGroup": 0 },
        });
        let pod =
            json!({ "serviceAccountName": NAME, "containers": [container], "volumes": volumes });
        let mounts = vec![Mount {
            source: files.id.clone(),
            reloaded: false,
        }];
        component.add(files);
        component.add(on_every_node(NAME, pod, mounts));
    })
}

/// The image's own tag counts first: during an upgrade, the release is ahead of it.
fn has_nftables(image: &str, release_image: &str) -> bool {
    minor(image)
        .or(minor(release_image))
        .is_none_or(|minor| minor >= NFTABLES_SINCE)
}

fn minor(image: &str) -> Option<u32> {
    image
        .parse::<Reference>()
        .ok()?
        .tag()?
        .strip_prefix("v1.")?
        .split('.')
        .next()?
        .parse()
        .ok()
}

/// The Service `kubernetes` works only once kube-proxy does, so this names the published address.
fn kubeconfig(settings: &ClusterSettings) -> Value {
    let mut cluster = json!({
        "server": settings.api_server.url(),
        "certificate-authority": format!("{ACCOUNT_FOLDER}/ca.crt"),
    });
    if !settings.api_server_is_routed {
        // The published name may have a certificate of the user's, which pods do not trust.
        cluster["tls-server-name"] = "kubernetes.default.svc".into();
    }
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": NAME, "cluster": cluster }],
        "users": [{ "name": NAME, "user": { "tokenFile": format!("{ACCOUNT_FOLDER}/token") } }],
        "contexts": [{ "name": NAME, "context": { "cluster": NAME, "user": NAME } }],
        "current-context": NAME,
    })
}

#[cfg(test)]
mod tests {
    use super::has_nftables;

    #[test]
    fn the_mode_is_one_that_the_running_image_has() {
        assert!(!has_nftables(
            "a.test/kube-proxy:v1.30.9",
            "a.test/kube-apiserver:v1.31.0"
        ));
        assert!(has_nftables(
            "a.test/kube-proxy:v1.31.0",
            "a.test/kube-apiserver:v1.31.0"
        ));
        assert!(!has_nftables(
            "a.test/own:latest",
            "a.test/kube-apiserver:v1.30.9"
        ));
    }
}
