//! What an upgrade puts in the guest.

use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::context::MANAGED;

/// On the Node, where the daemon looks after it has changed its root.
const CONFIGURATION: &str = "/etc/machine-config-daemon-desired-config";
const ROOT: &str = "/rootfs";

pub fn daemon_name(node: &str) -> String {
    format!("machine-config-daemon-{node}")
}

pub fn namespace() -> Value {
    let mut labels =
        json!({ MANAGED: "true", "security.openshift.io/scc.podSecurityLabelSync": "false" });
    for mode in ["enforce", "audit", "warn"] {
        labels[format!("pod-security.kubernetes.io/{mode}")] = "privileged".into();
    }
    json!({ "metadata": { "labels": labels } })
}

pub fn configuration(version: &str, payload: &[u8]) -> Value {
    let data = json!({ "config": String::from_utf8_lossy(payload), "hash": version });
    json!({ "metadata": { "labels": { MANAGED: "true" } }, "data": data })
}

/// `proxy` is the status of the guest's Proxy.
pub fn daemon(node: &str, config_map: &str, image: &str, proxy: &Value) -> Value {
    let variables = [
        ("HTTP_PROXY", "httpProxy"),
        ("HTTPS_PROXY", "httpsProxy"),
        ("NO_PROXY", "noProxy"),
    ];
    let set = variables
        .into_iter()
        .filter(|(_, field)| !proxy[field].text().is_empty());
    let container = json!({
        "name": "machine-config-daemon",
        "image": image,
        "command": ["/usr/bin/machine-config-daemon"],
        "args": [
            "start",
            format!("--node-name={node}"),
            format!("--root-mount={ROOT}"),
            "--kubeconfig=/var/lib/kubelet/kubeconfig",
            format!("--desired-configmap={CONFIGURATION}"),
        ],
        "env": set.map(|(name, field)| json!({ "name": name, "value": proxy[field] })).collect::<Value>(),
        "securityContext": { "privileged": true },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            { "name": "rootfs", "mountPath": ROOT },
            { "name": "desired-config-mount", "mountPath": format!("{ROOT}{CONFIGURATION}") },
        ],
    });
    let spec = json!({
        // A Node's host name need not be its name.
        "nodeName": node,
        "hostNetwork": true,
        "hostPID": true,
        "restartPolicy": "OnFailure",
        "tolerations": [{ "operator": "Exists" }],
        "containers": [container],
        "volumes": [
            { "name": "rootfs", "hostPath": { "path": "/" } },
            { "name": "desired-config-mount", "configMap": { "name": config_map } },
        ],
    });
    json!({ "metadata": { "labels": { MANAGED: "true" } }, "spec": spec })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_snapshot;

    #[test]
    fn a_daemon_gets_the_parts_of_the_proxy_that_are_set() {
        let objects = [
            namespace(),
            configuration("2", b"payload"),
            daemon(
                "a",
                "pool-upgrade",
                "i.test/daemon",
                &json!({ "httpProxy": "http://p.test" }),
            ),
        ];
        assert_snapshot(
            "upgrade",
            &objects.map(|object| format!("{object}\n")).concat(),
        );
    }
}
