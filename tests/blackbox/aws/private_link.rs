use std::collections::BTreeSet;

use super::gate::{Answer, Call};
use super::moto::{DOMAIN, rules, sorted, tags};
use super::*;

const EXTERNAL: &str = "kube-apiserver-private-external";

fn dns_name(endpoint: &Value) -> String {
    endpoint["dnsEntrySet"][0]["dnsName"].text().into()
}

fn subnets(endpoint: &Value) -> Vec<String> {
    sorted(endpoint["subnetIdSet"].items().iter().map(Value::text))
}

#[test]
fn a_link_is_made_kept_and_repaired() {
    let cluster = Cluster::new(&json!({}));
    let account = &cluster.account;
    // Another cluster of the same name has the first zone.
    let (foreign_zone, zone) = (
        account.new_zone(&account.new_vpc()),
        account.new_zone(&account.vpc),
    );
    let twins = sorted([account.new_subnet('a', 1), account.new_subnet('a', 2)]);
    let apart = account.new_subnet('b', 3);
    cluster.offer(ROUTER, &[&twins[1], &apart, &twins[0]]);
    let operator = cluster.start();
    let status = cluster.expect_link(ROUTER, "True/AWSSuccess", "");

    let (group, endpoint) = (
        account.group("example-x1-vpce-private-router"),
        account.endpoints().remove(0),
    );
    assert_eq!(rules(&group), ["tcp 443-443 10.0.0.0/16"]);
    assert_eq!(
        tags(&group),
        [
            "Name=example-x1-vpce-private-router",
            CLUSTER_TAG,
            "team=a+b:c"
        ]
    );
    assert_eq!(
        tags(&endpoint),
        [
            "AWSEndpointService=private-router",
            CLUSTER_TAG,
            "team=a+b:c"
        ]
    );
    assert_eq!(subnets(&endpoint), sorted([&twins[0], &apart]));
    assert_eq!(
        (
            &endpoint["serviceName"],
            &endpoint["groupSet"][0]["groupId"]
        ),
        (&json!(service(ROUTER)), &group["groupId"])
    );
    let records_to =
        |endpoint: &Value| ["*.apps", "api"].map(|label| (label.to_owned(), dns_name(endpoint)));
    assert_eq!(account.records(&zone), records_to(&endpoint));
    assert_eq!(account.records(&foreign_zone), []);
    assert_eq!(
        (&status["endpointID"], &status["securityGroupID"]),
        (&endpoint["vpcEndpointId"], &group["groupId"])
    );
    assert_eq!(
        status["dnsNames"],
        json!([format!("api.{DOMAIN}"), format!("*.apps.{DOMAIN}")])
    );
    assert_eq!(
        (status["dnsZoneID"].text(), &status["conditions"][0]["type"]),
        (&*zone, &json!("AWSEndpointServiceAvailable"))
    );
    let external = cluster.expect(kinds::SERVICE, EXTERNAL);
    assert_eq!(external["spec"]["externalName"], dns_name(&endpoint));
    assert_eq!(
        external.annotation("external-dns.alpha.kubernetes.io/hostname"),
        Some("apiserver.cluster.test")
    );

    // A restart looks at everything and writes nothing.
    drop(operator);
    cluster.gate.forget_calls();
    let link_writes = || {
        cluster
            .writes()
            .iter()
            .filter(|write| write.contains("services/"))
            .count()
    };
    let before = link_writes();
    let operator = cluster.start();
    let passes =
        || operator.metric(r#"controller_runtime_reconcile_total{controller="awsendpointservice""#);
    wait_until("a pass", || passes() > 0);
    assert_eq!(cluster.gate.calls_of("ListResourceRecordSets").len(), 2);
    assert!(!cluster.gate.calls().iter().any(Call::is_write) && link_writes() == before);
    // Nor does a change that does not concern AWS lead to a call.
    cluster.gate.forget_calls();
    let before = passes();
    cluster.annotate("note", Some("anything"));
    wait_until("another pass", || passes() > before);
    assert!(cluster.gate.calls().is_empty());

    drop(operator);
    let (group_id, endpoint_id) = (group["groupId"].text(), endpoint["vpcEndpointId"].text());
    let rule =
        "IpPermissions.1.IpProtocol=tcp&IpPermissions.1.FromPort=443&IpPermissions.1.ToPort=443";
    account.ec2(
        "RevokeSecurityGroupIngress",
        &format!("GroupId={group_id}&{rule}&IpPermissions.1.IpRanges.1.CidrIp=10.0.0.0/16"),
    );
    let change = format!(
        "RemoveSubnetId.1={}&AddSubnetId.1={}&RemoveSubnetId.2={apart}",
        twins[0], twins[1]
    );
    account.ec2(
        "ModifyVpcEndpoint",
        &format!("VpcEndpointId={endpoint_id}&{change}&RemoveSecurityGroupId.1={group_id}"),
    );
    account.change_record(&zone, "UPSERT", "api", "elsewhere.test");
    let operator = cluster.start();
    wait_until("the record to be repaired", || {
        account.records(&zone) == records_to(&endpoint)
    });
    let repaired = account.endpoints().remove(0);
    assert_eq!(
        (subnets(&repaired), &repaired["groupSet"]),
        (sorted([&twins[1], &apart]), &endpoint["groupSet"])
    );
    assert_eq!(rules(&account.groups()[0]), rules(&group));

    drop(operator);
    account.ec2(
        "DeleteVpcEndpoints",
        &format!("VpcEndpointId.1={endpoint_id}"),
    );
    let _operator = cluster.start();
    let is_complete = |service: &str| match &account.endpoints()[..] {
        [only] => only["serviceName"] == service && account.records(&zone) == records_to(only),
        _ => false,
    };
    wait_until("a successor", || is_complete(&service(ROUTER)));
    cluster.patch_status(
        LINK,
        ROUTER,
        &json!({ "endpointServiceName": service("other") }),
    );
    wait_until("an endpoint of the other service", || {
        is_complete(&service("other"))
    });
    let tokens = cluster
        .gate
        .calls_of("CreateVpcEndpoint")
        .into_iter()
        .map(|call| call.parameter("ClientToken"));
    assert_eq!(tokens.collect::<BTreeSet<_>>().len(), 2);

    cluster.change(&with_aws(json!({ "endpointAccess": "PublicAndPrivate" })));
    cluster.expect_gone(kinds::SERVICE, EXTERNAL);
}

#[test]
fn what_others_made_is_neither_used_nor_deleted() {
    let cluster = Cluster::new(&json!({}));
    let account = &cluster.account;
    let zone = account.new_zone(&account.vpc);
    let tag = "TagSpecification.1.ResourceType=vpc-endpoint&TagSpecification.1.Tag.1.Key=AWSEndpointService";
    let new_endpoint = |service: &str| {
        let what = format!(
            "VpcEndpointType=Interface&VpcId={}&ServiceName={service}",
            account.vpc
        );
        account.ec2(
            "CreateVpcEndpoint",
            &format!("{what}&{tag}&TagSpecification.1.Tag.1.Value={API}"),
        )["vpcEndpoint"]
            .take()
    };
    // HyperShift made the second for this cluster, and stopped before it recorded that.
    let (neighbour, inherited) = (
        new_endpoint(&service("neighbour")),
        new_endpoint(&service(API)),
    );
    let squatter = account.new_group("example-x1-vpce-private-router");
    cluster.offer(API, &[]);
    cluster.offer(ROUTER, &[]);
    let _operator = cluster.start();
    cluster.expect_link(
        ROUTER,
        "False/AWSError",
        &format!("security group {squatter} has the name"),
    );
    assert_eq!(
        cluster.expect_link(API, "True", "")["endpointID"],
        inherited["vpcEndpointId"]
    );
    assert_eq!(
        rules(&account.group("example-x1-vpce-kube-apiserver-private")),
        ["tcp 6443-6443 10.0.0.0/16"]
    );

    account.change_record(&zone, "UPSERT", "api", &dns_name(&neighbour));
    for name in [API, ROUTER] {
        cluster.delete(LINK, name);
        cluster.expect_gone(LINK, name);
    }
    assert_eq!(cluster.count(&zone), [1, 1, 1]);
    assert_eq!(
        (
            account.groups()[0]["groupId"].text(),
            dns_name(&account.endpoints()[0])
        ),
        (&*squatter, dns_name(&neighbour))
    );
}

#[test]
fn a_pause_a_missing_zone_and_refusals_are_waited_out() {
    let cluster = Cluster::new(&json!({ "spec": { "pausedUntil": "true" } }));
    let account = &cluster.account;
    cluster.offer(
        API,
        &[&account.new_subnet('a', 1), &account.new_subnet('b', 2)],
    );
    cluster
        .gate
        .refuse("DescribeSubnets", 403, "UnauthorizedOperation");
    let operator = cluster.start();
    cluster.expect_condition("ReconciliationActive", "False", "");
    cluster.pass(&operator);
    assert!(cluster.gate.calls().is_empty());

    cluster.change(&json!({ "spec": { "pausedUntil": null } }));
    cluster.expect_link(
        API,
        "False/AWSError",
        &format!(
            "there is no private hosted zone {DOMAIN} for {}",
            account.vpc
        ),
    );
    let zone = account.new_zone(&account.vpc);
    cluster.expect_link(API, "True", "");
    assert_eq!(subnets(&account.endpoints()[0]).len(), 2);

    account.change_record(&zone, "DELETE", "api", &account.records(&zone)[0].1);
    account.route53("DELETE", &format!("hostedzone/{zone}"), "");
    cluster
        .gate
        .refuse("DeleteSecurityGroup", 400, "DependencyViolation");
    cluster.delete(LINK, API);
    let status = cluster.expect_link(API, "False/AWSError", "cannot clean up");
    assert_eq!(
        status["conditions"][1]["message"],
        "cannot clean up yet: DeleteSecurityGroup: DependencyViolation"
    );
    cluster.gate.open();
    cluster.expect_gone(LINK, API);
    assert!(account.groups().is_empty() && account.endpoints().is_empty());
}

#[test]
fn a_shared_vpc_is_cleaned_after_the_control_plane_went_while_the_operator_was_down() {
    let (cluster, owner) = (Cluster::new(&json!({})), Account::new());
    cluster.delete(kinds::CONTROL_PLANE, "example");
    let zone = owner.new_zone(&owner.vpc);
    let [links, names] =
        ["links", "names"].map(|name| format!("arn:aws:iam::{}:role/{name}", owner.id));
    let shared = json!({ "localZoneID": zone, "rolesRef": { "controlPlaneARN": links, "ingressARN": names } });
    cluster.create_control_plane(&with_aws(
        json!({ "cloudProviderConfig": { "vpc": owner.vpc }, "sharedVPC": shared }),
    ));
    cluster.offer(API, &[]);
    let operator = cluster.start();
    cluster.expect_link(API, "True", "");
    let count = || {
        [
            owner.groups().len(),
            owner.endpoints().len(),
            owner.records(&zone).len(),
        ]
    };
    assert_eq!((count(), cluster.account.groups().len()), ([1, 1, 1], 0));
    let assumed = cluster
        .gate
        .calls_of("AssumeRole")
        .into_iter()
        .map(|call| call.parameter("RoleArn").unwrap());
    assert_eq!(assumed.collect::<Vec<_>>(), [links, names]);

    drop(operator);
    cluster.change(&json!({ "metadata": { "finalizers": null } }));
    cluster.delete(kinds::CONTROL_PLANE, "example");
    cluster.delete(LINK, API);
    let _operator = cluster.start();
    cluster.expect_gone(LINK, API);
    assert_eq!(count(), [0, 0, 0]);
}

/// What there is comes on the second of three pages.
fn paged(call: &Call, forward: &dyn Fn(&Call) -> Answer) -> Answer {
    let (parameter, field) = match call.action.as_str() {
        "ListHostedZones" => ("marker", "NextMarker"),
        action if action.starts_with("Describe") => ("NextToken", "nextToken"),
        _ => return forward(call),
    };
    let end = format!("</{}Response>", call.action);
    let empty = |next: &str| {
        Answer::Text(
            200,
            format!("<{}Response><{field}>{next}</{field}>{end}", call.action),
        )
    };
    match call.parameter(parameter).as_deref() {
        None => empty("page/2="),
        Some("page/2=") => {
            let plain = |text: &str| text.replace(&format!("{parameter}=page%2F2%3D"), "");
            match forward(&Call {
                target: plain(&call.target),
                body: plain(&call.body),
                ..call.clone()
            }) {
                Answer::Text(status, page) => Answer::Text(
                    status,
                    page.replace(&end, &format!("<{field}>3</{field}>{end}")),
                ),
                other => other,
            }
        }
        Some(_) => empty(""),
    }
}

#[test]
fn throttling_pages_and_a_lost_answer_leave_one_of_each() {
    let cluster = Cluster::new(&json!({}));
    let account = &cluster.account;
    let zone = account.new_zone(&account.vpc);
    cluster.offer(
        API,
        &[&account.new_subnet('a', 1), &account.new_subnet('a', 2)],
    );
    let (mut throttled, mut has_lost) = (BTreeSet::new(), false);
    cluster
        .gate
        .set(move |call, forward| match call.action.as_str() {
            action if throttled.insert(action.to_owned()) => match call.target == "/" {
                true => call.refused(503, "RequestLimitExceeded"),
                false => call.refused(400, "Throttling"),
            },
            "CreateVpcEndpoint" if !std::mem::replace(&mut has_lost, true) => {
                forward(call);
                Answer::Lost
            }
            _ => paged(call, forward),
        });
    let operator = cluster.start();
    let status = cluster.expect_link(API, "True", "");
    assert!(
        !operator.process.output().contains("LimitExceeded")
            && !operator.process.output().contains("Throttling")
    );
    let tokens = cluster
        .gate
        .calls_of("CreateVpcEndpoint")
        .into_iter()
        .map(|call| call.parameter("ClientToken").unwrap());
    assert_eq!(tokens.collect::<BTreeSet<_>>().len(), 1);

    // Unlike EC2, moto ignores the token. So there is a twin, which the next look finds.
    assert_eq!(cluster.count(&zone), [1, 2, 1]);
    cluster.patch(
        LINK,
        API,
        &json!({ "spec": { "networkLoadBalancerName": "another" } }),
    );
    wait_until("the twin to go", || account.endpoints().len() == 1);
    let kept = account.endpoints().remove(0);
    assert_eq!(
        (&kept["vpcEndpointId"], subnets(&kept).len()),
        (&status["endpointID"], 1)
    );
    cluster.delete(LINK, API);
    cluster.expect_gone(LINK, API);
    assert_eq!(cluster.count(&zone), [0, 0, 0]);
}
