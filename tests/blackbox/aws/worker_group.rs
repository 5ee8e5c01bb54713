use super::gate::Answer;
use super::moto::{rules, tags};
use super::*;

const DELETED: &str = "AWSDefaultSecurityGroupDeleted";

fn with_group(patch: &Value) -> (Cluster, Operator) {
    let cluster = Cluster::new(patch);
    cluster.run_api_server();
    let operator = cluster.start();
    cluster.expect_condition(CREATED, "True/AsExpected", "");
    (cluster, operator)
}

fn recorded(cluster: &Cluster) -> Value {
    cluster.control_plane()["status"]["platform"]["aws"]["defaultWorkerSecurityGroupID"].take()
}

#[test]
fn the_group_is_made_retagged_repaired_and_deleted() {
    let networks = json!([{ "cidr": "10.0.0.0/16" }, { "cidr": "fd00:1::/64" }]);
    let (cluster, operator) =
        with_group(&json!({ "spec": { "networking": { "machineNetwork": networks } } }));
    let (account, group) = (&cluster.account, cluster.account.group(WORKERS));
    let expected = "50 -1--1 self,icmp -1--1 10.0.0.0/16,icmpv6 -1--1 fd00:1::/64,tcp 10250-10250 self,\
                    tcp 22-22 10.0.0.0/16,tcp 22-22 fd00:1::/64,tcp 30000-32767 self,tcp 9000-9999 self,\
                    udp 30000-32767 self,udp 4500-4500 self,udp 4789-4789 self,udp 500-500 self,\
                    udp 6081-6081 self,udp 9000-9999 self";
    assert_eq!(
        (rules(&group).join(",").as_str(), &recorded(&cluster)),
        (expected, &group["groupId"])
    );
    let (id, name_tag) = (group["groupId"].text(), &*format!("Name={WORKERS}"));
    assert_eq!(tags(&group), [name_tag, CLUSTER_TAG, "team=a+b:c"]);

    account.ec2(
        "CreateTags",
        &format!("ResourceId.1={id}&Tag.1.Key=theirs&Tag.1.Value=1"),
    );
    account.ec2(
        "DeleteTags",
        &format!("ResourceId.1={id}&Tag.1.Key=kubernetes.io/cluster/example-x1"),
    );
    let kubelet = "IpPermissions.1.IpProtocol=tcp&IpPermissions.1.FromPort=10250&IpPermissions.1.ToPort=10250";
    let rule_for =
        |peer: &str| format!("GroupId={id}&{kubelet}&IpPermissions.1.Groups.1.GroupId={peer}");
    account.ec2("RevokeSecurityGroupIngress", &rule_for(id));
    cluster.change(&with_aws(
        json!({ "resourceTags": [{ "key": "cost", "value": "7" }] }),
    ));
    let retagged = [name_tag, "cost=7", CLUSTER_TAG, "theirs=1"];
    wait_until("the new tags", || tags(&account.group(WORKERS)) == retagged);
    assert_eq!(rules(&account.group(WORKERS)), rules(&group));

    cluster
        .gate
        .refuse("CreateTags", 403, "UnauthorizedOperation");
    cluster.change(&with_aws(
        json!({ "resourceTags": [{ "key": "cost", "value": "8" }] }),
    ));
    operator.process.wait_for_output("keeps its old tags");
    let applied = cluster
        .control_plane()
        .annotation("hypershift.openshift.io/last-applied-security-group-tags")
        .map(String::from);
    assert!(
        applied.unwrap().contains(r#""cost":"7""#)
            && cluster.is_true(kinds::CONTROL_PLANE, "example", CREATED)
    );

    drop(operator);
    account.ec2(
        "AuthorizeSecurityGroupIngress",
        &rule_for(&account.new_group("balancer")),
    );
    cluster
        .gate
        .refuse("DeleteSecurityGroup", 400, "DependencyViolation");
    cluster.delete_control_plane();
    let _operator = cluster.start();
    let waiting = format!(
        "waiting for AWS to delete security group {WORKERS}: DeleteSecurityGroup: DependencyViolation"
    );
    cluster.expect_condition(DELETED, "False/AWSError", &waiting);
    assert_eq!(rules(&account.group(WORKERS)), rules(&group));
    cluster.gate.open();
    cluster.expect_gone(kinds::CONTROL_PLANE, "example");
    assert!(account.group(WORKERS).is_null() && !account.group("balancer").is_null());
}

#[test]
fn a_deletion_that_cannot_succeed_ends_and_says_so() {
    let (cluster, _operator) = with_group(&json!({}));
    cluster
        .gate
        .refuse("DeleteSecurityGroup", 403, "UnauthorizedOperation");
    cluster.delete_control_plane();
    cluster.expect_gone(kinds::CONTROL_PLANE, "example");
    cluster.expect_warning(&format!(
        "{WORKERS} may remain in {}: DeleteSecurityGroup: Unauthorized",
        cluster.account.vpc
    ));

    let again = |patch: &Value| {
        cluster.create_control_plane(patch);
        cluster.expect_condition(CREATED, "True", "");
    };
    again(&json!({}));
    cluster
        .gate
        .refuse("DeleteSecurityGroup", 400, "DependencyViolation");
    cluster.put_condition(DELETED, "False", "AWSError");
    cluster.delete_control_plane();
    cluster.expect_gone(kinds::CONTROL_PLANE, "example");
    cluster.expect_warning("DeleteSecurityGroup: DependencyViolation");

    // Without the annotation, nobody has asked for a cleanup.
    cluster.gate.open();
    again(&json!({ "metadata": { "annotations": null } }));
    cluster.delete_control_plane();
    cluster.expect_gone(kinds::CONTROL_PLANE, "example");
    assert_eq!(
        (
            cluster.account.groups().len(),
            cluster.gate.calls_of("CreateSecurityGroup").len()
        ),
        (1, 1)
    );
}

#[test]
fn faults_show_in_the_condition_and_silence_delays_nothing_else() {
    let cluster = Cluster::new(&json!({ "spec": { "networking": { "machineNetwork": null } } }));
    cluster.run_api_server();
    let _operator = cluster.start();
    cluster.expect_condition(
        CREATED,
        "False/AWSError",
        "spec.networking.machineNetwork: is required",
    );

    cluster.gate.refuse(
        "AuthorizeSecurityGroupIngress",
        400,
        "RulesPerSecurityGroupLimitExceeded",
    );
    cluster.change(
        &json!({ "spec": { "networking": { "machineNetwork": [{ "cidr": "10.0.0.0/16" }] } } }),
    );
    cluster.expect_condition(
        CREATED,
        "False/AWSError",
        "Ingress: RulesPerSecurityGroupLimitExceeded",
    );
    assert!(recorded(&cluster).is_null());

    cluster.gate.set(|_, _| Answer::Withheld);
    cluster.gate.forget_calls();
    cluster.change(&with_aws(json!({ "resourceTags": null })));
    wait_until("a call that hangs", || !cluster.gate.calls().is_empty());
    cluster.change(&json!({ "spec": { "pausedUntil": "true" } }));
    cluster.expect_condition("ReconciliationActive", "False", "");
    // The check of the identity still waits for its answer.
    assert!(cluster.is_true(kinds::CONTROL_PLANE, "example", IDENTITY));
}
