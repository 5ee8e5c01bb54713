//! Scales the NodePools that ask for it.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use serde::Deserialize;

use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::objects::{Monitor, Right, rules};
use crate::workload::{Container, PATIENT_ELECTION, Probe, Volume, Workload};

const NAME: &str = "cluster-autoscaler";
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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Autoscaling {
    scaling: Scaling,
    scale_down: Option<ScaleDown>,
    balancing_ignored_labels: Vec<String>,
    expanders: Vec<Expander>,
    max_free_difference_ratio_percent: Option<u8>,
    max_node_provision_time: String,
    max_nodes_total: Option<u32>,
    max_pod_grace_period: Option<u32>,
    pod_priority_threshold: Option<i32>,
}

#[derive(Default, Deserialize, PartialEq)]
enum Scaling {
    #[default]
    ScaleUpAndScaleDown,
    ScaleUpOnly,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ScaleDown {
    delay_after_add_seconds: Option<u32>,
    delay_after_delete_seconds: Option<u32>,
    delay_after_failure_seconds: Option<u32>,
    unneeded_duration_seconds: Option<u32>,
    utilization_threshold_percent: Option<u8>,
}

#[derive(Deserialize)]
enum Expander {
    LeastWaste,
    Priority,
    Random,
}

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    parts.rights(cx, rules(RIGHTS));
    let monitor = Monitor::of_pods("app", NAME, "metrics").set("path", "/metrics".into());
    parts.monitor(
        cx,
        monitor
            .set("scheme", "http".into())
            .set("interval", "30s".into()),
    )?;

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
        .arg_list(cx.parse::<Autoscaling>("autoscaling")?.flags(cx.platform))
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

impl Autoscaling {
    fn flags(self, platform: PlatformKind) -> Vec<String> {
        let mut flags = Vec::new();
        let mut add = |name: &str, value: Option<String>| {
            flags.extend(value.map(|value| format!("--{name}={value}")))
        };
        let ratio = |percent: u8| format!("{:.2}", f64::from(percent) / 100.0);
        let seconds = |count: u32| format!("{count}s");

        if self.scaling == Scaling::ScaleUpOnly {
            add("scale-down-enabled", Some("false".into()));
        } else if let Some(down) = self.scale_down {
            add("scale-down-enabled", Some("true".into()));
            add(
                "scale-down-delay-after-add",
                down.delay_after_add_seconds.map(seconds),
            );
            add(
                "scale-down-delay-after-delete",
                down.delay_after_delete_seconds.map(seconds),
            );
            add(
                "scale-down-delay-after-failure",
                down.delay_after_failure_seconds.map(seconds),
            );
            add(
                "scale-down-unneeded-time",
                down.unneeded_duration_seconds.map(seconds),
            );
            add(
                "scale-down-utilization-threshold",
                down.utilization_threshold_percent.map(ratio),
            );
        }
        add(
            "max-nodes-total",
            self.max_nodes_total.map(|count| count.to_string()),
        );
        add(
            "max-graceful-termination-sec",
            self.max_pod_grace_period.map(|count| count.to_string()),
        );
        add(
            "max-node-provision-time",
            Some(self.max_node_provision_time).filter(|time| !time.is_empty()),
        );
        add(
            "max-free-difference-ratio",
            self.max_free_difference_ratio_percent.map(ratio),
        );
        add(
            "expendable-pods-priority-cutoff",
            self.pod_priority_threshold
                .map(|priority| priority.to_string()),
        );

        let expanders = if self.expanders.is_empty() {
            &[Expander::Priority, Expander::LeastWaste]
        } else {
            &self.expanders[..]
        };
        add(
            "expander",
            Some(
                expanders
                    .iter()
                    .map(Expander::name)
                    .collect::<Vec<_>>()
                    .join(","),
            ),
        );

        let platforms: &[&str] = match platform {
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
        for label in self.balancing_ignored_labels.into_iter().chain(usual) {
            add("balancing-ignore-label", Some(label));
        }
        flags
    }
}

impl Expander {
    fn name(&self) -> &'static str {
        match self {
            Self::LeastWaste => "least-waste",
            Self::Priority => "priority",
            Self::Random => "random",
        }
    }
}

#[cfg(test)]
mod tests {
    use hostplane_engine::kinds;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::Example;

    fn flags(autoscaling: Value) -> Result<String, String> {
        let parsed = hostplane_api::parse_at::<Autoscaling>(&autoscaling, "autoscaling");
        parsed
            .map(|parsed| parsed.flags(PlatformKind::None).join(" "))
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
