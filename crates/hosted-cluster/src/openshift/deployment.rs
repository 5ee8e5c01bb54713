//! The operator's pod.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::hypershift;
use hostplane_control_plane::MetricsSet;
use hostplane_engine::{Live, Manifest};
use hostplane_objects::{Container, Pod, Probe, Volume, Workload};
use hostplane_runtime::links::{CONTROL_PLANE_OPERATOR as NAME, TOKEN_MINTER};

use super::Operator;
use super::aws::{self, TOKEN_FOLDER};
use crate::pods;
use crate::references::{PULL_SECRET, TRUST_BUNDLE};

/// Annotations of the HostedCluster that the operator takes as variables.
const VARIABLES: [(&str, &str); 2] = [
    ("CERTIFICATE_VALIDITY", hypershift!("certificate-validity")),
    (
        "CERTIFICATE_RENEWAL_PERCENTAGE",
        hypershift!("certificate-renewal"),
    ),
];

/// The variables that name the images of its helpers, which are all the operator's own.
const IMAGES: [&str; 5] = [
    "CONTROL_PLANE_OPERATOR_IMAGE",
    "HOSTED_CLUSTER_CONFIG_OPERATOR_IMAGE",
    "SOCKS5_PROXY_IMAGE",
    "AVAILABILITY_PROBER_IMAGE",
    "TOKEN_MINTER_IMAGE",
];

impl Operator<'_> {
    pub(super) fn deployment(&self, hosted: &Live, spec: &Spec) -> Manifest {
        let pod = Pod::new(with_mounts(self.operator(hosted, spec), spec))
            .when(is_on_aws(spec), |pod| {
                pod.container(with_mounts(self.token_minter(), spec))
            })
            .service_account(NAME)
            .pull_secret(PULL_SECRET)
            .priority_class("hypershift-control-plane")
            .security(|context| context.run_as_user = self.settings.run_as_user)
            .label("app", NAME)
            .label(hypershift!("control-plane-component"), NAME)
            .label(hypershift!("need-management-kas-access"), "true");
        let debugged = hosted.annotation(hypershift!("debug-deployments"));
        let is_debugged = debugged
            .unwrap_or_default()
            .split(',')
            .any(|name| name.trim() == NAME);
        Workload::deployment(NAME, pods::confined(pod, hosted, "2Gi"))
            .select("name", NAME)
            .replicas(i32::from(!is_debugged))
            .finish()
    }

    fn operator(&self, hosted: &Live, spec: &Spec) -> Container {
        let settings = self.settings;
        let registries = settings.overrides.registries.iter();
        let registries = match Vec::from_iter(registries.map(|(from, to)| format!("{from}={to}"))) {
            none if none.is_empty() => "=".into(),
            pairs => pairs.join(","),
        };
        let metrics = settings
            .monitoring
            .map_or(MetricsSet::default(), |monitoring| monitoring.set);
        let annotated = VARIABLES
            .into_iter()
            .filter_map(|(name, key)| Some((name, hosted.annotation(key)?)));
        let probe = |path| Probe::get(6060, path).timeout(10).failures(12);
        pods::container(NAME, &self.image, "80Mi")
            .arg("run")
            .option("namespace", "$(MY_NAMESPACE)")
            .option("deployment-name", NAME)
            .option("metrics-addr", "0.0.0.0:8080")
            .flag("registry-overrides", registries)
            .with(
                hosted.annotation(hypershift!("image-overrides")),
                |container, images| container.flag("image-overrides", images),
            )
            .env_field("MY_NAMESPACE", "metadata.namespace")
            .env_field("POD_NAME", "metadata.name")
            .env_list(IMAGES.map(|name| (name, &self.image)))
            .env("OPERATE_ON_RELEASE_IMAGE", &self.release)
            .env("METRICS_SET", metrics.name())
            .env_list(
                settings
                    .run_as_user
                    .map(|user| ("DEFAULT_SECURITY_CONTEXT_UID", user)),
            )
            .env_list(settings.inherited_variables.iter().cloned())
            .env_list(annotated)
            .when(is_on_aws(spec), |container| {
                container
                    .env("AWS_SHARED_CREDENTIALS_FILE", "/etc/provider/credentials")
                    .env("AWS_REGION", aws::region(spec))
                    .env("AWS_SDK_LOAD_CONFIG", true)
            })
            .port("metrics", 8080)
            .liveness(probe("/healthz"))
            .readiness(probe("/readyz"))
    }

    /// Reads the guest's kubeconfig through the API, since that Secret comes only after this pod.
    fn token_minter(&self) -> Container {
        pods::container("cloud-token-minter", &self.image, "30Mi")
            .arg(TOKEN_MINTER)
            .flag("service-account-namespace", "kube-system")
            .flag("service-account-name", NAME)
            .flag("token-audience", "openshift")
            .flag("token-file", format!("{TOKEN_FOLDER}/token"))
            .flag("kubeconfig-secret-namespace", "$(MY_NAMESPACE)")
            .flag("kubeconfig-secret-name", "service-network-admin-kubeconfig")
            .env_field_unversioned("MY_NAMESPACE", "metadata.namespace")
    }
}

fn is_on_aws(spec: &Spec) -> bool {
    spec.platform.kind == PlatformKind::Aws
}

/// Both containers have the same ones.
fn with_mounts(container: Container, spec: &Spec) -> Container {
    container
        .mount(Volume::empty("tmp-dir"), "/tmp")
        .when(is_on_aws(spec), |container| {
            container
                .mount(Volume::in_memory("cloud-token"), TOKEN_FOLDER)
                .mount(
                    Volume::secret(aws::OPERATOR_SECRET).named("provider-creds"),
                    "/etc/provider",
                )
        })
        .with(&spec.additional_trust_bundle, |container, bundle| {
            // Under its own name it would take the place of the public authorities.
            let volume = Volume::config_map(bundle.get().map_or("", |_| TRUST_BUNDLE))
                .item("ca-bundle.crt", "user-ca-bundle.pem");
            container.mount(volume.named("trusted-ca"), "/etc/pki/tls/certs")
        })
}
