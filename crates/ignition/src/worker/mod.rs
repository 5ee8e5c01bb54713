//! The one description of a Kubernetes worker, for Fedora CoreOS, Flatcar, Ubuntu and Debian.
//!
//! What differs between machines is found out there, by scripts that run before each start of the kubelet.

mod containerd;
mod files;
mod service;
mod settings;
mod system;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use hostplane_api::workers::{Cloud, Proxy, Registry, Taint};
use hostplane_runtime::yaml::Budget;
use serde::Serialize;
use serde_json::Value;

pub use self::containerd::Sandbox;
use self::files::{
    BOOTSTRAP_KUBECONFIG, CNI_ARCHIVE, KUBELET, KUBELET_CONFIG, KUBELET_DROP_INS, PRIVATE, PROGRAM,
    PUBLIC, STATIC_PODS, file,
};
pub use self::files::{CLIENT_CA, Download, KUBECONFIG};
use crate::config::{
    Config, Directory, DropIn, Ignition, Passwd, Resource, Security, Storage, Systemd, Unit, User,
};
use crate::kubelet::{reserved, values};
use crate::manifests::{Manifests, Part};
use crate::{Error, kubelet, registries, spec};

/// Not in a unit, which every user can read: a proxy's URL may hold a password.
const PROXY_VARIABLES: &str = "/etc/kubernetes/proxy.env";
/// Where Fedora CoreOS and where Flatcar look for more authorities while they boot.
const TRUST_ANCHORS: [&str; 2] = [
    "/etc/pki/ca-trust/source/anchors/user-ca-bundle.crt",
    "/etc/ssl/certs/user-ca-bundle.pem",
];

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
    pub sandbox: Sandbox,
    pub dns_addresses: Vec<IpAddr>,
    pub has_ipv6_pods: bool,
    pub cloud: Option<Cloud>,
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
        settings::shut_down_gracefully(&mut settings);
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

    fn config(&self, kubelet_settings: &Value, is_sized_at_boot: bool) -> Config {
        let mut files = vec![
            self.kubelet.to(KUBELET, PROGRAM),
            self.cni_plugins.to(CNI_ARCHIVE, PUBLIC),
            // JSON is YAML, and leaves no doubt about what is a string.
            file(KUBELET_CONFIG, PUBLIC, &format!("{kubelet_settings:#}\n")),
            file(BOOTSTRAP_KUBECONFIG, PRIVATE, &self.bootstrap_kubeconfig),
            file(CLIENT_CA, PUBLIC, &self.kubelet_client_ca),
            containerd::config(&self.sandbox),
        ];
        files.extend(service::scripts());
        files.extend(system::files(self.has_ipv6_pods));
        files.extend(system::shutdown_delay(settings::shutdown_period(
            kubelet_settings,
        )));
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
        of_containerd.push(drop_in("50-kubernetes.conf", containerd::drop_in()));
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
            unit(
                "kubelet.service",
                Some(self.kubelet_unit(kubelet_settings)),
                of_kubelet,
            ),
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
}

#[cfg(test)]
mod tests;
