//! The helpers that many pods have. Add them after the pod's own containers.

use hostplane_api::control_plane::PlatformKind;
use hostplane_objects::{Container, Volume, literal};
use hostplane_runtime::links::{
    AVAILABILITY_PROBER, KONNECTIVITY_HTTPS_PROXY, KONNECTIVITY_SOCKS5_PROXY, TOKEN_MINTER,
};

use super::{ContainerExt, Workload};
use crate::context::Context;

/// The volume that [`Workload::kubeconfig_of`] adds.
pub const KUBECONFIG_VOLUME: &str = "service-account-kubeconfig";
pub const CLOUD_TOKEN_FOLDER: &str = "/var/run/secrets/openshift/serviceaccount";
pub const API_TOKEN_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// A service account of the guest.
#[derive(Clone, Copy)]
pub struct GuestAccount {
    pub namespace: &'static str,
    pub name: &'static str,
}

/// A proxy that leads into the guest's network.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TunnelProxy {
    Socks5,
    Https,
}

impl Workload<'_> {
    /// The pod starts once the API server is ready.
    pub fn awaits_api_server(self) -> Self {
        self.prober(None, &[], "")
    }

    /// And once the guest serves `apis`, each `GROUP,VERSION,KIND`. `flags` are further ones of the prober.
    pub fn awaits_apis(self, kubeconfig_volume: &str, apis: &[&str], flags: &'static str) -> Self {
        self.prober(Some(kubeconfig_volume), apis, flags)
    }

    /// Plans a kubeconfig of the account, and mounts it in each container that the pod has so far.
    pub fn kubeconfig_of(mut self, account: GuestAccount, folder: &str) -> Self {
        let mount =
            |container: Container| container.mount(Volume::existing(KUBECONFIG_VOLUME), folder);
        self.containers = self.containers.into_iter().map(mount).collect();
        Self {
            guest_account: Some(account),
            ..self
        }
    }

    /// `flags` are further ones of the proxy, with their values after `=`.
    pub fn tunnel_proxy(
        self,
        proxy: TunnelProxy,
        kubeconfig_volume: &str,
        flags: &'static str,
    ) -> Self {
        let cx = self.cx;
        let (name, program) = match proxy {
            TunnelProxy::Socks5 => ("konnectivity-proxy-socks5", KONNECTIVITY_SOCKS5_PROXY),
            TunnelProxy::Https => ("konnectivity-proxy-https", KONNECTIVITY_HTTPS_PROXY),
        };
        let guests_proxy = &cx.spec.configuration.proxy;
        let reaches_cloud = flags.contains("--connect-directly-to-cloud-apis=true");
        let container = Container::new(name, cx.own_image())
            .own_command(program)
            .args("run")
            .when(
                proxy == TunnelProxy::Https && !cx.written().configuration.proxy.is_null(),
                |container| {
                    container
                        .option("http-proxy", &guests_proxy.http_proxy)
                        .option("https-proxy", &guests_proxy.https_proxy)
                        .option("no-proxy", cx.no_proxy())
                },
            )
            .args(flags)
            .requests("10m", "30Mi")
            .env(
                "KUBECONFIG",
                "/etc/kubernetes/secrets/kubeconfig/kubeconfig",
            )
            .when(reaches_cloud, |container| {
                container.env_list(cx.management_proxy(&[]))
            })
            .mount(
                Volume::existing(kubeconfig_volume),
                "/etc/kubernetes/secrets/kubeconfig",
            )
            .mount(
                Volume::secret("konnectivity-client").named("konnectivity-proxy-cert"),
                "/etc/konnectivity/proxy-client",
            )
            .mount(
                Volume::config_map("konnectivity-ca-bundle").named("konnectivity-proxy-ca"),
                "/etc/konnectivity/proxy-ca",
            );
        self.container(with_users_authorities(cx, container))
    }

    /// On the clouds that take one, keeps a token of the account in [`CLOUD_TOKEN_FOLDER`] of the first container.
    pub fn cloud_token(self, account: GuestAccount, kubeconfig_volume: &str) -> Self {
        let is_taken = self.cx.is(PlatformKind::Aws) || self.cx.is_self_managed_azure();
        self.when(is_taken, |pod| {
            pod.token(
                "cloud",
                "openshift",
                CLOUD_TOKEN_FOLDER,
                account,
                kubeconfig_volume,
            )
        })
    }

    /// Lets the first container act as a pod of the guest would.
    pub fn api_token(self, account: GuestAccount, kubeconfig_volume: &str) -> Self {
        let issuer = &literal(&self.cx.spec.issuer_url);
        self.token(
            "apiserver",
            issuer,
            API_TOKEN_FOLDER,
            account,
            kubeconfig_volume,
        )
    }

    fn token(
        self,
        purpose: &str,
        audience: &str,
        folder: &str,
        account: GuestAccount,
        kubeconfig_volume: &str,
    ) -> Self {
        let volume = Volume::in_memory(&format!("{purpose}-token"));
        let minter = Container::new(
            &format!("{purpose}-token-minter"),
            self.cx.image(TOKEN_MINTER),
        )
        .own_command(TOKEN_MINTER)
        .flag("token-audience", audience)
        .flag("service-account-namespace", account.namespace)
        .flag("service-account-name", account.name)
        .flag("token-file", format_args!("{CLOUD_TOKEN_FOLDER}/token"))
        .requests("10m", "30Mi")
        .mount(volume.clone(), CLOUD_TOKEN_FOLDER)
        .args("--kubeconfig=/etc/kubernetes/kubeconfig")
        .mount(Volume::existing(kubeconfig_volume), "/etc/kubernetes");
        self.container(minter)
            .change_main(|main| main.mount(Volume::existing(volume.name()), folder))
    }

    fn prober(
        mut self,
        kubeconfig_volume: Option<&str>,
        apis: &[&str],
        flags: &'static str,
    ) -> Self {
        let prober = Container::new(AVAILABILITY_PROBER, self.cx.image(AVAILABILITY_PROBER))
            .own_command("availability-prober --target")
            .command_word(&format!("{}/readyz", self.cx.api_service_url()))
            .with(kubeconfig_volume, |prober, name| {
                prober
                    .command("--kubeconfig=/var/kubeconfig/kubeconfig")
                    .mount(Volume::existing(name), "/var/kubeconfig")
            });
        let prober = apis.iter().fold(prober, |prober, api| {
            prober.command_word(&format!("--required-api={api}"))
        });
        self.init_containers.insert(0, prober.command(flags));
        self
    }
}

/// Puts the additional trust bundle and the proxy's authority beside the system's.
fn with_users_authorities(cx: &Context, container: Container) -> Container {
    let bundles = [
        (cx.additional_trust_bundle(), "additional-ca-bundle.pem"),
        (
            cx.spec.configuration.proxy.trusted_ca.get(),
            "proxy-trusted-ca.pem",
        ),
    ];
    let bundles = bundles
        .into_iter()
        .filter_map(|(name, file)| Some((name?, file)));
    let volume = Volume::projected("proxy-additional-trust-bundle")
        .mode(0o644)
        .with(bundles.clone(), |volume, (name, file)| {
            volume.project(name, "ca-bundle.crt", file)
        });
    container.with(bundles, |container, (_, file)| {
        container.mount_part(volume.clone(), file, &format!("/etc/pki/tls/certs/{file}"))
    })
}
