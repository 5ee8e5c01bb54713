//! The table of programs. Adding one touches its own crate and this list.

use clap::{ArgMatches, Args, Command, FromArgMatches};
use hostplane_runtime::links;

use crate::{dispatch, install, install_links};

pub struct Program {
    pub name: &'static str,
    pub style: Style,
    pub flags: fn(Command) -> Command,
    pub run: fn(&ArgMatches) -> anyhow::Result<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Stands in for a Go program: takes its flag forms, and ignores stray words.
    Go,
    /// As `Go`, and also reached through a link of its name.
    GoLinked,
    /// A command of our own, for people: a stray word is an error.
    Own,
}

/// A module takes part by exporting `Flags` and `run`.
macro_rules! program {
    ($name:expr, $style:ident, $($module:ident)::+) => {
        Program {
            name: $name,
            style: Style::$style,
            flags: <$($module)::+::Flags as Args>::augment_args,
            run: |matches| $($module)::+::run(FromArgMatches::from_arg_matches(matches)?),
        }
    };
}

pub const PROGRAMS: &[Program] = &[
    program!(
        links::AGENT_SERVICE_OPERATOR,
        GoLinked,
        hostplane_agent_service_operator
    ),
    program!(
        links::AVAILABILITY_PROBER,
        GoLinked,
        hostplane_availability_prober
    ),
    program!(links::ETCD_DEFRAG, GoLinked, hostplane_etcd_defrag),
    program!(
        links::ETCD_DEFRAG_CONTROLLER,
        GoLinked,
        hostplane_etcd_defrag
    ),
    program!(links::IGNITION_SERVER, GoLinked, hostplane_ignition_server),
    program!(
        links::KAS_BOOTSTRAP,
        GoLinked,
        hostplane_bootstrap::api_server
    ),
    program!(
        links::KONNECTIVITY_AGENT,
        GoLinked,
        hostplane_konnectivity::agent
    ),
    program!(
        links::KONNECTIVITY_SERVER,
        GoLinked,
        hostplane_konnectivity::server
    ),
    program!(links::PROXY_AGENT, GoLinked, hostplane_konnectivity::agent),
    program!(
        links::PROXY_SERVER,
        GoLinked,
        hostplane_konnectivity::server
    ),
    program!(
        links::SYNC_FEATURE_GATE,
        GoLinked,
        hostplane_bootstrap::feature_gate
    ),
    program!(
        links::SYNC_PULL_SECRET,
        GoLinked,
        hostplane_pull_secret_sync
    ),
    program!(links::TOKEN_MINTER, GoLinked, hostplane_token_minter),
    program!("etcd-backup", Go, hostplane_etcd_backup),
    program!("backup-folder", Own, hostplane_etcd_backup::folder),
    program!("etcd-member", Own, hostplane_etcd_member),
    program!(
        "run-local-ign-provider",
        Go,
        hostplane_ignition_server::run_local
    ),
    program!(links::EGRESS_GUARD, Own, hostplane_proxies::egress_guard),
    program!("resolve-dns", Go, hostplane_resolve_dns),
    program!(
        "kubernetes-default-proxy",
        Go,
        hostplane_proxies::kubernetes_default
    ),
    program!(
        links::KONNECTIVITY_HTTPS_PROXY,
        GoLinked,
        hostplane_proxies::https
    ),
    program!(
        links::KONNECTIVITY_SOCKS5_PROXY,
        GoLinked,
        hostplane_proxies::socks5
    ),
    program!("run", Go, hostplane_control_plane_operator),
    program!("hosted-cluster-config-operator", Go, hostplane_guest_config),
    program!("operator", Own, hostplane_operator),
    program!("install", Own, install),
    program!("uninstall", Own, hostplane_commands::install::uninstall),
    program!("create", Own, hostplane_commands::create),
    program!("get", Own, hostplane_commands::get),
    program!("status", Own, hostplane_commands::status),
    program!("kubeconfig", Own, hostplane_commands::kubeconfig),
    program!("user-data", Own, hostplane_commands::user_data),
    program!("delete", Own, hostplane_commands::delete),
    program!("backup", Own, hostplane_commands::backup),
    program!("restore", Own, hostplane_commands::restore),
    program!("recover", Own, hostplane_commands::recover),
    program!("rotate", Own, hostplane_commands::rotate),
    program!("hibernate", Own, hostplane_commands::hibernation::hibernate),
    program!("wake", Own, hostplane_commands::hibernation::wake),
    program!("repin", Own, hostplane_commands::repin),
    program!("dump", Own, hostplane_commands::dump),
    program!("render", Own, hostplane_manifests::render),
    program!("crds", Own, hostplane_manifests::crds),
    program!("local", Own, hostplane_local),
    program!("install-links", Own, install_links),
    program!("completions", Own, dispatch::completions),
];
