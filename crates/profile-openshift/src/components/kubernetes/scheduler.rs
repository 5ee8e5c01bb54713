use anyhow::ensure;
use hostplane_api::control_plane::{SchedulerProfile, Toggle};
use hostplane_api::without_nulls;
use hostplane_objects::{Probe, Volume};

use serde_json::{Value, json};

use super::{CERTIFICATE_FOLDER, CONFIG_ENTRY, CONFIG_FOLDER, program};
use crate::component::{Declaration, Parts, Planned};
use crate::components::spec::{named, unknown_word};
use crate::config::Config;
use crate::context::Context;
use crate::objects::config_map;
use crate::pki;
use crate::workload::Workload;

const NAME: &str = "kube-scheduler";
const PORT: u16 = 10259;
const KUBECONFIG_FOLDER: &str = "/etc/kubernetes/kubeconfig";

pub const COMPONENT: Declaration = Declaration::new(NAME, plan);

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": { "kubeconfig": format!("{KUBECONFIG_FOLDER}/kubeconfig"), "qps": 0, "burst": 0 },
        "leaderElection": { "leaderElect": true, "leaseDuration": "2m17s", "renewDeadline": "1m47s", "retryPeriod": "26s" },
        "profiles": profile(cx)?.map(|profile| [profile]),
    });
    parts.add(config_map(
        NAME,
        &[(CONFIG_ENTRY, &without_nulls(config).to_string())],
    ));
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
    let Some(settings) = &config.spec.configuration.scheduler else {
        return Ok(None);
    };
    ensure!(
        named(&settings.policy).is_none(),
        "spec.configuration.scheduler.policy: kube-scheduler has had no policies since Kubernetes 1.23; use a profile"
    );
    let without = |plugin: &str| Some(json!({ "disabled": [{ "name": plugin }] }));
    let (mut plugin_config, mut pre_score, mut score) = (None, None, None);
    match &settings.profile {
        SchedulerProfile::Unset | SchedulerProfile::LowNodeUtilization => {}
        SchedulerProfile::HighNodeUtilization => {
            let fit = "NodeResourcesFit";
            plugin_config = Some(
                json!([{ "name": fit, "args": { "scoringStrategy": { "type": "MostAllocated" } } }]),
            );
            score = Some(json!({
                "enabled": [{ "name": fit, "weight": 5 }],
                "disabled": [{ "name": "NodeResourcesBalancedAllocation" }],
            }));
        }
        SchedulerProfile::NoScoring => (pre_score, score) = (without("*"), without("*")),
        SchedulerProfile::Other(word) => {
            let known = &["LowNodeUtilization", "HighNodeUtilization", "NoScoring"];
            return Err(unknown_word("spec.configuration.scheduler.profile", word, known).into());
        }
    }
    let multi_point = settings
        .profile_customizations
        .as_ref()
        .filter(|changes| changes.dynamic_resource_allocation == Toggle::Disabled)
        .and_then(|_| without("DynamicResources"));
    Ok((score.is_some() || multi_point.is_some()).then(|| {
        json!({
            "schedulerName": "default-scheduler",
            "pluginConfig": plugin_config,
            "plugins": { "preScore": pre_score, "score": score, "multiPoint": multi_point },
        })
    }))
}
