//! A release of plain Kubernetes, named by its API server's image.

use std::str::FromStr;

use crate::{Reference, ReferenceError, etcd};

const API_SERVER: &str = "kube-apiserver";

/// The tag of CoreDNS from each minor version on.
const COREDNS_TAGS: &[(u32, &str)] = &[
    (30, "v1.11.3"),
    (33, "v1.12.0"),
    (34, "v1.12.1"),
    (35, "v1.13.1"),
    (36, "v1.14.2"),
    (37, "v1.14.7"),
];

/// The tag of the sandbox image from each minor version on.
const SANDBOX_TAGS: &[(u32, &str)] = &[(30, "3.9"), (31, "3.10"), (34, "3.10.1"), (36, "3.10.2")];

const FLANNEL_TAG: &str = "v0.28.9";

/// The oldest minor version that has every flag which we pass.
const OLDEST_MINOR: u32 = 30;
/// The newest one against which our flags and files were checked.
const NEWEST_MINOR: u32 = 37;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Image {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
    AvailabilityProber,
    EgressGuard,
    EtcdDefrag,
    EtcdMember,
    /// Ours, or an image whose entry point is upstream's server.
    KonnectivityServer,
    /// OpenShift's image of upstream's server and agent.
    NetworkProxy,
    KonnectivityAgent,
    ApiServerProxy,
    IgnitionServer,
    GuestConfig,
    KubeProxy,
    CoreDns,
    /// It holds the namespaces of each pod on a worker.
    Sandbox,
    Flannel,
    FlannelCni,
    MetricsServer,
    RekeyKubelet,
}

impl Image {
    pub const ALL: [Self; 21] = [
        Self::Etcd,
        Self::ApiServer,
        Self::ControllerManager,
        Self::Scheduler,
        Self::AvailabilityProber,
        Self::EgressGuard,
        Self::EtcdDefrag,
        Self::EtcdMember,
        Self::KonnectivityServer,
        Self::NetworkProxy,
        Self::KonnectivityAgent,
        Self::ApiServerProxy,
        Self::IgnitionServer,
        Self::GuestConfig,
        Self::KubeProxy,
        Self::CoreDns,
        Self::Sandbox,
        Self::Flannel,
        Self::FlannelCni,
        Self::MetricsServer,
        Self::RekeyKubelet,
    ];

    /// Whether Hostplane's own image holds the program.
    pub fn is_ours(self) -> bool {
        matches!(
            self,
            Self::AvailabilityProber
                | Self::EgressGuard
                | Self::EtcdDefrag
                | Self::EtcdMember
                | Self::KonnectivityServer
                | Self::KonnectivityAgent
                | Self::ApiServerProxy
                | Self::IgnitionServer
                | Self::GuestConfig
                | Self::FlannelCni
                | Self::RekeyKubelet
        )
    }

    pub fn runs_on_workers(self) -> bool {
        matches!(
            self,
            Self::KonnectivityAgent
                | Self::ApiServerProxy
                | Self::KubeProxy
                | Self::CoreDns
                | Self::Flannel
                | Self::FlannelCni
                | Self::RekeyKubelet
                | Self::MetricsServer
                | Self::Sandbox
        )
    }

    /// The name by which an override finds the image.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => API_SERVER,
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::AvailabilityProber => "availability-prober",
            Self::EgressGuard => "egress-guard",
            Self::EtcdDefrag => "etcd-defrag",
            Self::EtcdMember => "etcd-member",
            Self::KonnectivityServer => "konnectivity-server",
            Self::NetworkProxy => "apiserver-network-proxy",
            Self::KonnectivityAgent => "konnectivity-agent",
            Self::ApiServerProxy => "apiserver-proxy",
            Self::IgnitionServer => "ignition-server",
            Self::GuestConfig => "hosted-cluster-config-operator",
            Self::KubeProxy => "kube-proxy",
            Self::CoreDns => "coredns",
            Self::Sandbox => "pause",
            Self::Flannel => "flannel",
            Self::FlannelCni => "flannel-cni",
            Self::MetricsServer => "metrics-server",
            Self::RekeyKubelet => "rekey-kubelet",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    api_server: Reference,
    /// With its closing slash, or empty.
    repository: String,
    version: String,
    minor: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReleaseError {
    #[error(transparent)]
    Reference(#[from] ReferenceError),
    #[error("unknown release; expected REPOSITORY/{API_SERVER}:v1.MINOR.PATCH")]
    Unknown,
    #[error("Kubernetes 1.{0} is too old; the oldest supported is 1.{OLDEST_MINOR}")]
    TooOld(u32),
}

impl FromStr for Release {
    type Err = ReleaseError;

    fn from_str(text: &str) -> Result<Self, ReleaseError> {
        let api_server: Reference = text.parse()?;
        let repository = api_server.name().strip_suffix(API_SERVER);
        let repository = repository.filter(|rest| rest.is_empty() || rest.ends_with('/'));
        let version = api_server.tag().and_then(|tag| tag.strip_prefix('v'));
        let (Some(repository), Some(version)) = (repository, version) else {
            return Err(ReleaseError::Unknown);
        };
        let numbers = version
            .split_once('-')
            .map_or(version, |(numbers, _suffix)| numbers);
        let minor = match numbers
            .split('.')
            .map(str::parse::<u32>)
            .collect::<Vec<_>>()[..]
        {
            [Ok(1), Ok(minor), Ok(_)] if minor < OLDEST_MINOR => {
                return Err(ReleaseError::TooOld(minor));
            }
            [Ok(1), Ok(minor), Ok(_)] => minor,
            _ => return Err(ReleaseError::Unknown),
        };
        Ok(Self {
            repository: repository.into(),
            version: version.into(),
            minor,
            api_server,
        })
    }
}

impl Release {
    /// Without the leading `v`.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn minor(&self) -> u32 {
        self.minor
    }

    /// What its user should know, if it is newer than any that this build knows.
    pub fn notice(&self) -> Option<String> {
        (self.minor > NEWEST_MINOR).then(|| {
            format!(
                "Kubernetes 1.{} is newer than this build of Hostplane knows, and gets the flags, etcd and CoreDNS of 1.{NEWEST_MINOR}",
                self.minor
            )
        })
    }

    pub fn cni_plugins_version(&self) -> &'static str {
        match self.minor {
            ..36 => "v1.8.0",
            36.. => "v1.9.1",
        }
    }

    pub fn etcd_version(&self) -> etcd::Version {
        etcd::Version::for_kubernetes(self.minor)
    }

    /// That of any version, in the release's repository.
    pub fn etcd_image(&self, version: etcd::Version) -> String {
        format!("{}{}:{version}-0", self.repository, Image::Etcd.name())
    }

    /// `None` for an image that the release does not bring.
    pub fn image(&self, image: Image) -> Option<String> {
        let Self {
            repository,
            version,
            ..
        } = self;
        let name = image.name();
        match image {
            Image::ApiServer => Some(self.api_server.to_string()),
            Image::ControllerManager | Image::Scheduler | Image::KubeProxy => {
                Some(format!("{repository}{name}:v{version}"))
            }
            Image::Etcd => Some(self.etcd_image(self.etcd_version())),
            Image::CoreDns => {
                let (_, tag) = COREDNS_TAGS
                    .iter()
                    .rev()
                    .find(|(minor, _)| *minor <= self.minor)?;
                Some(self.add_on("registry.k8s.io/coredns/", name, tag))
            }
            Image::Flannel => Some(self.add_on("ghcr.io/flannel-io/", name, FLANNEL_TAG)),
            Image::MetricsServer => {
                // From 0.8 on it needs Kubernetes 1.31.
                let tag = if self.minor < 31 { "v0.7.2" } else { "v0.8.1" };
                Some(self.add_on("registry.k8s.io/metrics-server/", name, tag))
            }
            Image::Sandbox => {
                let (_, tag) = SANDBOX_TAGS
                    .iter()
                    .rfind(|(minor, _)| *minor <= self.minor)?;
                Some(format!("{repository}{name}:{tag}"))
            }
            Image::AvailabilityProber
            | Image::FlannelCni
            | Image::RekeyKubelet
            | Image::EgressGuard
            | Image::EtcdDefrag
            | Image::EtcdMember
            | Image::KonnectivityServer
            | Image::NetworkProxy
            | Image::KonnectivityAgent
            | Image::ApiServerProxy
            | Image::IgnitionServer
            | Image::GuestConfig => None,
        }
    }

    /// The official release takes an add-on from its `home`. Any other has it beside its own images.
    fn add_on(&self, home: &str, name: &str, tag: &str) -> String {
        let repository = match self.repository.as_str() {
            "registry.k8s.io/" => home,
            other => other,
        };
        format!("{repository}{name}:{tag}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_other_images_sit_beside_the_api_server_and_do_not_take_its_digest() {
        let text = format!(
            "mirror:5000/k8s/kube-apiserver:v1.34.3-rc.1@sha256:{}",
            "a".repeat(64)
        );
        let release: Release = text.parse().unwrap();
        assert_eq!(release.version(), "1.34.3-rc.1");
        assert_eq!(release.image(Image::ApiServer), Some(text));
        assert_eq!(
            release.image(Image::Scheduler).unwrap(),
            "mirror:5000/k8s/kube-scheduler:v1.34.3-rc.1"
        );
        assert_eq!(
            release.image(Image::Etcd).unwrap(),
            "mirror:5000/k8s/etcd:3.6.14-0"
        );
    }

    #[test]
    fn a_newer_minor_version_gets_the_newest_known_images_and_a_notice() {
        let [newest, newer] = [NEWEST_MINOR, NEWEST_MINOR + 1].map(|minor| {
            format!("kube-apiserver:v1.{minor}.0")
                .parse::<Release>()
                .unwrap()
        });
        for image in [Image::Etcd, Image::CoreDns] {
            assert_eq!(newer.image(image).unwrap(), newest.image(image).unwrap());
        }
        assert!(newest.notice().is_none() && newer.notice().is_some());
    }

    #[test]
    fn an_add_on_comes_from_its_home_unless_the_release_is_anothers() {
        let images = |release: &str| {
            let release: Release = release.parse().unwrap();
            [Image::Flannel, Image::MetricsServer].map(|image| release.image(image).unwrap())
        };
        assert_eq!(
            images("registry.k8s.io/kube-apiserver:v1.34.3"),
            [
                "ghcr.io/flannel-io/flannel:v0.28.9",
                "registry.k8s.io/metrics-server/metrics-server:v0.8.1"
            ]
        );
        assert_eq!(
            images("a.test/k8s/kube-apiserver:v1.30.3"),
            [
                "a.test/k8s/flannel:v0.28.9",
                "a.test/k8s/metrics-server:v0.7.2"
            ]
        );
    }

    #[test]
    fn other_images_are_no_release() {
        for text in [
            "a.io/release:4.21.0",
            "a.io/my-kube-apiserver:v1.34.0",
            "a.io/kube-apiserver:v1.34",
        ] {
            assert_eq!(
                text.parse::<Release>(),
                Err(ReleaseError::Unknown),
                "{text}"
            );
        }
        assert_eq!(
            "kube-apiserver:v1.20.0".parse::<Release>(),
            Err(ReleaseError::TooOld(20))
        );
    }
}
