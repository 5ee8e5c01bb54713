//! The chart takes over, upgrades and removes the operator, under a cluster that runs.

use super::chaos::{Patient, manage};
use crate::support::helm::Helm;
use crate::support::{assert_contains, error_of, stdout_of};

pub fn the_chart_comes_and_goes_and_restarts_no_pod_of_a_cluster(patient: &Patient) {
    let local = patient.local;
    let (helm, home) = (
        Helm::on(&local.dir.join("management.kubeconfig")),
        local.kubectl("management", "hostplane"),
    );
    let run =
        |line: &str| stdout_of(&mut helm.command(&format!("{line} --namespace=hostplane --wait")));
    let pods = || {
        patient
            .inside
            .run("get pods --output=jsonpath={.items[*].metadata.uid}")
    };
    let leader =
        || home.run("get lease hostplane-operator --output=jsonpath={.spec.holderIdentity}");
    let is_led_by_a_pod =
        || !leader().is_empty() && home.succeeds(&format!("get pod {}", leader()));
    patient.fetch_kubeconfig();
    patient.settle();
    let (before, first) = (pods(), leader());

    let toll = patient.endure(|_| {
        helm.write("values.yaml", stdout_of(&mut manage(local, "move-to-helm")));
        run("install hostplane CHART --values=values.yaml");
        assert_eq!(home.run("get pods --output=name"), format!("pod/{first}\n"));

        run("upgrade hostplane CHART --values=values.yaml --set=replicas=2");
        let standby = home
            .run("get pods --output=name")
            .replace(&format!("pod/{first}\n"), "");
        home.run(&format!("delete pod {first}"));
        home.eventually("got another leader", is_led_by_a_pod);
        assert!(standby.starts_with("pod/operator-") && leader() != first);

        run("uninstall hostplane");
        home.eventually("lost the operator", || home.list("pods").is_empty());
        let deletion = format!("delete hostedcluster {} --dry-run=server", patient.name);
        assert_contains(
            error_of(&mut patient.clusters.command(&deletion)),
            "would destroy",
        );

        run("install hostplane CHART --values=values.yaml");
        // Only an operator that runs can report on a new generation.
        for (paused, is_ready) in [(r#""true""#, false), ("null", true)] {
            let cluster = format!("hostedcluster/{}", patient.name);
            patient.clusters.run(&format!(
                r#"patch {cluster} --type=merge --patch={{"spec":{{"pausedUntil":{paused}}}}}"#
            ));
            patient.clusters.run(&format!(
                "wait {cluster} --for=condition=Ready={is_ready} --timeout=3m"
            ));
        }
    });
    assert_eq!((toll.lost, pods()), (0, before), "{toll:?}");
}
