//! What happens to certificates, bundles and the password after they are first made.

use std::time::Duration;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_pki::{AltName, Authority, Credential, Leaf, Lifetime, Style, Usage};
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::json;

use crate::support::openshift::{OpenShift, VERSION, release};
use crate::support::wait_until;

const PASSWORD: &str = "kubeadmin-password";

fn wait_for_password(cluster: &OpenShift) -> String {
    wait_until("the password", || {
        cluster.get(kinds::SECRET, PASSWORD).is_some()
    });
    cluster.secret_text(PASSWORD, "password")
}

fn put_authority(cluster: &OpenShift, name: &str, authority: &Authority) {
    let Credential { certificate, key } = authority.credential();
    cluster.put_secret(
        name,
        &[
            ("ca.crt", certificate.as_bytes()),
            ("ca.key", key.as_bytes()),
        ],
    );
}

#[test]
fn a_leaf_is_issued_again_for_another_authority_or_lifetime_and_for_nothing_else() {
    let cluster = OpenShift::new(&release(VERSION, &[]).image, &json!({}));
    let now = Timestamp::now();
    let etcd = Authority::generate_in(Style::HyperShift, "etcd-signer", "openshift", now).unwrap();
    let members = ["svc", "svc.cluster.local"]
        .map(|domain| format!("*.etcd-discovery.{}.{domain}", cluster.namespace));
    let mut peer =
        Leaf::new("etcd-discovery", "kubernetes", Usage::ClientAndServer).for_hosts(members);
    peer.style = Style::HyperShift;
    peer.names
        .extend(["127.0.0.1", "::1"].map(|address| AltName::Dns(address.into())));
    let peer = etcd
        .issue(&peer, Lifetime::default().validity, now)
        .unwrap();
    put_authority(&cluster, "etcd-signer", &etcd);
    cluster.put_secret(
        "etcd-peer-tls",
        &[
            ("peer.crt", peer.certificate.as_bytes()),
            ("peer.key", peer.key.as_bytes()),
        ],
    );

    let mut operator = cluster.start_operator();
    let password = wait_for_password(&cluster);
    assert!(cluster.secret_text("etcd-peer-tls", "peer.key") == peer.key);

    let expiring =
        Authority::lasting(Duration::from_hours(48), "hcco-signer", "openshift", now).unwrap();
    let first = cluster.secret_text("hcco-client", "tls.crt");
    put_authority(&cluster, "hcco-signer", &expiring);
    cluster.expect_condition(
        "KeysAvailable",
        "False/AuthorityExpiring",
        "Secret hcco-signer expires at",
    );
    wait_until("a leaf of the new authority", || {
        cluster.secret_text("hcco-client", "tls.crt") != first
    });

    operator.process.end(Signal::TERM);
    let operator = cluster.start_with(|command| command.env("CERTIFICATE_VALIDITY", "24h"));
    wait_until("the last renewal", || {
        let expiry =
            hostplane_pki::expiry(&cluster.secret_text("oauth-server-crt", "tls.crt")).unwrap();
        expiry < now + Duration::from_hours(48)
    });
    let renewed = cluster.secret_text("etcd-peer-tls", "peer.key");
    cluster.pass(&operator);
    cluster.pass(&operator);
    assert!(renewed != peer.key && renewed == cluster.secret_text("etcd-peer-tls", "peer.key"));
    assert!(cluster.secret_text(PASSWORD, "password") == password);

    let root_key = cluster.secret_text("root-ca", "ca.key");
    cluster.patch(
        kinds::SECRET,
        "root-ca",
        &json!({ "data": { "ca.crt": null } }),
    );
    cluster.expect_condition(
        "KeysAvailable",
        "False/KeyLost",
        "Secret root-ca: it has no entry ca.crt",
    );
    assert!(cluster.secret_text("root-ca", "ca.key") == root_key);
}

#[test]
fn bundles_and_the_password_follow_the_spec_and_only_service_cas_secret_is_replaced() {
    let spec = json!({ "spec": { "additionalTrustBundle": { "name": "users" } } });
    let cluster = OpenShift::new(&release(VERSION, &[]).image, &spec);
    let typed = |name: &str, annotation: &str| {
        let metadata = json!({ "name": name, "annotations": { annotation: "x" } });
        let data = json!({ "tls.crt": "", "tls.key": "" });
        cluster.create(
            kinds::SECRET,
            &json!({ "metadata": metadata, "type": "kubernetes.io/tls", "data": data }),
        )
    };
    let of_service_ca = typed(
        "node-tuning-operator-tls",
        "service.beta.openshift.io/originating-service-name",
    );
    let of_other_type = typed("kcm-server", "example.test/note");
    let put_bundle = |name: &str, text: &str| {
        cluster.create(
            kinds::CONFIG_MAP,
            &json!({ "metadata": { "name": name }, "data": { "ca-bundle.crt": text } }),
        );
    };
    let trusted = |name: &str| {
        cluster.expect(kinds::CONFIG_MAP, name)["data"]["ca.crt"]
            .text()
            .to_owned()
    };

    let _operator = cluster.start_operator();
    cluster.expect_condition(
        "ReconciliationSucceeded",
        "False",
        "spec.additionalTrustBundle.name: ConfigMap users is missing",
    );
    let replaced = cluster.expect(kinds::SECRET, of_service_ca.name());
    assert!(replaced.uid() != of_service_ca.uid() && replaced["type"] == "Opaque");
    assert_eq!(
        cluster.expect(kinds::SECRET, "kcm-server").uid(),
        of_other_type.uid()
    );
    assert!(
        cluster
            .secret_text("kcm-server", "tls.crt")
            .contains("BEGIN CERTIFICATE")
    );

    let (root, clients) = (trusted("root-ca"), trusted("client-ca"));
    put_bundle("users", "the user's\n");
    wait_until("the OAuth bundle", || {
        cluster
            .get(kinds::CONFIG_MAP, "oauth-master-ca-bundle")
            .is_some()
    });
    assert_eq!(
        trusted("oauth-master-ca-bundle"),
        format!("{root}the user's\n")
    );
    put_bundle("total-client-ca", "break-glass\n");
    wait_until("the further signers", || {
        trusted("client-ca") == format!("{clients}break-glass\n")
    });

    let first = wait_for_password(&cluster);
    cluster.change(&json!({ "spec": { "configuration": { "oauth": {} } } }));
    wait_until("the password to go", || {
        cluster.get(kinds::SECRET, PASSWORD).is_none()
    });
    cluster.change(&json!({ "spec": { "configuration": null } }));
    assert!(wait_for_password(&cluster) != first);
}
