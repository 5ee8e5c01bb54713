//! The payload of a Kubernetes worker, for Fedora CoreOS and Flatcar.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use hostplane_api::workers::{NODE_POOL, Proxy, Registry, Taint};
use hostplane_runtime::yaml::Budget;
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::{
    Config, Directory, DropIn, File, Ignition, Passwd, Resource, Security, Storage, Systemd, Unit,
    User, Verification,
};
use crate::kubelet::{reserved, values};
use crate::manifests::{Manifests, Part};
use crate::{Error, kubelet, registries, spec};

const KUBELET: &str = "/opt/bin/kubelet";
const KUBELET_CONFIG: &str = "/etc/kubernetes/kubelet.yaml";
const KUBELET_DROP_INS: &str = "/etc/kubernetes/kubelet.conf.d";
const BOOTSTRAP_KUBECONFIG: &str = "/etc/kubernetes/bootstrap-kubeconfig";
const CLIENT_CA: &str = "/etc/kubernetes/kubelet-client-ca.crt";
const STATIC_PODS: &str = "/etc/kubernetes/manifests";
const CNI_ARCHIVE: &str = "/opt/cni/cni-plugins.tgz";
const CNI_PROGRAMS: &str = "/opt/cni/bin";
const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";
/// Not in a unit, which every user can read: a proxy's URL may hold a password.
const PROXY_VARIABLES: &str = "/etc/kubernetes/proxy.env";
/// Where Fedora CoreOS and where Flatcar look for more authorities while they boot.
const TRUST_ANCHORS: [&str; 2] = [
    "/etc/pki/ca-trust/source/anchors/user-ca-bundle.crt",
    "/etc/ssl/certs/user-ca-bundle.pem",
];

/// Machines that the network gives no name would all register as one Node. `%m` is the machine ID.
const NAME_UNIT: &str = "[Unit]
Description=A host name for a machine that has none
Wants=network-online.target
After=network-online.target
Before=kubelet.service
ConditionHost=localhost*

[Service]
Type=oneshot
ExecStart=/usr/bin/hostnamectl set-hostname node-%m

[Install]
WantedBy=multi-user.target
";

const PUBLIC: u32 = 0o644;
const PRIVATE: u32 = 0o600;
const PROGRAM: u32 = 0o755;

/// All that goes into a payload but the pool's manifests. Not `Debug`, since it holds credentials.
#[derive(Default, Serialize)]
pub struct Worker {
    /// A valid label value.
    pub pool: String,
    pub taints: Vec<Taint>,
    pub kubelet: Download,
    /// Of the kubelet's version, if it is known.
    pub minor: Option<u64>,
    pub cni_plugins: Download,
    pub dns_addresses: Vec<IpAddr>,
    pub has_ipv6_pods: bool,
    pub has_cloud_controller: bool,
    pub bootstrap_kubeconfig: String,
    pub kubelet_client_ca: String,
    pub ssh_keys: BTreeSet<String>,
    pub pull_secret: Option<String>,
    /// Certificates in PEM, and nothing else.
    pub trust_bundle: Option<String>,
    pub feature_gates: BTreeMap<String, bool>,
    pub proxy: Option<Proxy>,
    pub registries: BTreeMap<String, Registry>,
    /// Certificates in PEM, by `HOST[:PORT]`.
    pub registry_authorities: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct Download {
    pub url: String,
    /// In hex.
    pub sha256: String,
}

/// A stand-in, for checking manifests.
impl Default for Download {
    fn default() -> Self {
        Self {
            url: "https://download.invalid/".into(),
            sha256: "0".repeat(64),
        }
    }
}

impl Worker {
    /// An Ignition config with the manifests of `raw` merged in. Equal input gives equal bytes.
    pub fn payload(&self, raw: &str) -> Result<Vec<u8>, Error> {
        let config = self.merged_with(Manifests::parse(raw, &mut Budget::default())?)?;
        Ok(config.to_string().into_bytes())
    }

    pub(crate) fn merged_with(&self, manifests: Manifests) -> Result<Value, Error> {
        let mut settings = self.kubelet_settings();
        let names =
            |parts: &[Part]| Vec::from_iter(parts.iter().map(|part| &*part.object)).join(", ");
        let objects = names(&manifests.kubelet);
        manifests
            .kubelet
            .into_iter()
            .for_each(|part| kubelet::merge(&mut settings, part.content));
        let is_sized_at_boot = manifests.is_sized_at_boot;
        values::check_together(&settings, is_sized_at_boot)
            .and_then(|()| {
                self.minor
                    .map_or(Ok(()), |minor| values::check_gates(&settings, minor))
            })
            .map_err(|fault| fault.under("spec.kubeletConfig").of(objects))?;

        let mut config = self.config(&settings, is_sized_at_boot).to_json();
        spec::check(&config).map_err(|fault| fault.of("the cluster's own config"))?;
        let objects = names(&manifests.ignition);
        manifests
            .ignition
            .into_iter()
            .for_each(|part| spec::merge(&mut config, part.content));
        spec::check(&config).map_err(|fault| fault.of(format!("{objects}, once merged")))?;
        Ok(config)
    }

    fn kubelet_settings(&self) -> Value {
        // A KubeletConfig is merged into this by the names of its fields.
        let mut settings = json!({
            "apiVersion": kubelet::API_VERSION,
            "kind": kubelet::KIND,
            "authentication": {
                "anonymous": { "enabled": false },
                "webhook": { "enabled": true },
                "x509": { "clientCAFile": CLIENT_CA },
            },
            "authorization": { "mode": "Webhook" },
            "cgroupDriver": "systemd",
            "clusterDNS": self.dns_addresses,
            "clusterDomain": "cluster.local",
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
            "registerWithTaints": self.taints,
            // /etc/resolv.conf names systemd-resolved's address on loopback, which no pod can reach.
            "resolvConf": "/run/systemd/resolve/resolv.conf",
            "rotateCertificates": true,
            "serverTLSBootstrap": true,
            "staticPodPath": STATIC_PODS,
            // The default lies in /usr, which is read-only.
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        });
        if !self.feature_gates.is_empty() {
            settings["featureGates"] = json!(self.feature_gates);
        }
        settings
    }

    fn config(&self, kubelet_settings: &Value, is_sized_at_boot: bool) -> Config {
        let mut files = vec![
            self.kubelet.to(KUBELET, PROGRAM),
            self.cni_plugins.to(CNI_ARCHIVE, PUBLIC),
            // JSON is YAML, and leaves no doubt about what is a string.
            file(KUBELET_CONFIG, PUBLIC, &format!("{kubelet_settings:#}\n")),
            file(BOOTSTRAP_KUBECONFIG, PRIVATE, &self.bootstrap_kubeconfig),
            file(CLIENT_CA, PUBLIC, &self.kubelet_client_ca),
            file(CONTAINERD_CONFIG, PUBLIC, &containerd_settings()),
            file(
                "/etc/modules-load.d/kubernetes.conf",
                PUBLIC,
                "br_netfilter\noverlay\n",
            ),
            file(
                "/etc/sysctl.d/80-kubernetes.conf",
                PUBLIC,
                &self.kernel_settings(),
            ),
        ];
        files.extend(
            self.pull_secret
                .iter()
                .map(|secret| file("/var/lib/kubelet/config.json", PRIVATE, secret)),
        );
        let of_registries = registries::files(&self.registries, &self.registry_authorities);
        files.extend(
            of_registries
                .iter()
                .map(|(path, content)| file(path, PUBLIC, content)),
        );
        let drop_in = |name, contents| DropIn { name, contents };
        let mut of_kubelet = Vec::new();
        if let Some(Proxy {
            http,
            https,
            exempt,
        }) = &self.proxy
        {
            let variables = format!(
                "HTTP_PROXY='{http}'\nHTTPS_PROXY='{https}'\nNO_PROXY='{}'\n",
                exempt.join(",")
            );
            files.push(file(PROXY_VARIABLES, PRIVATE, &variables));
            of_kubelet.push(drop_in(
                "40-proxy.conf",
                format!("[Service]\nEnvironmentFile={PROXY_VARIABLES}\n"),
            ));
        }
        let mut of_containerd = of_kubelet.clone();
        if is_sized_at_boot {
            files.push(file(reserved::PATH, PROGRAM, reserved::SCRIPT));
            of_kubelet.push(drop_in(
                "40-reserved.conf",
                reserved::drop_in(KUBELET_DROP_INS),
            ));
        }
        let mut authorities = Vec::new();
        if let Some(bundle) = &self.trust_bundle {
            files.extend(TRUST_ANCHORS.map(|path| file(path, PUBLIC, bundle)));
            authorities.push(Resource::inline("", bundle));
        }
        // Flatcar starts containerd with a file of its own in /usr.
        let containerd = format!(
            "[Service]\nExecStart=\nExecStart=/usr/bin/containerd --config {CONTAINERD_CONFIG}\n"
        );
        of_containerd.push(drop_in("50-kubernetes.conf", containerd));
        let core = (!self.ssh_keys.is_empty()).then(|| User {
            name: "core",
            ssh_authorized_keys: self.ssh_keys.clone(),
        });
        let directories = [KUBELET_DROP_INS, STATIC_PODS].map(|path| Directory {
            path,
            mode: PROGRAM,
        });
        let unit = |name, contents, dropins| Unit {
            name,
            enabled: true,
            contents,
            dropins,
        };
        let units = vec![
            unit("containerd.service", None, of_containerd),
            unit("node-name.service", Some(NAME_UNIT.into()), Vec::new()),
            unit("kubelet.service", Some(self.kubelet_unit()), of_kubelet),
        ];
        Config {
            ignition: Ignition {
                security: Security::trusting(authorities),
                ..Ignition::default()
            },
            passwd: Passwd {
                users: Vec::from_iter(core),
            },
            storage: Storage {
                directories: directories.into(),
                files,
            },
            systemd: Systemd { units },
        }
    }

    fn kernel_settings(&self) -> String {
        let mut switches = vec![
            "net.bridge.bridge-nf-call-ip6tables",
            "net.bridge.bridge-nf-call-iptables",
            "net.ipv4.ip_forward",
        ];
        // Only where it is needed, since the kernel then ignores router advertisements.
        switches.extend(self.has_ipv6_pods.then_some("net.ipv6.conf.all.forwarding"));
        switches
            .iter()
            .map(|name| format!("{name} = 1\n"))
            .collect()
    }

    fn kubelet_unit(&self) -> String {
        let pool = &self.pool;
        let cloud = if self.has_cloud_controller {
            " --cloud-provider=external"
        } else {
            ""
        };
        format!(
            "[Unit]\n\
             Description=Kubernetes node agent\n\
             Wants=containerd.service network-online.target\n\
             After=containerd.service network-online.target\n\
             StartLimitIntervalSec=0\n\
             \n\
             [Service]\n\
             EnvironmentFile=-/etc/default/kubelet\n\
             ExecStartPre=/usr/bin/mkdir -p {CNI_PROGRAMS}\n\
             ExecStartPre=/usr/bin/tar --no-same-owner -xzf {CNI_ARCHIVE} -C {CNI_PROGRAMS}\n\
             ExecStart={KUBELET} --config={KUBELET_CONFIG} --config-dir={KUBELET_DROP_INS} \
             --bootstrap-kubeconfig={BOOTSTRAP_KUBECONFIG} --kubeconfig=/var/lib/kubelet/kubeconfig \
             --node-labels={NODE_POOL}={pool}{cloud} $KUBELET_EXTRA_ARGS\n\
             Restart=always\n\
             RestartSec=5\n\
             \n\
             [Install]\n\
             WantedBy=multi-user.target\n"
        )
    }
}

/// Fedora's own file looks for CNI plug-ins in /usr, and leaves the cgroups to runc.
/// containerd 1 and 2 both read version 2.
fn containerd_settings() -> String {
    let cri = r#"plugins."io.containerd.grpc.v1.cri""#;
    let hosts = registries::FOLDER;
    format!(
        "version = 2\n\n\
         [{cri}.cni]\nbin_dir = \"{CNI_PROGRAMS}\"\nconf_dir = \"/etc/cni/net.d\"\n\n\
         [{cri}.registry]\nconfig_path = \"{hosts}\"\n\n\
         [{cri}.containerd.runtimes.runc]\nruntime_type = \"io.containerd.runc.v2\"\n\n\
         [{cri}.containerd.runtimes.runc.options]\nSystemdCgroup = true\n"
    )
}

impl Download {
    fn to(&self, path: &str, mode: u32) -> File {
        let hash = format!("sha256-{}", self.sha256);
        File::new(
            path,
            mode,
            Resource {
                source: self.url.clone(),
                verification: Some(Verification { hash }),
                ..Resource::default()
            },
        )
    }
}

fn file(path: &str, mode: u32, content: &str) -> File {
    File::new(path, mode, Resource::inline("", content))
}
