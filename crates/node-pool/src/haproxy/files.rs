//! What a node gets. The paths and names are HyperShift's, so that an update in place replaces its files.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_runtime::yaml;
use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Forwarder, Way};

pub const NAME: &str = "20-apiserver-haproxy";
pub const STATIC_POD: &str = "/etc/kubernetes/manifests/kube-apiserver-proxy.yaml";
pub const HAPROXY_CONFIG: &str = "/etc/kubernetes/apiserver-proxy-config/haproxy.cfg";
const SET_UP: &str = "/usr/local/bin/setup-apiserver-ip.sh";
const TEAR_DOWN: &str = "/usr/local/bin/teardown-apiserver-ip.sh";
const POD: &str = "kube-apiserver-proxy";
const USER: u32 = 1001;

impl Forwarder {
    pub(super) fn machine_config(&self) -> Result<Value, String> {
        let (set_up, tear_down) = self.scripts();
        let pod = yaml::to_string(&self.pod()).map_err(|error| error.to_string())?;
        // The pod may hold a proxy's password.
        let mut files = vec![
            file(SET_UP, 0o755, &set_up),
            file(TEAR_DOWN, 0o755, &tear_down),
            file(STATIC_POD, 0o600, &pod),
        ];
        if matches!(self.way, Way::Direct { .. }) {
            files.push(file(HAPROXY_CONFIG, 0o644, &self.haproxy_config()));
        }
        Ok(json!({
            "apiVersion": "machineconfiguration.openshift.io/v1",
            "kind": "MachineConfig",
            "metadata": { "name": NAME },
            "spec": { "config": {
                "ignition": { "version": "3.2.0" },
                "storage": { "files": files },
                "systemd": { "units": [{ "name": "apiserver-ip.service", "enabled": true, "contents": unit() }] },
            } },
        }))
    }

    /// Either can run twice.
    fn scripts(&self) -> (String, String) {
        let ip = self.listen.ip();
        let alone = IpNet::from(ip);
        // Until duplicate detection ends, nothing can listen on an IPv6 address.
        let (family, flags, route) = if ip.is_ipv4() {
            ("-4", "scope host", format!(" scope link src {ip}"))
        } else {
            ("-6", "nodad", String::new())
        };
        let script = |purpose, commands| format!("#!/bin/sh\n# {purpose}\nset -eu\n{commands}\n");
        (
            script(
                "Gives this node the address by which its pods know the API server.",
                format!(
                    "ip {family} address replace {alone} dev lo {flags}\nip {family} route replace {alone} dev lo{route}"
                ),
            ),
            script(
                "Takes the API server's address from this node.",
                format!(
                    "ip {family} route flush exact {alone} dev lo\nip {family} address flush dev lo to {alone}"
                ),
            ),
        )
    }

    /// HAProxy splits an address at its last colon. The timeouts let a quiet watch live.
    fn haproxy_config(&self) -> String {
        let (ip, port) = (self.listen.ip(), self.listen.port());
        let (server, server_port) = (&self.api_server.host, self.api_server.port);
        format!(
            "global
    log stdout format raw daemon
    maxconn 7000

listen kubernetes
    mode tcp
    bind {ip}:{port}
    server api {server}:{server_port}
    log global
    option tcplog
    retries 3
    timeout connect 10s
    timeout queue 5s
    timeout client 10m
    timeout client-fin 5s
    timeout server 10m
    timeout server-fin 5s
"
        )
    }

    fn pod(&self) -> Value {
        let (ip, port) = (self.listen.ip(), self.listen.port());
        let mut spec = json!({ "hostNetwork": true, "priorityClassName": "system-node-critical" });
        let mut container = match &self.way {
            Way::Direct { probe } => {
                let (folder, _) = HAPROXY_CONFIG.rsplit_once('/').unwrap_or_default();
                spec["volumes"] = json!([{ "name": "config", "hostPath": { "path": folder } }]);
                json!({
                    "name": "haproxy",
                    "command": ["haproxy", "-f", HAPROXY_CONFIG],
                    "volumeMounts": [{ "name": "config", "mountPath": folder, "readOnly": true }],
                    "ports": [{ "name": "apiserver", "containerPort": port, "hostPort": port }],
                    // HAProxy resolves the server's name once, so a restart is how it follows a move.
                    "livenessProbe": {
                        "httpGet": { "scheme": "HTTPS", "host": ip, "port": port, "path": probe },
                        "initialDelaySeconds": 120,
                        "periodSeconds": 120,
                    },
                })
            }
            Way::Proxy(proxy) => json!({
                "name": "kubernetes-default-proxy",
                "command": [
                    "control-plane-operator",
                    "kubernetes-default-proxy",
                    format!("--listen-addr={}", self.listen),
                    // The kubelet expands variables in a command.
                    format!("--proxy-addr={}", proxy.replace('$', "$$")),
                    format!("--apiserver-addr={}", self.api_server),
                ],
            }),
        };
        container["image"] = self.image.as_str().into();
        container["securityContext"] = json!({ "runAsUser": USER });
        container["resources"] = json!({ "requests": { "cpu": "13m", "memory": "16Mi" } });
        spec["containers"] = json!([container]);
        let metadata =
            json!({ "name": POD, "namespace": "kube-system", "labels": { "k8s-app": POD } });
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec })
    }
}

fn unit() -> String {
    format!(
        "[Unit]
Description=The API server's address on the loopback device
After=network-online.target
Wants=network-online.target

[Service]
Type=oneshot
RemainAfterExit=true
ExecStart={SET_UP}
ExecStop={TEAR_DOWN}

[Install]
WantedBy=multi-user.target
"
    )
}

pub fn file(path: &str, mode: u32, content: &str) -> Value {
    let source = format!("data:text/plain;base64,{}", BASE64_STANDARD.encode(content));
    json!({ "path": path, "mode": mode, "overwrite": true, "contents": { "source": source } })
}
