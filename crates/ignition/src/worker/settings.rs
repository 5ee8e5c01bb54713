//! The kubelet's settings that every worker starts from.

use std::collections::BTreeMap;
use std::time::Duration;

use hostplane_api::views::read;
use hostplane_runtime::flags::parse_duration;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Worker;
use super::files::{CLIENT_CA, RESOLVERS, STATIC_PODS};
use crate::kubelet;

const FIRST_MINOR_TO_REFUSE_CGROUP_V1: u64 = 35;

impl Worker {
    pub(super) fn kubelet_settings(&self) -> Value {
        let own = json!({
            "authentication": { "x509": { "clientCAFile": CLIENT_CA } },
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
            "registerWithTaints": self.taints,
            "resolvConf": RESOLVERS,
            "staticPodPath": STATIC_PODS,
            // The default lies in /usr, which is read-only.
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        });
        let mut settings = self.common_settings();
        kubelet::merge(&mut settings, own);
        settings
    }

    /// The same for a machine that joins with kubeadm, which fills in the paths itself.
    pub fn settings_for_kubeadm(&self) -> Value {
        let mut settings = self.common_settings();
        shut_down_gracefully(&mut settings);
        settings
    }

    /// Those that depend neither on the pool nor on the machine's files.
    fn common_settings(&self) -> Value {
        // A KubeletConfig is merged into this by the names of its fields.
        let mut settings = json!({
            "apiVersion": kubelet::API_VERSION,
            "kind": kubelet::KIND,
            "authentication": {
                "anonymous": { "enabled": false },
                "webhook": { "enabled": true },
            },
            "authorization": { "mode": "Webhook" },
            "cgroupDriver": "systemd",
            "clusterDNS": self.dns_addresses,
            "clusterDomain": "cluster.local",
            // The machine keeps its swap, of which pods get none by default.
            "failSwapOn": false,
            "rotateCertificates": true,
            "serverTLSBootstrap": true,
        });
        if !self.feature_gates.is_empty() {
            settings["featureGates"] = json!(self.feature_gates);
        }
        if self.minor >= Some(FIRST_MINOR_TO_REFUSE_CGROUP_V1) {
            settings["failCgroupV1"] = false.into();
        }
        settings
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Shutdown {
    feature_gates: BTreeMap<String, bool>,
    shutdown_grace_period: Option<String>,
    shutdown_grace_period_by_pod_priority: Vec<Stage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stage {
    shutdown_grace_period_seconds: u64,
}

/// Gives pods their usual 30 seconds, and the critical ones 15 more. It comes after the
/// KubeletConfigs, since a kubelet exits if these periods meet other ones or a closed gate.
pub fn shut_down_gracefully(settings: &mut Value) {
    let given: Shutdown = read(settings);
    let gate = ["GracefulNodeShutdown", "AllBeta"]
        .into_iter()
        .find_map(|name| given.feature_gates.get(name));
    if given.shutdown_grace_period.is_none()
        && given.shutdown_grace_period_by_pod_priority.is_empty()
        && gate != Some(&false)
    {
        let usual =
            json!({ "shutdownGracePeriod": "45s", "shutdownGracePeriodCriticalPods": "15s" });
        let given = std::mem::replace(settings, usual);
        kubelet::merge(settings, given);
    }
}

/// How long the kubelet holds up a shutdown.
pub fn shutdown_period(settings: &Value) -> Duration {
    let given: Shutdown = read(settings);
    let whole = given.shutdown_grace_period.as_deref();
    let whole = whole.and_then(|text| parse_duration(text).ok());
    (given.shutdown_grace_period_by_pod_priority.iter())
        .map(|stage| Duration::from_secs(stage.shutdown_grace_period_seconds))
        .fold(whole.unwrap_or_default(), Duration::saturating_add)
}
