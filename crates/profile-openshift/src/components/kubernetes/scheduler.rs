use anyhow::ensure;
use hostplane_engine::object::Fields;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CERTIFICATE_FOLDER, CONFIG_ENTRY, CONFIG_FOLDER, program};
use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::objects::config_map;
use crate::pki;
use crate::workload::{Probe, Volume, Workload};

const NAME: &str = "kube-scheduler";
const PORT: u16 = 10259;
const KUBECONFIG_FOLDER: &str = "/etc/kubernetes/kubeconfig";

pub const COMPONENT: Declaration = Declaration::new(NAME, plan);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scheduling {
    profile: Profile,
}

#[derive(Default, Deserialize)]
enum Profile {
    #[default]
    #[serde(alias = "")]
    LowNodeUtilization,
    HighNodeUtilization,
    NoScoring,
}

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let mut config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": { "kubeconfig": format!("{KUBECONFIG_FOLDER}/kubeconfig"), "qps": 0, "burst": 0 },
        "leaderElection": { "leaderElect": true, "leaseDuration": "2m17s", "renewDeadline": "1m47s", "retryPeriod": "26s" },
    });
    if let Some(profile) = profile(cx)? {
        config["profiles"] = vec![profile].into();
    }
    parts.add(config_map(NAME, &[(CONFIG_ENTRY, &config.to_string())]));
    pki::add_scheduler_kubeconfig(cx, parts);

    let scheduler = program(cx, NAME, PORT, KUBECONFIG_FOLDER)?
        .args("-v=2")
        .flag("config", format!("{CONFIG_FOLDER}/{CONFIG_ENTRY}"))
        .mount(
            Volume::config_map(NAME).named("scheduler-config"),
            CONFIG_FOLDER,
        )
        .mount(Volume::empty("cert-work"), CERTIFICATE_FOLDER)
        .liveness(
            Probe::https(PORT, "/livez")
                .after(60)
                .every(60)
                .timeout(5)
                .failures(5),
        )
        .requests("25m", "150Mi");
    parts.workload(
        Workload::deployment(cx, scheduler)
            .spread()
            .rolling(3, 1)
            .awaits_api_server(),
    );
    Ok(())
}

/// None if the scheduler's own defaults are wanted.
fn profile(config: &Config) -> anyhow::Result<Option<Value>> {
    let field = config.field("configuration.scheduler");
    ensure!(
        field["policy"]["name"].text().is_empty(),
        "spec.configuration.scheduler.policy: kube-scheduler has had no policies since Kubernetes 1.23; use a profile"
    );
    let named = |name: &str| json!([{ "name": name }]);
    let mut profile = Value::Null;
    match config
        .parse::<Scheduling>("configuration.scheduler")?
        .profile
    {
        Profile::LowNodeUtilization => {}
        Profile::HighNodeUtilization => {
            let fit = "NodeResourcesFit";
            profile["pluginConfig"] = json!([{ "name": fit, "args": { "scoringStrategy": { "type": "MostAllocated" } } }]);
            profile["plugins"]["score"]["enabled"] = json!([{ "name": fit, "weight": 5 }]);
            profile["plugins"]["score"]["disabled"] = named("NodeResourcesBalancedAllocation");
        }
        Profile::NoScoring => {
            profile["plugins"]["preScore"]["disabled"] = named("*");
            profile["plugins"]["score"]["disabled"] = named("*");
        }
    }
    if field["profileCustomizations"]["dynamicResourceAllocation"] == "Disabled" {
        profile["plugins"]["multiPoint"]["disabled"] = named("DynamicResources");
    }
    if profile.is_null() {
        return Ok(None);
    }
    profile["schedulerName"] = "default-scheduler".into();
    Ok(Some(profile))
}
