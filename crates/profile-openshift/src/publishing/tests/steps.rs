//! What is written to Routes and endpoint services that others write too.

use super::*;

/// What the steps would send for one object.
fn sent(example: &Example, actions: &[Desired], name: &str) -> Vec<Value> {
    let sent = actions
        .iter()
        .filter(|action| action.id.name == name)
        .filter_map(|action| {
            let Some(live) = example.live.get(&action.id) else {
                return (action.presence == hostplane_engine::Presence::Required)
                    .then(|| action.manifest().body);
            };
            let live: hostplane_engine::Live =
                hostplane_engine::Live::new(action.id.kind, live.clone());
            action
                .patch_for(&live)
                .or_else(|| action.status_patch_for(&live))
        });
    sent.collect()
}

fn admission(example: &Example, route: &str) -> Vec<Value> {
    sent(
        example,
        &example
            .plan_prerequisite(&PREREQUISITES[1])
            .unwrap()
            .actions,
        route,
    )
}

fn private_link(example: &Example) -> Vec<Value> {
    sent(
        example,
        &example
            .plan_prerequisite(&PREREQUISITES[2])
            .unwrap()
            .actions,
        "private-router",
    )
}

#[test]
fn our_routes_are_admitted_once_and_let_go_with_the_router() {
    let mut example = aws(
        "PublicAndPrivate",
        ["Route api.demo.test", "Route", "Route", "Route"],
    )
    .published();
    let balancer =
        |name| admission(&example, name)[0]["ingress"][0]["routerCanonicalHostname"].clone();
    assert_eq!(
        [balancer("oauth"), balancer("oauth-internal")],
        ["router.lb.test", "private-router.lb.test"]
    );

    let mut status = admission(&example, "oauth").remove(0);
    status["ingress"][0]["conditions"][0]["lastTransitionTime"] = "2026-01-01T00:00:00Z".into();
    example.at(kinds::ROUTE, "oauth")["status"] = status.clone();
    assert_eq!(admission(&example, "oauth"), [] as [Value; 0]);
    assert_eq!(
        admission(&example, "kube-apiserver")[0]["ingress"][0]["host"],
        HOST
    );

    example.object["spec"] =
        aws("Public", ["LoadBalancer", "Route", "Route", "Route"]).object["spec"].take();
    assert_eq!(
        admission(&example, "oauth"),
        [json!({ "metadata": { "labels": { CONTROL_PLANE_LABEL: null } } })]
    );
    let route = example.at(kinds::ROUTE, "oauth");
    route["metadata"]["labels"].take();
    route["status"]["ingress"] = json!([status["ingress"][0], { "routerName": "default" }]);
    assert_eq!(
        admission(&example, "oauth"),
        [json!({ "ingress": [{ "routerName": "default" }] })]
    );
}

#[test]
fn an_endpoint_service_gets_our_fields_and_keeps_the_parents() {
    let mut example = aws(
        "Private",
        ["Route api.demo.test", "Route", "Route", "Route"],
    );
    assert!(private_link(&example).is_empty());
    example = example.published();
    example.at(kinds::SERVICE, "private-router")["status"]["loadBalancer"]["ingress"][0]["hostname"] =
        "a1b2-c3.elb.test".into();
    let mut created = private_link(&example).remove(0);
    assert_eq!(created["spec"]["networkLoadBalancerName"], "a1b2");
    assert_eq!(
        created["metadata"]["finalizers"],
        json!([hypershift!("control-plane-operator-finalizer")])
    );

    created["spec"]["subnetIDs"] = json!(["subnet-1"]);
    example = example.with(Manifest::new(
        kinds::AWS_ENDPOINT_SERVICE,
        "private-router",
        created,
    ));
    assert!(private_link(&example).is_empty());
    let tags = json!([{ "key": "team", "value": "blue" }]);
    example.object["spec"]["platform"]["aws"]["resourceTags"] = tags.clone();
    assert_eq!(
        private_link(&example),
        [json!({ "spec": { "resourceTags": tags } })]
    );
}

#[test]
fn the_endpoint_finalizer_stays_while_something_is_recorded_in_aws() {
    let released = |status: Value| {
        let finalizers = [
            "parent.test/finalizer",
            hypershift!("control-plane-operator-finalizer"),
        ];
        let body = json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": finalizers }, "status": status });
        let example = aws("Private", ["LoadBalancer", "Route", "Route", "Route"]).published();
        private_link(&example.with(Manifest::new(
            kinds::AWS_ENDPOINT_SERVICE,
            "private-router",
            body,
        )))
    };
    let only_the_parents = json!({ "metadata": { "finalizers": ["parent.test/finalizer"] } });
    assert_eq!(
        released(json!({ "endpointServiceName": "theirs", "dnsNames": [] })),
        [only_the_parents]
    );
    for status in [
        json!({ "endpointID": "vpce-1" }),
        json!({ "securityGroupID": "sg-1" }),
        json!({ "dnsNames": ["api"] }),
    ] {
        assert!(released(status).is_empty());
    }
}
