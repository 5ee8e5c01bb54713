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

/// Programs that `--help` and the manual list under one heading.
pub struct Group {
    pub heading: &'static str,
    pub programs: &'static [Program],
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

/// Every program, in the order of `--help`.
pub fn all() -> impl Iterator<Item = &'static Program> {
    groups().flat_map(|group| group.programs)
}

/// People's commands come first.
pub fn groups() -> impl Iterator<Item = &'static Group> {
    FOR_PEOPLE.iter().chain(FOR_PODS)
}

/// The commands that people type, grouped by task.
pub const FOR_PEOPLE: &[Group] = &[
    Group {
        heading: "Set up a management cluster",
        programs: &[
            program!("install", Own, install),
            program!("uninstall", Own, hostplane_commands::install::uninstall),
            program!("move-to-helm", Own, hostplane_commands::install::helm),
            program!("check-takeover", Own, hostplane_commands::check_takeover),
            program!("local", Own, hostplane_local),
        ],
    },
    Group {
        heading: "Create and use clusters",
        programs: &[
            program!("create", Own, hostplane_commands::create),
            program!("import", Own, hostplane_commands::create::import),
            program!("get", Own, hostplane_commands::get),
            program!("status", Own, hostplane_commands::status),
            program!("kubeconfig", Own, hostplane_commands::kubeconfig),
            program!("user-data", Own, hostplane_commands::user_data),
            program!("join-command", Own, hostplane_commands::join_command),
            program!("delete", Own, hostplane_commands::delete),
        ],
    },
    Group {
        heading: "Back up and repair",
        programs: &[
            program!("backup", Own, hostplane_commands::backup),
            program!("restore", Own, hostplane_commands::restore),
            program!("recover", Own, hostplane_commands::recover),
        ],
    },
    Group {
        heading: "Look after clusters",
        programs: &[
            program!("upgrade", Own, hostplane_commands::upgrade),
            program!("rotate", Own, hostplane_commands::rotate),
            program!("grow", Own, hostplane_commands::grow),
            program!("republish", Own, hostplane_commands::republish),
            program!("hibernate", Own, hostplane_commands::hibernation::hibernate),
            program!("wake", Own, hostplane_commands::hibernation::wake),
            program!("repin", Own, hostplane_commands::repin),
            program!("dump", Own, hostplane_commands::dump),
        ],
    },
    Group {
        heading: "Work without a cluster",
        programs: &[
            program!("render", Own, hostplane_manifests::render),
            program!("crds", Own, hostplane_manifests::crds),
            program!("completions", Own, dispatch::completions),
            program!("install-links", Own, install_links),
        ],
    },
];

/// The programs that Hostplane and HyperShift start in pods.
pub const FOR_PODS: &[Group] = &[
    Group {
        heading: "Programs of pods: operators and servers",
        programs: &[
            program!("operator", Own, hostplane_operator),
            program!("cluster-api-provider", Own, hostplane_cluster_api_provider),
            program!("run", Go, hostplane_control_plane_operator),
            program!("hosted-cluster-config-operator", Go, hostplane_guest_config),
            program!(
                links::AGENT_SERVICE_OPERATOR,
                GoLinked,
                hostplane_agent_service_operator
            ),
            program!(links::IGNITION_SERVER, GoLinked, hostplane_ignition_server),
            program!(
                "run-local-ign-provider",
                Go,
                hostplane_ignition_server::run_local
            ),
        ],
    },
    Group {
        heading: "Programs of pods: etcd",
        programs: &[
            program!("etcd-member", Own, hostplane_etcd_member),
            program!(links::ETCD_DEFRAG, GoLinked, hostplane_etcd_defrag),
            program!(
                links::ETCD_DEFRAG_CONTROLLER,
                GoLinked,
                hostplane_etcd_defrag
            ),
            program!("etcd-backup", Go, hostplane_etcd_backup),
            program!("continuous-backup", Own, hostplane_etcd_backup::continuous),
            program!("backup-folder", Own, hostplane_etcd_backup::folder),
        ],
    },
    Group {
        heading: "Programs of pods: the tunnel and proxies",
        programs: &[
            program!(
                links::KONNECTIVITY_SERVER,
                GoLinked,
                hostplane_konnectivity::server
            ),
            program!(
                links::KONNECTIVITY_AGENT,
                GoLinked,
                hostplane_konnectivity::agent
            ),
            program!(
                links::PROXY_SERVER,
                GoLinked,
                hostplane_konnectivity::server
            ),
            program!(links::PROXY_AGENT, GoLinked, hostplane_konnectivity::agent),
            program!(
                links::KONNECTIVITY_SOCKS5_PROXY,
                GoLinked,
                hostplane_proxies::socks5
            ),
            program!(
                links::KONNECTIVITY_HTTPS_PROXY,
                GoLinked,
                hostplane_proxies::https
            ),
            program!(
                "kubernetes-default-proxy",
                Go,
                hostplane_proxies::kubernetes_default
            ),
            program!(
                links::API_SERVER_PROXY,
                Own,
                hostplane_konnectivity::api_server_proxy
            ),
            program!(
                links::LOOPBACK_ADDRESS,
                Own,
                hostplane_proxies::loopback_address
            ),
            program!(links::EGRESS_GUARD, Own, hostplane_proxies::egress_guard),
        ],
    },
    Group {
        heading: "Programs of pods: other sidecars",
        programs: &[
            program!(
                links::AVAILABILITY_PROBER,
                GoLinked,
                hostplane_availability_prober
            ),
            program!(links::TOKEN_MINTER, GoLinked, hostplane_token_minter),
            program!("resolve-dns", Go, hostplane_resolve_dns),
            program!(links::FLANNEL_CNI, Own, hostplane_flannel_cni),
            program!(
                links::KAS_BOOTSTRAP,
                GoLinked,
                hostplane_bootstrap::api_server
            ),
            program!(
                links::SYNC_FEATURE_GATE,
                GoLinked,
                hostplane_bootstrap::feature_gate
            ),
            program!(
                links::SYNC_PULL_SECRET,
                GoLinked,
                hostplane_kubelet_files::pull_secret
            ),
            program!("rekey-kubelet", Own, hostplane_kubelet_files::rekey),
        ],
    },
];
