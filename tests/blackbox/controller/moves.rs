//! A control plane that has served is published in another way. The test is the cloud and the guest.

use hostplane_api::succession::Stage;
use hostplane_api::upkeep::{ADDRESSES_MOVED, MOVE_OVERLAP};
use hostplane_engine::kinds::SERVICE;
use hostplane_engine::object::Fields;
use serde_json::json;

use crate::support::hosted::{Hosted, published_by};
use crate::support::{assert_contains, wait_until};

#[test]
fn the_former_address_is_served_and_told_until_the_kubelets_have_left_it() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let service = || hosted.expect(SERVICE, "kube-apiserver")["spec"].take();
    let port = service()["ports"][0]["nodePort"].take();
    let told = || hosted.control_plane()["status"]["controlPlaneEndpoint"]["host"].take();
    let names = || {
        let [certificate, key] = hosted.secret_texts("kas-server-crt", ["tls.crt", "tls.key"]);
        let chain = hostplane_pki::ServingChain::new(&certificate, &key);
        chain.unwrap().names().unwrap()
    };
    let answer = |stage| hosted.take_stage(stage).to.api_server.host;
    let by_node_port = |more| json!({ "type": "NodePort", "nodePort": more });
    let balanced = json!({ "type": "LoadBalancer", "loadBalancer": { "hostname": "new.invalid" } });

    hosted.change(&published_by(&by_node_port(
        json!({ "address": "127.0.0.1", "port": 30001 }),
    )));
    hosted.expect_condition(
        "ValidHostedControlPlaneConfiguration",
        "False",
        "which cannot change",
    );

    hosted.change(&published_by(&balanced));
    hosted.expect_condition(ADDRESSES_MOVED, "False/Offering", "has no load balancer");
    hosted.expect_condition("Available", "True", "");
    let balancer = json!({ "loadBalancer": { "ingress": [{ "ip": "127.0.0.2" }] } });
    hosted.patch_status(SERVICE, "kube-apiserver", &balancer);
    hosted.expect_condition(
        ADDRESSES_MOVED,
        "False/Offering",
        "kube-apiserver to restart",
    );
    wait_until("the new name", || names().contains(&"new.invalid".into()));

    hosted.roll_out(&operator);
    hosted.expect_condition(ADDRESSES_MOVED, "False/MovingKubelets", "");
    assert_eq!(told(), "127.0.0.1");
    assert_eq!(answer(Stage::Following), "new.invalid");
    hosted.expect_condition(ADDRESSES_MOVED, "False/MovingAddOns", "");
    answer(Stage::Dropping);
    hosted.expect_condition(
        ADDRESSES_MOVED,
        "True",
        &format!("127.0.0.1:{port} is served too"),
    );
    assert_eq!(
        (told().text(), &service()["ports"][0]["nodePort"]),
        ("new.invalid", &port)
    );
    assert_contains(
        hosted.secret_text("admin-kubeconfig", "kubeconfig"),
        "https://new.invalid:6443",
    );

    // Back, where the load balancer must outlast the overlap and no more.
    hosted.change(&published_by(&by_node_port(
        json!({ "address": "127.0.0.1" }),
    )));
    assert_eq!(answer(Stage::Following), "127.0.0.1");
    hosted.expect_condition(ADDRESSES_MOVED, "False/MovingAddOns", "");
    answer(Stage::Dropping);
    hosted.expect_condition(ADDRESSES_MOVED, "True", "new.invalid:6443 is served too");
    assert_eq!(service()["type"], "LoadBalancer");
    let pod = hosted.pod("kube-apiserver");
    hosted.annotate(MOVE_OVERLAP, Some("0s"));
    wait_until("the former name to go", || {
        !names().contains(&"new.invalid".into())
    });
    assert_eq!(
        (&service()["type"], &service()["ports"][0]["nodePort"]),
        (&json!("NodePort"), &port)
    );
    assert_eq!(hosted.pod("kube-apiserver"), pod);
}
