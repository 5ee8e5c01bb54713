//! The CronJob, the pod of the continuous backup, and their rights.

use hostplane_api::continuous_backup::{LABEL, PROGRAM};
use hostplane_api::control_plane::LocalReference;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::upkeep::HIBERNATE;
use hostplane_backup::{beside_other_users, key_secret};
use hostplane_control_plane::Settings;
use hostplane_engine::{Kind, Live, Manifest, hash, kinds};
use hostplane_objects::network_policy::{self, NetworkPolicy, Peer, Rule};
use hostplane_objects::rbac::{self, PolicyRule};
use hostplane_objects::{Container, Pod, Volume, Workload, k8s, literal, selector};
use serde::Deserialize;

use super::continuous::Sharing;
use super::schedule::{Destination, Schedule};
use crate::views::{self, Reported};
use crate::{copies, namespace, pods};

pub const PREFIX: &str = "hostplane-backup";
pub const BESIDE_THE_CLUSTER: [&Kind; 4] = [
    kinds::CRON_JOB,
    kinds::ROLE_BINDING,
    kinds::ROLE,
    kinds::SERVICE_ACCOUNT,
];
pub const OF_THE_CONTINUOUS_BACKUP: [&Kind; 2] = [kinds::DEPLOYMENT, kinds::CONFIG_MAP];
const KEY_ID: &str = "hostplane.dev/key-id";
pub const IN_THE_CONTROL_PLANE: [&Kind; 3] =
    [kinds::ROLE_BINDING, kinds::ROLE, kinds::NETWORK_POLICY];
/// Kubernetes' limit, which leaves room for the suffix of each Job.
const LONGEST_NAME: usize = 52;
const VOLUME_PATH: &str = "/backups";
const ETCD_PORT: u16 = 2379;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PullSecret {
    pull_secret: LocalReference,
}

/// Of each of the objects.
pub fn name<V>(hosted: &Live<V>) -> String {
    match format!("{PREFIX}-{}", hosted.name().replace('.', "-")) {
        name if name.len() <= LONGEST_NAME && !hosted.name().contains('.') => name,
        name => format!(
            "{name:.width$}-{}",
            hash::of_text(hosted.name()),
            width = LONGEST_NAME - 9
        ),
    }
}

/// Of the Secrets beside the cluster, the job may read only `names` and its key.
pub fn beside_the_cluster(
    hosted: &Live,
    names: Vec<String>,
    schedule: &Schedule,
    settings: &Settings,
    sharing: Sharing,
) -> [Manifest; 4] {
    let readable = [names, vec![key_secret(hosted.name()).name]].concat();
    let rules = [
        rbac::rule_for_names(
            (hostplane_api::GROUP, "hostedclusters", "get"),
            &[hosted.name()],
        ),
        rbac::rule(&(hostplane_api::GROUP, "nodepools", "list")),
        rbac::rule_for_names(("", "secrets configmaps", "get"), &readable),
        rbac::rule_for_names(("", "configmaps", "patch"), &[name(hosted)]),
    ];
    let [role, binding] = rights(hosted, &rules);
    let account = Manifest::empty(kinds::SERVICE_ACCOUNT, &name(hosted));
    [
        account,
        role,
        binding,
        cron_job(hosted, schedule, settings, sharing),
    ]
    .map(|one| marked(one, hosted))
}

pub fn in_the_control_plane(hosted: &Live) -> [Manifest; 3] {
    let rules = rbac::rules(&[
        ("", "secrets configmaps services", "get list"),
        (hostplane_api::GROUP, "hostedcontrolplanes", "get"),
    ]);
    let [role, binding] = rights(hosted, &rules);
    let job = Peer {
        pod_selector: Some(selector("app", &name(hosted))),
        ..network_policy::namespace(hosted.namespace())
    };
    let policy = NetworkPolicy::new(&name(hosted), selector("app", "etcd"))
        .ingress([Rule::peers([job]).tcp(&[ETCD_PORT])]);
    [role, binding, policy.finish()].map(|one| marked(one, hosted))
}

fn marked(object: Manifest, hosted: &Live) -> Manifest {
    object.annotation(CLUSTER, &hosted.subject().to_string())
}

fn rights(hosted: &Live, rules: &[PolicyRule]) -> [Manifest; 2] {
    let name = name(hosted);
    let account = rbac::account(hosted.namespace(), &name);
    [rbac::role(&name, rules), rbac::role_binding(&name, account)]
}

/// These win over the entries of the user's Secret, which could else load code or borrow the node's role.
fn pin_variables(container: Container) -> Container {
    let blank = [
        "GCONV_PATH",
        "KUBECONFIG",
        "LD_AUDIT",
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
    ];
    let blank = blank.map(|name| k8s::EnvVar {
        name: name.into(),
        ..Default::default()
    });
    container
        .with(blank, Container::variable)
        .env("AWS_EC2_METADATA_DISABLED", true)
}

fn container(
    program: &'static str,
    hosted: &Live,
    schedule: &Schedule,
    settings: &Settings,
) -> Container {
    let (destination, claim) = match &schedule.destination {
        Destination::Bucket(place) => (place.to_string(), None),
        Destination::Claim(claim) => (VOLUME_PATH.into(), Some(claim)),
    };
    let inside = namespace::name(&hosted.subject());
    pods::container(program, &settings.own_image, "64Mi")
        .command(program)
        .flag("cluster", hosted.name())
        .flag("namespace", hosted.namespace())
        .flag(
            "etcd-endpoint",
            format!("https://etcd-client.{inside}.svc:{ETCD_PORT}"),
        )
        .flag("to", literal(&destination))
        .args("--backup-dir=/tmp --timeout=30m")
        .with(schedule.credentials.as_deref(), Container::env_from_secret)
        .when(
            schedule.credentials.is_some() && !copies::trusts_secrets(hosted),
            pin_variables,
        )
        .mount(Volume::empty("work"), "/tmp")
        .with(claim, |container, claim| {
            container.mount(Volume::claim(claim).named("backups"), VOLUME_PATH)
        })
}

/// It runs beside the HostedCluster, where its key, credentials and volume outlast the control plane.
fn pod(
    container: Container,
    hosted: &Live,
    schedule: &Schedule,
    settings: &Settings,
    sharing: Sharing,
) -> Pod {
    let (name, user) = (name(hosted), settings.run_as_user);
    let claim = schedule
        .destination
        .claim()
        .filter(|_| sharing == Sharing::OnOneNode);
    let pod = Pod::new(container)
        .label("app", &name)
        .service_account(&name)
        .without_service_links()
        .with(
            views::spec::<PullSecret>(hosted).pull_secret.get(),
            Pod::pull_secret,
        )
        .with(claim, beside_other_users)
        .security(|context| (context.run_as_user, context.fs_group) = (user, user));
    // Room for three of the largest snapshots.
    pods::confined(pod, hosted, "50Gi")
}

pub fn is_down(hosted: &Live) -> bool {
    hosted.annotation(HIBERNATE) == Some("true") || !views::status::<Reported>(hosted).has_served()
}

/// The pod of the continuous backup, and the ConfigMap on which it reports.
pub fn continuous(
    hosted: &Live,
    schedule: &Schedule,
    settings: &Settings,
    sharing: Sharing,
    key_id: &str,
) -> [Manifest; 2] {
    let name = name(hosted);
    let container = container(PROGRAM, hosted, schedule, settings)
        .flag("report-to", &name)
        .args("follow");
    // It reads the key once.
    let pod = pod(container, hosted, schedule, settings, sharing).annotate(KEY_ID, key_id);
    let deployment = Workload::deployment(&name, pod)
        .select(LABEL, &name)
        .replicas((!is_down(hosted)).into())
        .recreate()
        .change(|spec| spec.revision_history_limit = Some(0));
    [
        Manifest::empty(kinds::CONFIG_MAP, &name),
        deployment.finish(),
    ]
    .map(|one| marked(one, hosted))
}

fn cron_job(hosted: &Live, schedule: &Schedule, settings: &Settings, sharing: Sharing) -> Manifest {
    let container =
        container("etcd-backup", hosted, schedule, settings).flag("keep", schedule.keep);
    let pod = pod(container, hosted, schedule, settings, sharing).restart_policy("Never");
    let name = name(hosted);
    Workload::cron_job(&name, &schedule.cron, pod)
        .change(|spec| {
            spec.time_zone = Some("Etc/UTC".into());
            spec.concurrency_policy = Some("Forbid".into());
            spec.suspend = Some(is_down(hosted));
            spec.successful_jobs_history_limit = Some(0);
            spec.failed_jobs_history_limit = Some(1);
        })
        .change_job(|job| {
            job.backoff_limit = Some(2);
            job.active_deadline_seconds = Some(7200);
        })
        .finish()
}
