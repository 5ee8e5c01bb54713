//! Scales the NodePools that ask for it.

use hostplane_api::control_plane::{Expander, PlatformKind, Scaling};
use hostplane_api::fields::OF_CONTROL_PLANE;
use hostplane_api::{FieldError, hypershift};
use hostplane_objects::rbac::rules;
use hostplane_objects::{Container, Probe, Right, Volume};

use crate::component::{Declaration, Parts, Planned};
use crate::components::spec::{narrow, unknown_word, unless_empty};
use crate::config::Config;
use crate::context::Context;
use crate::objects::Scrape;
use crate::workload::{PATIENT_ELECTION, Workload};

const NAME: &str = "cluster-autoscaler";
const FIELD: &str = "spec.autoscaling";
const PORT: u16 = 8085;
const RIGHTS: &[Right] = &[
    (
        "capi-provider.agent-install.openshift.io",
        "agentmachinetemplates",
        "get list",
    ),
    (
        "cluster.x-k8s.io",
        "machinedeployments machinedeployments/scale machines machinesets machinesets/scale machinepools \
         machinepools/scale",
        "*",
    ),
    ("infrastructure.cluster.x-k8s.io", "*", "get list"),
];
const FLAGS: &str = "--cloud-provider=clusterapi --clusterapi-cloud-config-authoritative \
    --node-group-auto-discovery=clusterapi:namespace=$(MY_NAMESPACE) --kubeconfig=/mnt/kubeconfig/target-kubeconfig \
    --balance-similar-node-groups=true --skip-nodes-with-local-storage=false --alsologtostderr --v=4";
/// Pools that differ only in these count as similar.
const INCIDENTAL_LABELS: [&str; 6] = [
    hypershift!("nodePool"),
    "topology.ebs.csi.aws.com/zone",
    "topology.disk.csi.azure.com/zone",
    "ibm-cloud.kubernetes.io/worker-id",
    "vpc-block-csi-driver-labels",
    hypershift!("nodepool-globalps-enabled"),
];

pub const COMPONENT: Declaration =
    Declaration::new(NAME, plan).only_if(|config| super::is_wanted(config, &kubeconfig(config)));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    parts.rights(cx, rules(RIGHTS));
    let monitor = Scrape::of_pods("app", NAME, "metrics").endpoint(|endpoint| {
        endpoint.scheme = Some("http");
        endpoint.path = Some("/metrics");
        endpoint.interval = Some("30s");
    });
    parts.monitor(cx, monitor)?;

    let image = cx
        .annotation(hypershift!("cluster-autoscaler-image"))
        .filter(|image| !image.is_empty());
    let kubeconfig = Volume::secret(&kubeconfig(cx))
        .named("kubeconfig")
        .item("value", "target-kubeconfig");
    let probe = Probe::http(PORT, "/health-check").timeout(5);
    let autoscaler = Container::new(NAME, image.map_or_else(|| cx.image(NAME), Into::into))
        .command("/usr/bin/cluster-autoscaler")
        .args(FLAGS)
        .args(PATIENT_ELECTION)
        .arg_list(users_flags(cx)?)
        .env_field("MY_NAMESPACE", "metadata.namespace")
        .mount(kubeconfig, "/mnt/kubeconfig")
        .port("metrics", PORT)
        .readiness(probe.clone())
        .liveness(probe.after(30).every(60).failures(5))
        .requests("10m", "60Mi");
    parts.workload(
        Workload::deployment(cx, autoscaler)
            .replicas(
                cx.annotation(hypershift!("disable-cluster-autoscaler"))
                    .is_none()
                    .into(),
            )
            .grace_seconds(10)
            .service_account(NAME)
            .reaches_management()
            .awaits_api_server(),
    );
    Ok(())
}

/// Cluster API's.
fn kubeconfig(config: &Config) -> String {
    format!("{}-kubeconfig", config.spec.infra_id)
}

/// The flags that follow from `spec.autoscaling` and the platform.
fn users_flags(config: &Config) -> Result<Vec<String>, FieldError> {
    refuse_unknown_fields(config)?;
    let spec = config.spec.autoscaling.clone().unwrap_or_default();
    let mut flags = Vec::new();
    let mut add = |name: &str, value: Option<String>| {
        flags.extend(value.map(|value| format!("--{name}={value}")))
    };
    let field = |name: &str| format!("{FIELD}.{name}");
    let count = |name, number| {
        Ok::<_, FieldError>(narrow::<u32>(&field(name), number)?.map(|count| count.to_string()))
    };
    let seconds = |name, number| Ok::<_, FieldError>(count(name, number)?.map(|count| count + "s"));
    let ratio = |name, number| {
        let percent = narrow::<u8>(&field(name), number)?;
        Ok::<_, FieldError>(percent.map(|percent| format!("{:.2}", f64::from(percent) / 100.0)))
    };
    match (spec.scaling, spec.scale_down) {
        (Scaling::Other(word), _) => {
            return Err(unknown_word(
                &field("scaling"),
                &word,
                &["ScaleUpAndScaleDown", "ScaleUpOnly"],
            ));
        }
        (Scaling::ScaleUpOnly, _) => add("scale-down-enabled", Some("false".into())),
        (_, Some(down)) => {
            add("scale-down-enabled", Some("true".into()));
            add(
                "scale-down-delay-after-add",
                seconds(
                    "scaleDown.delayAfterAddSeconds",
                    down.delay_after_add_seconds,
                )?,
            );
            add(
                "scale-down-delay-after-delete",
                seconds(
                    "scaleDown.delayAfterDeleteSeconds",
                    down.delay_after_delete_seconds,
                )?,
            );
            add(
                "scale-down-delay-after-failure",
                seconds(
                    "scaleDown.delayAfterFailureSeconds",
                    down.delay_after_failure_seconds,
                )?,
            );
            add(
                "scale-down-unneeded-time",
                seconds(
                    "scaleDown.unneededDurationSeconds",
                    down.unneeded_duration_seconds,
                )?,
            );
            add(
                "scale-down-utilization-threshold",
                ratio(
                    "scaleDown.utilizationThresholdPercent",
                    down.utilization_threshold_percent,
                )?,
            );
        }
        (_, None) => {}
    }
    add(
        "max-nodes-total",
        count("maxNodesTotal", spec.max_nodes_total)?,
    );
    add(
        "max-graceful-termination-sec",
        count("maxPodGracePeriod", spec.max_pod_grace_period)?,
    );
    add(
        "max-node-provision-time",
        unless_empty(&spec.max_node_provision_time).map(Into::into),
    );
    add(
        "max-free-difference-ratio",
        ratio(
            "maxFreeDifferenceRatioPercent",
            spec.max_free_difference_ratio_percent,
        )?,
    );
    let cutoff = narrow::<i32>(&field("podPriorityThreshold"), spec.pod_priority_threshold)?;
    add(
        "expendable-pods-priority-cutoff",
        cutoff.map(|priority| priority.to_string()),
    );
    add("expander", Some(expanders(&spec.expanders)?));
    let platforms: &[&str] = match config.platform {
        PlatformKind::Aws => &[
            "lifecycle",
            "k8s.amazonaws.com/eniConfig",
            "topology.k8s.aws/zone-id",
        ],
        PlatformKind::Azure => &["agentpool", "kubernetes.azure.com/agentpool"],
        _ => &[],
    };
    let usual = INCIDENTAL_LABELS
        .iter()
        .chain(platforms)
        .map(|&label| label.into());
    for label in spec.balancing_ignored_labels.into_iter().chain(usual) {
        add("balancing-ignore-label", Some(label));
    }
    Ok(flags)
}

/// One of a newer CRD may be a limit, which the autoscaler would then exceed.
fn refuse_unknown_fields(config: &Config) -> Result<(), FieldError> {
    if config.spec.autoscaling.is_none() {
        return Ok(());
    }
    let mut unknown = OF_CONTROL_PLANE
        .unknown_in(&config.written_spec())
        .into_iter();
    let within = format!("{FIELD}.");
    unknown
        .find(|error| error.field.starts_with(&within))
        .map_or(Ok(()), Err)
}

fn expanders(chosen: &[Expander]) -> Result<String, FieldError> {
    if chosen.is_empty() {
        return Ok("priority,least-waste".into());
    }
    let name = |(index, expander): (usize, &Expander)| match expander {
        Expander::LeastWaste => Ok("least-waste"),
        Expander::Priority => Ok("priority"),
        Expander::Random => Ok("random"),
        other => Err(unknown_word(
            &format!("{FIELD}.expanders[{index}]"),
            other.as_str(),
            &["LeastWaste", "Priority", "Random"],
        )),
    };
    let names: Result<Vec<_>, _> = chosen.iter().enumerate().map(name).collect();
    Ok(names?.join(","))
}

#[cfg(test)]
mod tests {
    use hostplane_engine::kinds;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::Example;

    fn flags(autoscaling: Value) -> Result<String, String> {
        let example = Example::new(json!({ "autoscaling": autoscaling }));
        users_flags(&example.config().unwrap())
            .map(|flags| flags.join(" "))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn every_setting_becomes_a_flag() {
        let all = json!({
            "scaleDown": {
                "delayAfterAddSeconds": 1, "delayAfterDeleteSeconds": 0, "delayAfterFailureSeconds": 3,
                "unneededDurationSeconds": 4, "utilizationThresholdPercent": 5,
            },
            "maxNodesTotal": 6, "maxPodGracePeriod": 7, "maxNodeProvisionTime": "8m",
            "maxFreeDifferenceRatioPercent": 100, "podPriorityThreshold": -10,
            "expanders": ["Random", "LeastWaste"], "balancingIgnoredLabels": ["rack"],
        });
        let expected = "--scale-down-enabled=true --scale-down-delay-after-add=1s --scale-down-delay-after-delete=0s \
            --scale-down-delay-after-failure=3s --scale-down-unneeded-time=4s --scale-down-utilization-threshold=0.05 \
            --max-nodes-total=6 --max-graceful-termination-sec=7 --max-node-provision-time=8m \
            --max-free-difference-ratio=1.00 --expendable-pods-priority-cutoff=-10 --expander=random,least-waste \
            --balancing-ignore-label=rack --balancing-ignore-label=hypershift.openshift.io/nodePool ";
        assert!(flags(all).unwrap().starts_with(expected));
        let up_only = flags(json!({ "scaling": "ScaleUpOnly" })).unwrap();
        assert!(up_only.starts_with("--scale-down-enabled=false --expander=priority,least-waste "));
        assert!(
            flags(json!({ "expanders": ["Cheapest"] }))
                .unwrap_err()
                .contains("autoscaling.expanders[0]")
        );
        assert!(
            flags(json!({ "maxCores": 1 }))
                .unwrap_err()
                .contains("maxCores")
        );
    }

    #[test]
    fn annotations_choose_the_image_and_switch_it_off() {
        let example = Example::new(json!({}))
            .annotated(hypershift!("cluster-autoscaler-image"), "images.test/own:1")
            .annotated(hypershift!("disable-cluster-autoscaler"), "");
        let parts = example.plan(&COMPONENT).unwrap();
        assert_eq!(parts.container(NAME)["image"], "images.test/own:1");
        assert_eq!(parts.body(kinds::DEPLOYMENT, NAME)["spec"]["replicas"], 0);

        let is_enabled = |example: Example| (COMPONENT.is_enabled)(&example.config().unwrap());
        let with = |key| Example::new(json!({})).annotated(key, "true");
        assert!(is_enabled(example));
        assert!(!is_enabled(with(hypershift!("disable-machine-management"))));
        let users_pki = || with(hypershift!("disable-pki-reconciliation"));
        assert!(!is_enabled(users_pki()));
        assert!(is_enabled(
            users_pki().with(crate::objects::secret("demo-x1-kubeconfig", &[]))
        ));
    }
}
