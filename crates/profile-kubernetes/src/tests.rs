//! Snapshots of what `hostplane render` does not show, since it depends on the management cluster.

use hostplane_control_plane::{MetricsSet, Monitoring, Settings};
use hostplane_engine::{Component, Live, Manifest, Patch, hash, kinds};
use hostplane_runtime::yaml;

use crate::{Config, Observed, plan};
use hostplane_control_plane::controller::hibernation::Running;

const CONTROL_PLANE: &str = "
metadata: {name: demo, namespace: clusters-demo}
spec:
  releaseImage: registry.k8s.io/kube-apiserver:v1.34.1
  clusterID: 00000000-0000-4000-8000-000000000001
  infraID: demo-x1
  issuerURL: https://issuer.test
  pullSecret: {name: pull-secret}
  sshKey: {}
  dns: {baseDomain: demo.test}
  platform: {type: None}
  nodeSelector: {role: control}
  etcd: {managementType: Managed}
  services:
  - {service: APIServer, servicePublishingStrategy: {type: LoadBalancer}}
  - {service: Konnectivity, servicePublishingStrategy: {type: LoadBalancer}}
  - {service: Ignition, servicePublishingStrategy: {type: LoadBalancer}}
";

pub fn planned(settings: &Settings, observed: &Observed) -> Vec<Component> {
    plan_of(CONTROL_PLANE, settings, observed)
}

fn plan_of(control_plane: &str, settings: &Settings, observed: &Observed) -> Vec<Component> {
    let fields = Patch::of(&yaml::documents(control_plane).unwrap()[0]);
    let object = Manifest::empty(kinds::CONTROL_PLANE, "demo").set(fields);
    plan(
        &Config::new(&Live::new(object.id.kind, object.body), settings).unwrap(),
        observed,
    )
    .unwrap()
}

pub fn settings() -> Settings {
    Settings::new("images.test/hostplane:1".into())
}

fn bodies(plan: &[Component], component: &str) -> String {
    let component = plan.iter().find(|one| one.name.0 == component).unwrap();
    component
        .manifests()
        .map(|one| format!("{}\n", one.body))
        .collect()
}

#[test]
fn each_metrics_set_has_its_monitors() {
    let observed = Observed {
        sre_metrics: Some("etcd: [{action: keep, regex: a}]\nkubeScheduler: no list".into()),
        ..Observed::default()
    };
    let texts = [MetricsSet::Telemetry, MetricsSet::Sre, MetricsSet::All].map(|set| {
        let kind = kinds::SERVICE_MONITOR;
        let monitoring = Some(Monitoring { kind, set });
        bodies(
            &planned(
                &Settings {
                    monitoring,
                    ..settings()
                },
                &observed,
            ),
            "monitors",
        )
    });
    insta::assert_snapshot!("monitors", texts.join("\n"));
}

#[test]
fn each_workload_has_an_autoscaler() {
    let observed = Observed {
        has_autoscalers: true,
        ..Observed::default()
    };
    insta::assert_snapshot!(
        "autoscalers",
        bodies(&planned(&settings(), &observed), "autoscalers")
    );
}

/// The examples' snapshots show these workloads in full, as they are at other times.
#[test]
fn the_workloads_keep_their_bytes_during_a_restore_on_openshift() {
    let mut observed = Observed {
        for_restore: Some(Running::OnlyEtcd),
        admin_rotation: Some("3".into()),
        ..Observed::default()
    };
    (observed.etcd.told.restore, observed.etcd.told.undone) = (Some(2), vec![1]);
    let settings = Settings {
        run_as_user: None,
        inherited_variables: vec![("HTTPS_PROXY", "http://a$b@proxy.test".into())],
        ..settings()
    };
    let plan = planned(&settings, &observed);
    let workloads = plan
        .iter()
        .flat_map(Component::manifests)
        .filter(|one| !one.mounts.is_empty());
    let lines = workloads.map(|one| {
        let mounts = one
            .mounts
            .iter()
            .map(|mount| format!("{} {}", mount.source, mount.reloaded));
        let (body, mounts) = (
            hash::of_text(one.body.to_string()),
            hash::of_text(String::from_iter(mounts)),
        );
        format!("{}: body {body}, mounts {mounts}\n", one.id)
    });
    insta::assert_snapshot!("restore", String::from_iter(lines));
}

#[test]
fn the_api_server_collects_garbage_early_only_when_asked_to() {
    let percents = |control_plane: &str| {
        let plan = plan_of(control_plane, &settings(), &Observed::default());
        [
            "etcd",
            "kube-apiserver",
            "kube-controller-manager",
            "kube-scheduler",
        ]
        .map(|name| {
            let text = bodies(&plan, name);
            let (_, rest) = text.split_once(r#""name":"GOGC","value":""#)?;
            rest.split('"').next()?.parse::<u16>().ok()
        })
    };
    assert_eq!(percents(CONTROL_PLANE), [None, None, Some(60), Some(60)]);
    let annotated = "metadata: {annotations: {hostplane.dev/gc-percent: '40'}, ";
    assert_eq!(
        percents(&CONTROL_PLANE.replace("metadata: {", annotated)),
        [None, Some(40), Some(40), Some(40)]
    );
}
