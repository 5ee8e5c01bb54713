//! Kubeconfigs for people, as a cluster's owner gets them. The local cluster's test signs in with one.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::access::{NAME_PREFIX, SECRET_TYPE};
use hostplane_engine::kinds::{CONFIG_MAP, EVENT, SECRET};
use hostplane_engine::object::{self, Fields};
use hostplane_pki::{Authority, Credential, Leaf, Lifetime, SigningKey, Usage, prove_possession};
use jiff::Timestamp;
use serde_json::Value;

use super::privileges::Owner;
use super::upkeep::annotated;
use super::*;
use crate::support::{assert_contains, error_of, stdout_of, wait_for};

fn kubeconfig(owner: &Owner, flags: &str) -> Value {
    let line = format!("kubeconfig a -o json {flags}");
    serde_json::from_str(&stdout_of(&mut owner.command(line.trim()))).unwrap()
}

fn credential(kubeconfig: &Value) -> Credential {
    let [certificate, key] = ["client-certificate-data", "client-key-data"].map(|field| {
        let encoded = kubeconfig["users"][0]["user"][field].text();
        String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    });
    Credential { certificate, key }
}

fn admin_authority(fleet: &Fleet, cluster: &str) -> Authority {
    let [certificate, key] = fleet
        .inside(cluster)
        .secret_texts("system-admin-signer", ["ca.crt", "ca.key"]);
    Authority::load(Credential { certificate, key }).unwrap()
}

/// Writes a request as the command does, and returns the operator's refusal.
fn refusal_of(
    home: &crate::support::hosted::Hosted,
    cluster: &str,
    admin_key: &str,
    seconds: u64,
) -> String {
    let public_key = SigningKey::generate().unwrap().public;
    let request = json!({ "cluster": cluster, "user": "ada", "groups": [], "seconds": seconds, "publicKey": public_key });
    let request = request.to_string();
    let proof = BASE64_STANDARD.encode(prove_possession(admin_key.as_bytes(), request.as_bytes()));
    let secret = json!({
        "metadata": { "generateName": NAME_PREFIX },
        "type": SECRET_TYPE,
        "stringData": { "request": request },
        "data": { "proof": proof },
    });
    let name = home.create(SECRET, &secret).name().to_owned();
    let answer = wait_for("an answer", || {
        Some(object::data(SECRET, &home.expect(SECRET, &name))).filter(|entries| entries.len() > 2)
    });
    String::from_utf8(answer["refusal"].clone()).unwrap()
}

#[test]
fn an_owner_gets_certificates_for_their_own_guest_until_the_admin_is_rotated() {
    let owner = Owner::new();
    let fleet = &owner.fleet;
    let _operator = fleet.start_operator();
    for name in ["a", "b"] {
        fleet.create_cluster(name, &json!({}));
        fleet.roll_out(name);
    }
    let (admin, authority) = (kubeconfig(&owner, ""), admin_authority(fleet, "a"));
    let cases = [
        (
            "--user=ada --group=dev --group=cn=a,dc=b",
            "ada",
            &["dev", "cn=a,dc=b"][..],
            8 * 60,
        ),
        ("--user=Zoë --ttl=90m", "Zoë", &[], 90),
        ("--ttl=1h", "system:admin", &["system:masters"], 60),
    ];
    for (flags, user, groups, minutes) in cases {
        let issued = kubeconfig(&owner, flags);
        let leaf = Leaf {
            organizations: groups.iter().map(ToString::to_string).collect(),
            ..Leaf::new(user, "", Usage::Client)
        };
        let validity = std::time::Duration::from_mins(minutes);
        let lifetime = Lifetime {
            validity,
            ..Lifetime::default()
        };
        let checked = leaf.check(
            &credential(&issued),
            &authority,
            &lifetime,
            Timestamp::now(),
        );
        assert_eq!(checked, Ok(()), "{flags}");
        assert_eq!(issued["clusters"], admin["clusters"]);
        assert_eq!(
            issued["current-context"],
            format!("{user}@{}-a", fleet.namespace)
        );
    }
    let secrets = fleet.list(SECRET);
    assert!(secrets.iter().all(|secret| secret["type"] != SECRET_TYPE));
    wait_until("an Event", || {
        json!(fleet.list(EVENT))
            .to_string()
            .contains(r#"user \"ada\" has a certificate"#)
    });
    assert_contains(
        error_of(&mut owner.command("kubeconfig a --user=")),
        "--user: expected",
    );
    assert_contains(
        error_of(&mut owner.command("kubeconfig a --user=ada --group=a,b")),
        "once for each group",
    );

    let key = credential(&admin).key;
    let stale = "not made with the present admin kubeconfig";
    assert_contains(refusal_of(fleet, "b", &key, 600), stale);
    assert_contains(
        refusal_of(fleet, "a", &key, 365 * 86_400),
        "between 1m and 720h",
    );
    // Its name leads to the same namespace as that of cluster `a`.
    let (start, number) = fleet.namespace.split_once('-').unwrap();
    let _ = (fleet.api).send(
        http::Method::POST,
        "/api/v1/namespaces",
        &json!({ "metadata": { "name": start } }),
    );
    let neighbour =
        crate::support::hosted::Hosted::at(fleet.server, start.into(), fleet.user.clone());
    let mut namesake = fleet.expect(HOSTED_CLUSTER, "a");
    let scope = json!({ hostplane_api::hosted_cluster::SCOPE: fleet.namespace });
    namesake["metadata"] = json!({ "name": format!("{number}-a"), "annotations": scope });
    neighbour.create(HOSTED_CLUSTER, &namesake);
    neighbour.expect_condition_of(
        HOSTED_CLUSTER,
        namesake.name(),
        "ValidConfiguration",
        "False",
        "",
    );
    assert_contains(
        refusal_of(&neighbour, namesake.name(), &key, 600),
        "has no control plane",
    );

    stdout_of(&mut owner.command("rotate a admin --no-wait"));
    wait_until("the new kubeconfig", || kubeconfig(&owner, "") != admin);
    assert_contains(refusal_of(fleet, "a", &key, 600), stale);
    let renewed = credential(&kubeconfig(&owner, "--user=ada")).certificate;
    assert!(admin_authority(fleet, "a").has_signed(&renewed) && !authority.has_signed(&renewed));

    a_kubeconfig_for_oidc_follows_the_spec_or_the_flags(
        &owner,
        &authority.credential().certificate,
    );
}

fn a_kubeconfig_for_oidc_follows_the_spec_or_the_flags(owner: &Owner, authority: &str) {
    let fleet = &owner.fleet;
    let refusal = |flags| error_of(&mut owner.command(&format!("kubeconfig a --oidc{flags}")));
    assert_contains(refusal(""), "has no OIDC issuer");
    let data = json!({ "ca-bundle.crt": authority });
    fleet.create(
        CONFIG_MAP,
        &json!({ "metadata": { "name": "login" }, "data": data }),
    );
    let issuer = json!({
        "issuerURL": "https://login.example.test",
        "audiences": ["kubernetes"],
        "issuerCertificateAuthority": { "name": "login" },
    });
    let provider = json!({ "name": "staff", "issuer": issuer, "claimMappings": { "username": { "claim": "email" } } });
    let authentication = json!({ "type": "OIDC", "oidcProviders": [provider] });
    let patch = json!({ "spec": { "configuration": { "authentication": authentication } } });
    fleet.patch(HOSTED_CLUSTER, "a", &patch);
    assert_contains(refusal(" --oidc-provider=guests"), "expected staff");

    let trusted = format!(
        "--certificate-authority-data={}",
        BASE64_STANDARD.encode(authority)
    );
    let expect = |flags, middle: &[&str]| {
        let args = [&["oidc-login", "get-token"], middle, &[&trusted]].concat();
        let api_version = "client.authentication.k8s.io/v1";
        let exec = json!({ "apiVersion": api_version, "command": "kubectl", "args": args, "interactiveMode": "IfAvailable" });
        assert_eq!(
            kubeconfig(owner, flags)["users"][0]["user"],
            json!({ "exec": exec })
        );
    };
    expect(
        "--oidc --oidc-scope=groups",
        &[
            "--oidc-issuer-url=https://login.example.test",
            "--oidc-client-id=kubernetes",
            "--oidc-extra-scope=email",
            "--oidc-extra-scope=groups",
        ],
    );
    let own = [
        "--oidc-issuer-url=https://own.example.test",
        "--oidc-client-id=own",
    ];
    let flags = own.join("\n") + "\n--oidc-ca-file=/etc/hostplane/configmaps/login/ca-bundle.crt";
    let flags = annotated(json!({ "hostplane.dev/kube-apiserver-flags": flags }));
    fleet.patch(HOSTED_CLUSTER, "a", &flags);
    expect("--oidc", &own);
}
