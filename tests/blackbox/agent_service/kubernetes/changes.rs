//! What later passes do about a change or a failure.

use super::*;

pub fn changed_configuration_restarts_pods(site: &Site) {
    let hash = |name: &str| format!("agent-install.openshift.io/{name}-hash");
    site.expect_restart(SERVICE, &hash("config"), || {
        site.edit_spec(json!({ "osImages": null }))
    });
    site.await_field(
        kinds::CONFIG_MAP,
        SERVICE,
        "/data/OS_IMAGES",
        USUAL_OS_IMAGES,
    );

    let user_config = "unsupported.agent-install.openshift.io/assisted-service-configmap";
    site.mark(user_config, Some(SERVICE));
    site.expect_problem(
        "ConfigFailure",
        "the operator writes ConfigMap assisted-service itself",
    );
    site.mark(user_config, Some("mine"));
    site.expect_problem("DeploymentFailure", "ConfigMap mine");
    site.put_config_map("mine", json!({ "foo": "bar" }));
    // `printf Zm9v:YmFy: | sha256sum`
    let pointer =
        "/spec/template/metadata/annotations/agent-install.openshift.io~1user-config-hash";
    site.await_field(
        kinds::DEPLOYMENT,
        SERVICE,
        pointer,
        "e79c89d0b43ca5477534858abed48c54142c419c82b740525d51ca3997861cbb",
    );
    assert_eq!(
        site.template(SERVICE)["spec"]["containers"][0]["envFrom"][1]["configMapRef"]["name"],
        "mine"
    );

    let renew = || site.put_config_map("authorities", json!({ "a.crt": certificate() }));
    site.expect_restart(IMAGES, &hash("os-images-ca"), renew);
    let change = || site.put_secret("parameters", &[("query_params", b"{}")]);
    site.expect_restart(IMAGES, &hash("os-images-additional-params-config"), change);

    let pulls =
        "unsupported.agent-install.openshift.io/assisted-service-allow-unrestricted-image-pulls";
    site.mark(pulls, Some("yes"));
    wait_until("the warning", || site.warnings(pulls) == 1);
    site.mark(pulls, Some("true"));
    site.await_field(
        kinds::CONFIG_MAP,
        SERVICE,
        "/data/FORCE_INSECURE_POLICY_JSON",
        "true",
    );
    site.mark(pulls, None);
    site.await_field(
        kinds::CONFIG_MAP,
        SERVICE,
        "/data/FORCE_INSECURE_POLICY_JSON",
        Value::Null,
    );
}

pub fn a_failed_write_is_reported_and_retried(site: &Site) {
    // Only a bound claim of a class that allows it can grow.
    site.edit_spec(json!({ "filesystemStorage": volume("3Gi") }));
    site.expect_problem("StorageFailure", "PersistentVolumeClaim assisted-service: ");
    site.edit_spec(json!({ "filesystemStorage": volume("2Gi") }));
    site.expect_completed();

    let role = site.expect(kinds::ROLE, "agent-service-operator")["rules"].take();
    let mut reduced = role.clone();
    reduced[2]["verbs"] = json!(["get", "list", "watch"]);
    site.patch(
        kinds::ROLE,
        "agent-service-operator",
        &json!({ "rules": reduced }),
    );
    let mut can_patch = site.server.kubectl();
    can_patch.args([
        "auth",
        "can-i",
        "patch",
        "networkpolicies",
        "-n",
        NAMESPACE,
        "--as",
        &site.user,
    ]);
    wait_until("the right to go", || {
        !can_patch.output().unwrap().status.success()
    });
    site.delete(kinds::NETWORK_POLICY, IMAGES);
    site.expect_problem("NetworkPolicyFailure", "forbidden");
    site.patch(
        kinds::ROLE,
        "agent-service-operator",
        &json!({ "rules": role }),
    );
    site.expect_completed();
    site.expect(kinds::NETWORK_POLICY, IMAGES);
}

pub fn no_secret_is_made_again(site: &Site) {
    let pair = site.expect(kinds::SECRET, KEY_PAIR)["data"].take();
    site.patch(
        kinds::SECRET,
        KEY_PAIR,
        &json!({ "data": { "ec-public-key.pem": null } }),
    );
    site.expect_problem("AgentLocalAuthSecretFailure", "lacks ec-public-key.pem");
    assert_eq!(
        site.expect(kinds::SECRET, KEY_PAIR)["data"],
        json!({ "ec-private-key.pem": pair["ec-private-key.pem"] })
    );
    site.patch(kinds::SECRET, KEY_PAIR, &json!({ "data": pair }));
    site.expect_completed();

    for (name, reason) in [
        (KEY_PAIR, "AgentLocalAuthSecretFailure"),
        ("postgres", "PostgresSecretFailure"),
    ] {
        let mut saved = site.expect(kinds::SECRET, name);
        site.delete(kinds::SECRET, name);
        site.expect_problem(reason, "restore it from a backup");
        saved["metadata"]["resourceVersion"].take();
        site.create(kinds::SECRET, &saved);
        site.expect_completed();
    }
}

pub fn a_new_claim_template_replaces_the_image_service(site: &Site) {
    let (ours, first) = (
        image_claim(site, NAMESPACE),
        site.expect(kinds::STATEFUL_SET, IMAGES),
    );
    site.edit_spec(json!({ "imageStorage": volume("5Gi") }));
    site.expect_problem("StorageFailure", "spec.imageStorage");
    assert_eq!(
        site.writes()
            .iter()
            .filter(|write| write.starts_with("delete"))
            .count(),
        0
    );
    site.edit_spec(json!({ "imageStorage": volume("20Gi") }));
    site.await_field(
        kinds::STATEFUL_SET,
        IMAGES,
        "/spec/volumeClaimTemplates/0/spec/resources/requests/storage",
        "20Gi",
    );
    assert_ne!(site.expect(kinds::STATEFUL_SET, IMAGES).uid(), first.uid());
    assert!(site.api.get(&ours).is_none() && site.get(kinds::CLAIM, "postgres").is_some());

    // Without a template, images go into an emptyDir.
    site.edit_spec(json!({ "imageStorage": null }));
    site.await_field(
        kinds::STATEFUL_SET,
        IMAGES,
        "/spec/volumeClaimTemplates",
        Value::Null,
    );
    assert!(
        named(
            &site.template(IMAGES)["spec"]["volumes"],
            "image-service-data"
        )["emptyDir"]
            .is_object()
    );
    site.expect_completed();
}
