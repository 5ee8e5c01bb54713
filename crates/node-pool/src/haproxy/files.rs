//! What a node gets. The paths and names are HyperShift's, so that an update in place replaces its files.

use hostplane_engine::{Blocked, to_json};
use hostplane_ignition::config::{Config, File, Resource, Storage, Systemd, Unit};
use hostplane_runtime::yaml;
use ipnet::IpNet;
use k8s_openapi::api::core::v1::{
    Container, ContainerPort, HTTPGetAction, HostPathVolumeSource, Pod, PodSpec, Probe,
    ResourceRequirements, SecurityContext, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use super::{Forwarder, Way};

pub const NAME: &str = "20-apiserver-haproxy";
pub const STATIC_POD: &str = "/etc/kubernetes/manifests/kube-apiserver-proxy.yaml";
pub const HAPROXY_CONFIG: &str = "/etc/kubernetes/apiserver-proxy-config/haproxy.cfg";
const SET_UP: &str = "/usr/local/bin/setup-apiserver-ip.sh";
const TEAR_DOWN: &str = "/usr/local/bin/teardown-apiserver-ip.sh";
const POD: &str = "kube-apiserver-proxy";
const USER: i64 = 1001;

impl Forwarder {
    pub(super) fn machine_config(&self) -> Result<Value, Blocked> {
        let (set_up, tear_down) = self.scripts();
        let pod = yaml::to_string(&to_json(&self.pod())).map_err(Blocked::invalid)?;
        // The pod may hold a proxy's password.
        let mut files = vec![
            file(SET_UP, 0o755, &set_up),
            file(TEAR_DOWN, 0o755, &tear_down),
            file(STATIC_POD, 0o600, &pod),
        ];
        if matches!(self.way, Way::Direct { .. }) {
            files.push(file(HAPROXY_CONFIG, 0o644, &self.haproxy_config()));
        }
        let unit = Unit {
            name: "apiserver-ip.service",
            enabled: true,
            contents: Some(unit()),
            ..Unit::default()
        };
        let config = Config {
            storage: Storage {
                files,
                ..Storage::default()
            },
            systemd: Systemd { units: vec![unit] },
            ..Config::default()
        };
        Ok(json!({
            "apiVersion": "machineconfiguration.openshift.io/v1",
            "kind": "MachineConfig",
            "metadata": { "name": NAME },
            "spec": { "config": config.to_json() },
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

    fn pod(&self) -> Pod {
        let (ip, port) = (self.listen.ip(), i32::from(self.listen.port()));
        let requests = [("cpu", "13m"), ("memory", "16Mi")]
            .map(|(name, amount)| (name.into(), Quantity(amount.into())));
        let mut container = Container {
            image: Some(self.image.clone()),
            security_context: Some(SecurityContext {
                run_as_user: Some(USER),
                ..Default::default()
            }),
            resources: Some(ResourceRequirements {
                requests: Some(requests.into()),
                ..Default::default()
            }),
            ..Default::default()
        };
        let mut volumes = None;
        match &self.way {
            Way::Direct { probe } => {
                let (folder, _) = HAPROXY_CONFIG.rsplit_once('/').unwrap_or_default();
                let host_path = Some(HostPathVolumeSource {
                    path: folder.into(),
                    type_: None,
                });
                volumes = Some(vec![Volume {
                    name: "config".into(),
                    host_path,
                    ..Default::default()
                }]);
                container.name = "haproxy".into();
                container.command = Some(["haproxy", "-f", HAPROXY_CONFIG].map(Into::into).into());
                container.volume_mounts = Some(vec![VolumeMount {
                    name: "config".into(),
                    mount_path: folder.into(),
                    read_only: Some(true),
                    ..Default::default()
                }]);
                container.ports = Some(vec![ContainerPort {
                    name: Some("apiserver".into()),
                    container_port: port,
                    host_port: Some(port),
                    ..Default::default()
                }]);
                // HAProxy resolves the server's name once, so a restart is how it follows a move.
                container.liveness_probe = Some(Probe {
                    http_get: Some(HTTPGetAction {
                        scheme: Some("HTTPS".into()),
                        host: Some(ip.to_string()),
                        port: IntOrString::Int(port),
                        path: Some(probe.clone()),
                        ..Default::default()
                    }),
                    initial_delay_seconds: Some(120),
                    period_seconds: Some(120),
                    ..Default::default()
                });
            }
            Way::Proxy(proxy) => {
                container.name = "kubernetes-default-proxy".into();
                container.command = Some(vec![
                    "control-plane-operator".into(),
                    "kubernetes-default-proxy".into(),
                    format!("--listen-addr={}", self.listen),
                    // The kubelet expands variables in a command.
                    format!("--proxy-addr={}", proxy.replace('$', "$$")),
                    format!("--apiserver-addr={}", self.api_server),
                ]);
            }
        }
        Pod {
            metadata: ObjectMeta {
                name: Some(POD.into()),
                namespace: Some("kube-system".into()),
                labels: Some([("k8s-app".into(), POD.into())].into()),
                ..Default::default()
            },
            spec: Some(PodSpec {
                host_network: Some(true),
                priority_class_name: Some("system-node-critical".into()),
                containers: vec![container],
                volumes,
                ..Default::default()
            }),
            status: None,
        }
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

pub fn file(path: &str, mode: u32, content: &str) -> File {
    File::new(path, mode, Resource::inline("text/plain", content))
}
