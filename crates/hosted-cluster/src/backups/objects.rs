//! The CronJob and its rights.

use hostplane_api::hosted_cluster::{CLUSTER, control_plane_namespace};
use hostplane_api::upkeep::HIBERNATE;
use hostplane_backup::key_secret;
use hostplane_control_plane::{Settings, rule};
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, Manifest, Subject, hash, kinds};
use hostplane_runtime::links;
use serde_json::{Value, json};

use super::schedule::{Destination, Schedule};

pub const PREFIX: &str = "hostplane-backup";
pub const BESIDE_THE_CLUSTER: [&Kind; 4] = [
    kinds::CRON_JOB,
    kinds::ROLE_BINDING,
    kinds::ROLE,
    kinds::SERVICE_ACCOUNT,
];
pub const IN_THE_CONTROL_PLANE: [&Kind; 3] =
    [kinds::ROLE_BINDING, kinds::ROLE, kinds::NETWORK_POLICY];
/// Kubernetes' limit, which leaves room for the suffix of each Job.
const LONGEST_NAME: usize = 52;
const VOLUME_PATH: &str = "/backups";
const ETCD_PORT: u16 = 2379;

/// Of each of the objects.
pub fn name(hosted: &Value) -> String {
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
    hosted: &Value,
    names: Vec<String>,
    schedule: &Schedule,
    settings: &Settings,
) -> [Manifest; 4] {
    let named = |right, names: Vec<String>| {
        let mut rule = rule(&right);
        rule["resourceNames"] = names.into();
        rule
    };
    let rules = [
        named(
            (hostplane_api::GROUP, "hostedclusters", "get"),
            vec![hosted.name().into()],
        ),
        rule(&(hostplane_api::GROUP, "nodepools", "list")),
        named(
            ("", "secrets configmaps", "get"),
            [names, vec![key_secret(hosted.name()).name]].concat(),
        ),
    ];
    let [role, binding] = rights(hosted, &rules);
    [
        object(hosted, kinds::SERVICE_ACCOUNT, json!({})),
        role,
        binding,
        cron_job(hosted, schedule, settings),
    ]
}

pub fn in_the_control_plane(hosted: &Value) -> [Manifest; 3] {
    let rules = [
        ("", "secrets configmaps services", "get list"),
        (hostplane_api::GROUP, "hostedcontrolplanes", "get"),
    ];
    let [role, binding] = rights(hosted, &rules.each_ref().map(rule));
    let job = json!({
        "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": hosted.namespace() } },
        "podSelector": { "matchLabels": { "app": name(hosted) } },
    });
    let policy = json!({
        "podSelector": { "matchLabels": { "app": "etcd" } },
        "policyTypes": ["Ingress"],
        "ingress": [{ "from": [job], "ports": [{ "port": ETCD_PORT, "protocol": "TCP" }] }],
    });
    [
        role,
        binding,
        object(hosted, kinds::NETWORK_POLICY, json!({ "spec": policy })),
    ]
}

fn object(hosted: &Value, kind: &'static Kind, mut body: Value) -> Manifest {
    body["metadata"]["annotations"][CLUSTER] = Subject::of(hosted).to_string().into();
    Manifest::new(kind, &name(hosted), body)
}

fn rights(hosted: &Value, rules: &[Value]) -> [Manifest; 2] {
    let binding = json!({
        "roleRef": { "apiGroup": kinds::ROLE.group, "kind": kinds::ROLE.name, "name": name(hosted) },
        "subjects": [{ "kind": kinds::SERVICE_ACCOUNT.name, "namespace": hosted.namespace(), "name": name(hosted) }],
    });
    [
        object(hosted, kinds::ROLE, json!({ "rules": rules })),
        object(hosted, kinds::ROLE_BINDING, binding),
    ]
}

/// These win over the entries of the user's Secret, which could else load code or borrow the node's role.
fn pinned_variables(hosted: &Value, schedule: &Schedule) -> Option<Value> {
    let blank = [
        "GCONV_PATH",
        "KUBECONFIG",
        "LD_AUDIT",
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
    ]
    .map(|name| json!({ "name": name }));
    let no_role = json!({ "name": "AWS_EC2_METADATA_DISABLED", "value": "true" });
    (schedule.credentials.is_some() && !crate::copies::trusts_secrets(hosted))
        .then(|| blank.into_iter().chain([no_role]).collect())
}

/// It runs beside the HostedCluster, where its key, credentials and volume outlast the control plane.
fn cron_job(hosted: &Value, schedule: &Schedule, settings: &Settings) -> Manifest {
    let (mut volumes, mut mounts) = (
        vec![json!({ "name": "work", "emptyDir": {} })],
        vec![json!({ "name": "work", "mountPath": "/tmp" })],
    );
    let destination = match &schedule.destination {
        Destination::Bucket(place) => place.to_string(),
        Destination::Claim(claim) => {
            volumes.push(
                json!({ "name": "backups", "persistentVolumeClaim": { "claimName": claim } }),
            );
            mounts.push(json!({ "name": "backups", "mountPath": VOLUME_PATH }));
            VOLUME_PATH.into()
        }
    };
    let inside = control_plane_namespace(hosted.namespace(), hosted.name());
    let flags = [
        format!("--cluster={}", hosted.name()),
        format!("--namespace={}", hosted.namespace()),
        format!("--etcd-endpoint=https://etcd-client.{inside}.svc:{ETCD_PORT}"),
        // The kubelet would expand `$(NAME)`.
        format!("--to={}", destination.replace('$', "$$")),
        format!("--keep={}", schedule.keep),
        "--backup-dir=/tmp".into(),
        "--timeout=30m".into(),
    ];
    let container = json!({
        "name": "etcd-backup",
        "image": settings.own_image,
        "imagePullPolicy": "IfNotPresent",
        "command": [links::path(links::CONTROL_PLANE_OPERATOR), "etcd-backup"],
        "args": flags,
        "env": pinned_variables(hosted, schedule),
        "envFrom": schedule.credentials.as_ref().map(|name| json!([{ "secretRef": { "name": name } }])),
        "volumeMounts": mounts,
        "resources": { "requests": { "cpu": "10m", "memory": "64Mi" } },
        "securityContext": { "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] } },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    let (user, pull_secret) = (
        settings.run_as_user,
        hosted["spec"]["pullSecret"]["name"].text(),
    );
    let mut pod = json!({
        "serviceAccountName": name(hosted),
        "restartPolicy": "Never",
        "enableServiceLinks": false,
        "imagePullSecrets": (!pull_secret.is_empty()).then(|| json!([{ "name": pull_secret }])),
        "nodeSelector": hosted["spec"]["nodeSelector"],
        "tolerations": hosted["spec"]["tolerations"],
        "securityContext": { "runAsNonRoot": true, "runAsUser": user, "fsGroup": user, "seccompProfile": { "type": "RuntimeDefault" } },
        "containers": [container],
        "volumes": volumes,
    });
    // Room for three of the largest snapshots.
    crate::control_plane::memory_limits(hosted).apply(&mut pod, "50Gi");
    let template = json!({ "metadata": { "labels": { "app": name(hosted) } }, "spec": pod });
    let spec = json!({
        "schedule": schedule.cron,
        "timeZone": "Etc/UTC",
        "concurrencyPolicy": "Forbid",
        "suspend": hosted.annotation(HIBERNATE) == Some("true") || hosted["status"]["version"]["history"].items().iter().all(|update| update["state"] != "Completed"),
        "successfulJobsHistoryLimit": 0,
        "failedJobsHistoryLimit": 1,
        "jobTemplate": { "spec": { "backoffLimit": 2, "activeDeadlineSeconds": 7200, "template": template } },
    });
    object(
        hosted,
        kinds::CRON_JOB,
        hostplane_api::without_nulls(json!({ "spec": spec })),
    )
}
