mod rig;
mod with_tools;

use hostplane_api::ConditionStatus;
use hostplane_engine::{Manifest, kinds};
use serde_json::{Value, json};

use super::restore::CONDITION;
use super::{COMPONENT, NAME, SERVED};
use crate::testing::Example;

fn restoring(policy: &str, urls: &[&str]) -> Example {
    let etcd = json!({ "managed": { "storage": { "restoreSnapshotURL": urls } } });
    Example::new(json!({ "controllerAvailabilityPolicy": policy, "etcd": etcd }))
}

#[test]
fn what_cannot_be_changed_stays_as_it_is_live() {
    let with_volume = |volume: Value| {
        Example::new(
            json!({ "etcd": { "managed": { "storage": { "persistentVolume": volume } } } }),
        )
    };
    let set = |example: Example| {
        example
            .plan(&COMPONENT)
            .unwrap()
            .body(kinds::STATEFUL_SET, NAME)
            .clone()
    };
    let mut live = set(with_volume(
        json!({ "size": "20Gi", "storageClassName": "fast" }),
    ));
    let claim = &live["spec"]["volumeClaimTemplates"][0]["spec"];
    assert_eq!(
        [
            &claim["storageClassName"],
            &claim["resources"]["requests"]["storage"]
        ],
        ["fast", "20Gi"]
    );

    live["spec"]["podManagementPolicy"] = "OrderedReady".into();
    let later =
        set(with_volume(json!({})).with(Manifest::new(kinds::STATEFUL_SET, NAME, live.clone())));
    assert_eq!(later["spec"], live["spec"]);
}

#[test]
fn the_members_learn_that_the_cluster_has_served_without_a_restart() {
    let plan = |urls: &[&str], has_served: bool| {
        let mut example = restoring("SingleReplica", urls);
        if has_served {
            example.object["metadata"]["annotations"]["hostplane.dev/keys"] = "root-ca".into();
        }
        let parts = example.plan(&COMPONENT).unwrap();
        (
            !parts.unwanted.contains(&kinds::CONFIG_MAP.named(SERVED)),
            parts.body(kinds::STATEFUL_SET, NAME).clone(),
        )
    };
    let (new, served) = (plan(&[], false), plan(&[], true));
    assert!(!new.0 && served.0 && new.1 == served.1 && new.1.to_string().contains(SERVED));
    assert!(
        !plan(&["https://a.test"], true).0,
        "a snapshot is restored into empty volumes"
    );
}

#[test]
fn ipv6_addresses_are_in_brackets() {
    let example =
        Example::new(json!({ "networking": { "clusterNetwork": [{ "cidr": "fd01::/48" }] } }));
    let pod = example
        .plan(&COMPONENT)
        .unwrap()
        .body(kinds::STATEFUL_SET, NAME)
        .to_string();
    for url in [
        "//[$(POD_IP)]:2379,",
        "//[$(POD_IP)]:2380",
        "//[::]:2381",
        "//[::]:2382",
        "=[::1]:2383",
    ] {
        assert!(pod.contains(url), "{url}");
    }
}

#[test]
fn a_url_that_cannot_be_restored_holds_etcd_up_and_is_not_shown() {
    for urls in [
        &["file:///hush"][..],
        &["--hush"],
        &["https://a.test/hush", "https://b.test/hush"],
    ] {
        let error = restoring("SingleReplica", urls)
            .plan(&COMPONENT)
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.contains("restoreSnapshotURL") && !error.contains("hush"),
            "{error}"
        );
    }
}

#[test]
fn the_condition_follows_the_pods_and_ends_the_restore() {
    let example = || restoring("HighlyAvailable", &["https://a.test/$(NAMESPACE)"]);
    let found = |last: Value, ready: u8| {
        let done = json!({ "state": { "terminated": { "exitCode": 0 } }, "lastState": { "terminated": { "exitCode": 1 } } });
        let mut example = example().with(Manifest::new(
            kinds::STATEFUL_SET,
            NAME,
            json!({ "status": { "readyReplicas": ready } }),
        ));
        for (ordinal, mut status) in [done.clone(), done, last].into_iter().enumerate() {
            status["name"] = "etcd-init".into();
            let pod = json!({ "status": { "initContainerStatuses": [status] } });
            example = example.with(Manifest::new(kinds::POD, &format!("etcd-{ordinal}"), pod));
        }
        let mut parts = example.plan(&COMPONENT).unwrap();
        assert_eq!(
            parts.container("etcd-init")["env"][0]["value"],
            "https://a.test/$$(NAMESPACE)"
        );
        parts.findings.pop().map(|(_, finding)| finding)
    };
    let done = json!({ "state": { "terminated": { "exitCode": 0 } } });
    assert_eq!(found(json!({ "state": { "running": {} } }), 3), None);
    assert_eq!(found(done.clone(), 2), None);
    assert!(found(done, 3).unwrap().holds());
    let failed = found(
        json!({ "state": { "waiting": {} }, "lastState": { "terminated": { "exitCode": 22 } } }),
        0,
    )
    .unwrap();
    assert_eq!(
        (failed.status, &*failed.reason),
        (ConditionStatus::False, "Error")
    );
    assert!(
        failed.message.contains("etcd-2 ended with code 22"),
        "{}",
        failed.message
    );

    let mut restored = example();
    restored.object["status"]["conditions"] = json!([{ "type": CONDITION, "status": "True" }]);
    let parts = restored.plan(&COMPONENT).unwrap();
    assert!(parts.container("etcd-init").is_null() && parts.findings[0].1.holds());
}
