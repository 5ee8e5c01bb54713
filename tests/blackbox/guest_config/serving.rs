use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::kinds::{NODE, SIGNING_REQUEST};
use hostplane_engine::object::Fields;
use http::Method;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, SanType};
use serde_json::{Value, json};

use super::{API_ADDRESS, GUEST, Pair, grant, path};
use crate::support::api::Api;
use crate::support::hosted::merge;
use crate::support::{assert_contains, wait_for};

const USER: &str = "system:node:a";

fn addresses(list: &[&str]) -> Value {
    let entry = |address| json!({ "type": "InternalIP", "address": address });
    json!({ "status": { "addresses": list.iter().map(entry).collect::<Value>() } })
}

/// As the kubelet of node `a` asks.
fn request(names: &[&str]) -> CertificateParams {
    let mut params =
        CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    params.distinguished_name.push(DnType::CommonName, USER);
    params
        .distinguished_name
        .push(DnType::OrganizationName, "system:nodes");
    params
}

/// Returns the request's name.
pub fn send(requester: &Api, params: &CertificateParams, patch: &Value) -> String {
    let pem = params
        .serialize_request(&KeyPair::generate().unwrap())
        .unwrap()
        .pem()
        .unwrap();
    let mut spec = json!({
        "signerName": "kubernetes.io/kubelet-serving",
        "usages": ["digital signature", "server auth"],
        "request": BASE64_STANDARD.encode(pem),
    });
    merge(&mut spec, patch);
    let object = json!({ "metadata": { "generateName": "csr-" }, "spec": spec });
    wait_for("the right to ask", || {
        match requester.send(Method::POST, &path(SIGNING_REQUEST, ""), &object) {
            Err(refusal) if refusal.code == 403 => None,
            answer => Some(answer.unwrap().name().to_owned()),
        }
    })
}

#[test]
fn a_node_gets_a_certificate_for_its_own_addresses_and_for_nothing_else() {
    let pair = Pair::new();
    pair.put_settings(&json!({}));
    pair.hosted
        .change(&json!({ "spec": { "kubeAPIServerDNSName": "api.example.test" } }));
    let client = |user, group| {
        grant(&pair.guest, user, "system:node-bootstrapper");
        Api::new(&GUEST.kubeconfig(user, group))
    };
    let (outsider, node, person) = (
        client(USER, "other"),
        client(USER, "system:nodes"),
        client("eve", "system:nodes"),
    );
    let decision = |name: &str| {
        let object = pair.expect(SIGNING_REQUEST, name, |object| {
            !object["status"]["conditions"].is_null()
        });
        let condition = &object["status"]["conditions"][0];
        format!(
            "{}: {}",
            condition["type"].text(),
            condition["message"].text()
        )
    };
    let (own, usual) = (request(&["a", "192.0.2.1"]), json!({}));
    let operator = pair.start("kubelet-serving");
    let expect_waiting = |name: &str| {
        pair.pass(&operator, "kubelet-serving");
        assert_eq!(
            pair.get(SIGNING_REQUEST, name).unwrap()["status"],
            json!({})
        );
    };

    let early = send(&node, &own, &usual);
    expect_waiting(&early);
    pair.add_node("a", &addresses(&["a"]));
    expect_waiting(&early);

    let claimed = [
        (API_ADDRESS, "the API server's"),
        ("API.example.test.", "the API server's"),
        ("127.80.0.1", "in the service network"),
        ("kubernetes", "the name of a Service"),
        ("kubernetes.default", "the name of a Service"),
        ("hook.team.svc", "the name of a Service"),
        ("hook.team.svc.cluster.local", "the name of a Service"),
        ("localhost", "every host's"),
        ("*.example.test", "no host name"),
    ];
    let all: Vec<_> = ["a", "192.0.2.1"]
        .into_iter()
        .chain(claimed.map(|(name, _)| name))
        .collect();
    pair.guest.patch(&path(NODE, "a/status"), &addresses(&all));
    assert_contains(decision(&early), "Approved");

    pair.add_node("gone", &addresses(&["192.0.2.1"]));
    pair.pass(&operator, "kubelet-serving");
    let contested = send(&node, &own, &usual);
    expect_waiting(&contested);
    pair.guest
        .send(Method::DELETE, &path(NODE, "gone"), &Value::Null)
        .unwrap();
    assert_contains(decision(&contested), "Approved");
    let with_rsa = json!({ "usages": ["key encipherment", "digital signature", "server auth"] });
    assert_contains(decision(&send(&node, &own, &with_rsa)), "Approved");

    pair.add_node("b", &addresses(&["192.0.2.2"]));
    let changed = |change: fn(&mut CertificateParams)| {
        let mut params = own.clone();
        change(&mut params);
        send(&node, &params, &usual)
    };
    let mut wrong = vec![
        (send(&person, &own, &usual), "\"eve\" is no node"),
        (send(&outsider, &own, &usual), "not in the group"),
        (
            send(
                &node,
                &own,
                &json!({ "usages": ["digital signature", "server auth", "client auth"] }),
            ),
            "usages",
        ),
        (
            send(&node, &own, &json!({ "usages": ["digital signature"] })),
            "usages",
        ),
        (
            changed(|params| {
                params
                    .distinguished_name
                    .push(DnType::CommonName, "system:node:b")
            }),
            "common name",
        ),
        (
            changed(|params| {
                params
                    .distinguished_name
                    .push(DnType::OrganizationName, "admins")
            }),
            "organization",
        ),
        (
            changed(|params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained)),
            "an authority",
        ),
        (
            changed(|params| {
                params
                    .subject_alt_names
                    .push(SanType::Rfc822Name("a@b.test".try_into().unwrap()))
            }),
            "e-mail",
        ),
        (
            changed(|params| {
                params
                    .subject_alt_names
                    .push(SanType::URI("spiffe://a".try_into().unwrap()))
            }),
            "URI",
        ),
        (send(&node, &request(&[]), &usual), "names no host"),
        (
            send(&node, &request(&["a", "192.0.2.2"]), &usual),
            "192.0.2.2 belongs to Node b",
        ),
        (
            send(&node, &request(&["a", "b"]), &usual),
            "b belongs to Node b",
        ),
    ];
    wrong.extend(
        claimed.map(|(name, reason)| (send(&node, &request(&["a", name]), &usual), reason)),
    );
    for (name, reason) in wrong {
        let decision = decision(&name);
        assert!(
            decision.starts_with("Denied") && decision.contains(reason),
            "{reason}: {decision}"
        );
    }

    let settled = pair.guest_writes();
    expect_waiting(&send(
        &node,
        &own,
        &json!({ "signerName": "example.test/other" }),
    ));
    pair.hosted
        .change(&json!({ "spec": { "pausedUntil": "true" } }));
    pair.pass(&operator, "kubelet-serving");
    let during_pause = send(&node, &own, &usual);
    expect_waiting(&during_pause);
    assert_eq!(pair.guest_writes(), settled);
    pair.hosted
        .change(&json!({ "spec": { "pausedUntil": null } }));
    assert_contains(decision(&during_pause), "Approved");
}
