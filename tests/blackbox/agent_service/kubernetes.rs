use std::io::Write;

use super::*;
use crate::support::assert_contains;
use crate::support::process::tool;

const KEY_PAIR: &str = "assisted-servicelocal-auth";
const CLAIM_PREFIX: &str = "unsupported.agent-install.openshift.io/assisted-service-pvc-prefix";
const SECRET_PREFIX: &str =
    "unsupported.agent-install.openshift.io/assisted-service-secrets-prefix";
const IMAGE_SERVICE: &str = "agent-install.openshift.io/enable-image-service";

#[test]
fn the_installer_lives_its_life_on_plain_kubernetes() {
    let site = Site::with(&[]);
    let pod = json!({
        "containers": [{ "name": "operator", "image": "hostplane" }],
        "nodeSelector": { "role": "infra" },
        "tolerations": [{ "key": "infra", "operator": "Exists" }],
        "imagePullSecrets": [{ "name": "registry" }],
    });
    site.create(
        kinds::POD,
        &json!({ "metadata": { "name": "operator" }, "spec": pod }),
    );
    let command = || {
        let mut command = site.command();
        command
            .env("POD_NAME", "operator")
            .env("HTTPS_PROXY", "http://127.0.0.1:9")
            .env("NO_PROXY", "127.0.0.1");
        command
    };
    let operator = Site::start(&mut command());

    another_name_gets_one_warning(&site);
    each_rule_stops_the_pass_in_its_turn(&site);
    site.server.define(&[kinds::ISSUER, kinds::CERTIFICATE]);
    site.expect_completed();
    the_objects_are_those_of_plain_kubernetes(&site);
    openssl_reads_the_key_pair(&site);
    health_follows_the_workloads(&site);
    changed_configuration_restarts_pods(&site);
    a_failed_write_is_reported_and_retried(&site);
    no_secret_is_made_again(&site);
    a_new_claim_template_replaces_the_image_service(&site);
    wait_until("cert-manager's kinds to be watched", || {
        let before = site.writes().len();
        site.poke(&operator);
        site.writes().len() == before
    });
    drop(site.expect_settled(operator, &mut command()));

    let _operator = Site::start(&mut site.command());
    site.await_field(
        kinds::DEPLOYMENT,
        SERVICE,
        "/spec/template/spec/nodeSelector",
        Value::Null,
    );
    site.await_field(
        kinds::STATEFUL_SET,
        IMAGES,
        "/spec/template/spec/tolerations",
        Value::Null,
    );
    deletion_leaves_nothing_and_stays_at_home(&site);
    prefixes_and_no_image_service(&site);
}

fn another_name_gets_one_warning(site: &Site) {
    site.create(KIND, &example(&json!({ "metadata": { "name": "other" } })));
    wait_until("the warning", || site.warnings("named agent") == 1);
    let other = site.patch(
        KIND,
        "other",
        &json!({ "metadata": { "labels": { "a": "b" } } }),
    );
    assert!(other["metadata"]["finalizers"].is_null() && other["status"].is_null());
}

fn each_rule_stops_the_pass_in_its_turn(site: &Site) {
    let small = json!({
        "OSImageCACertRef": { "name": "authorities" },
        "OSImageAdditionalParamsRef": { "name": "parameters" },
        "databaseStorage": volume("1000Mi"),
        "filesystemStorage": volume("1G"),
        "imageStorage": volume("9Gi"),
        "ingress": null,
    });
    site.create(KIND, &example(&json!({ "spec": small })));
    site.expect_problem(
        "OSImageCACertRefFailure",
        "ConfigMap authorities is missing",
    );
    site.mark(CLAIM_PREFIX, Some("late-"));
    site.put_config_map(
        "authorities",
        json!({ "a.crt": "text", "b.crt": certificate() }),
    );
    site.expect_problem("OSImageCACertRefFailure", "exactly one entry, and has 2");
    site.put_config_map("authorities", json!({ "b.crt": null }));
    site.expect_problem("OSImageCACertRefFailure", "only PEM certificates in a.crt");
    site.put_config_map("authorities", json!({ "a.crt": certificate() }));

    for (key, value) in [
        (CLAIM_PREFIX, "late-"),
        (SECRET_PREFIX, "late-"),
        (IMAGE_SERVICE, "false"),
    ] {
        site.mark(key, Some(value));
        site.expect_problem("ImmutableAnnotationFailure", key);
        site.mark(key, None);
    }
    site.expect_problem(
        "ReasonOSImageAdditionalParamsRefFailure",
        "Secret parameters is missing",
    );
    site.put_secret("parameters", &[("headers", b"{}"), ("token", b"hidden")]);
    site.expect_problem("ReasonOSImageAdditionalParamsRefFailure", "and has token");
    site.patch(
        kinds::SECRET,
        "parameters",
        &json!({ "data": { "token": null } }),
    );

    // The first is stored as 1Gi, which must not look like a change.
    for (field, enough) in [
        ("databaseStorage", "1024Mi"),
        ("filesystemStorage", "2Gi"),
        ("imageStorage", "10240Mi"),
    ] {
        site.expect_problem(
            "StorageFailure",
            &format!("spec.{field}.resources.requests.storage: expected at least"),
        );
        assert_eq!(site.warnings(field), 1);
        site.edit_spec(json!({ field: volume(enough) }));
    }
    site.expect_problem("KubernetesIngressConfigMissing", "assistedServiceHostname");
    site.edit_spec(
        json!({ "ingress": { "assistedServiceHostname": "assisted.example", "imageServiceHostname": "" } }),
    );
    site.expect_problem("KubernetesIngressConfigMissing", "imageServiceHostname");
    site.edit_spec(
        json!({ "ingress": { "imageServiceHostname": "images.example", "className": "edge" } }),
    );
    site.expect_problem("CertificateConfigurationFailure", "cert-manager");

    let changes = site.changes();
    assert!(
        matches!(&changes[..], [finalizer] if finalizer.contains("/agentserviceconfigs/agent?")),
        "{changes:?}"
    );
    assert_eq!(site.warnings("named agent"), 1);
    site.delete(KIND, "other");
}

fn the_objects_are_those_of_plain_kubernetes(site: &Site) {
    let owner = site.expect(KIND, NAME).uid().to_owned();
    let owned = [
        (kinds::CLAIM, &[SERVICE, "postgres"][..]),
        (kinds::SERVICE, &[SERVICE, IMAGES, ADMISSION]),
        (kinds::NETWORK_POLICY, &[SERVICE, IMAGES, ADMISSION]),
        (kinds::NETWORK_INGRESS, &[SERVICE, IMAGES]),
        (kinds::SECRET, &[KEY_PAIR, "postgres"]),
        (
            kinds::ISSUER,
            &["assisted-installer-selfsigned-ca", "assisted-installer-ca"],
        ),
        (kinds::CERTIFICATE, &["assisted-installer-ca", ADMISSION]),
        (kinds::DEPLOYMENT, &[SERVICE, ADMISSION]),
        (kinds::API_SERVICE, &[API_SERVICE]),
    ];
    for (kind, name) in owned
        .into_iter()
        .flat_map(|(kind, names)| names.iter().map(move |name| (kind, name)))
    {
        assert_eq!(
            site.expect(kind, name)["metadata"]["ownerReferences"][0]["uid"],
            owner,
            "{name}"
        );
    }
    assert_eq!(
        site.list(kinds::VALIDATING_WEBHOOKS).len() + site.list(kinds::MUTATING_WEBHOOKS).len(),
        4
    );

    let ingress = site.expect(kinds::NETWORK_INGRESS, IMAGES)["spec"].take();
    assert_eq!(ingress["ingressClassName"], "edge");
    assert_eq!(
        ingress["tls"],
        json!([{ "hosts": ["images.example"], "secretName": "assisted-image-service-ingress" }])
    );
    let settings = site.expect(kinds::CONFIG_MAP, SERVICE)["data"].take();
    assert_eq!(settings["SERVICE_BASE_URL"], "https://assisted.example");
    assert_eq!(
        [&settings["DEPLOYMENT_TYPE"], &settings["NO_PROXY"]],
        ["Operator", "127.0.0.1"]
    );
    assert!(settings["SERVE_HTTPS"].is_null());
    let egress = &site.expect(kinds::NETWORK_POLICY, SERVICE)["spec"]["egress"];
    assert_eq!(
        egress[0]["ports"][0],
        json!({ "protocol": "UDP", "port": 53 })
    );

    for name in [SERVICE, IMAGES, ADMISSION] {
        let pod = site.template(name)["spec"].take();
        assert_eq!(pod["imagePullSecrets"][0]["name"], "registry");
        assert_eq!(
            pod["nodeSelector"]["role"] == "infra" && pod["securityContext"]["fsGroup"] == 0,
            name != ADMISSION
        );
    }
    let images = site.template(IMAGES);
    assert_eq!(
        variable(&images, "OS_IMAGE_DOWNLOAD_TRUSTED_CA_FILE"),
        "/etc/image-service/os-images-ca-bundle/a.crt"
    );
    assert_eq!(variable(&images, "RHCOS_VERSIONS"), settings["OS_IMAGES"]);
    let variables = &images["spec"]["containers"][0]["env"];
    assert_eq!(
        named(variables, "OS_IMAGES_REQUEST_HEADERS")["valueFrom"]["secretKeyRef"]["key"],
        "headers"
    );
    assert!(named(variables, "OS_IMAGES_REQUEST_QUERY_PARAMS").is_null());
}

fn openssl_reads_the_key_pair(site: &Site) {
    let private = site.secret_text(KEY_PAIR, "ec-private-key.pem");
    assert!(private.starts_with("-----BEGIN EC PRIVATE KEY-----"));
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(private.as_bytes()).unwrap();
    let public = stdout_of(
        tool("openssl")
            .args(["ec", "-pubout", "-in"])
            .arg(file.path()),
    );
    assert_eq!(
        public.replace("PUBLIC KEY", "EC PUBLIC KEY"),
        site.secret_text(KEY_PAIR, "ec-public-key.pem")
    );
    assert_eq!(site.secret_text("postgres", "db.password").len(), 16);
    for name in [KEY_PAIR, "postgres"] {
        assert_eq!(
            site.expect(kinds::SECRET, name)
                .label("cluster.open-cluster-management.io/backup"),
            Some("true")
        );
    }
}

fn health_follows_the_workloads(site: &Site) {
    site.expect_health(
        "False/DeploymentFailure",
        "Deployment assisted-service is not available",
    );
    site.report_ready(kinds::DEPLOYMENT, SERVICE);
    site.expect_health("False/DeploymentFailure", "has 0 created replicas");
    site.report_ready(kinds::STATEFUL_SET, IMAGES);
    site.expect_health("False/DeploymentFailure", "has 0 current replicas");
    site.report_healthy();
    site.expect_health("True/DeploymentSucceeded", "");

    let progress = |status| {
        let conditions = json!([{ "type": "Available", "status": "True" }, { "type": "Progressing", "status": status }]);
        site.patch_status(
            kinds::DEPLOYMENT,
            SERVICE,
            &json!({ "conditions": conditions }),
        );
    };
    progress("False");
    site.expect_health("False/DeploymentFailure", "is not progressing");
    progress("True");
    site.expect_health("True/DeploymentSucceeded", "");
}

fn changed_configuration_restarts_pods(site: &Site) {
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

fn a_failed_write_is_reported_and_retried(site: &Site) {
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

fn no_secret_is_made_again(site: &Site) {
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

fn image_claim(site: &Site, namespace: &str) -> String {
    let path = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims");
    let mut claim = json!({ "metadata": { "name": "images-0", "labels": { "app": IMAGES } }, "spec": volume("10Gi") });
    claim["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
    site.api.create(&path, &claim);
    format!("{path}/images-0")
}

fn a_new_claim_template_replaces_the_image_service(site: &Site) {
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

fn deletion_leaves_nothing_and_stays_at_home(site: &Site) {
    let (ours, others) = (image_claim(site, NAMESPACE), image_claim(site, "default"));
    site.delete(KIND, NAME);
    site.await_gone(KIND, NAME);
    assert!(site.api.get(&ours).is_none() && site.api.get(&others).is_some());
    assert!(
        site.list(kinds::VALIDATING_WEBHOOKS).is_empty()
            && site.list(kinds::MUTATING_WEBHOOKS).is_empty()
    );
    assert!(
        site.get(
            kinds::CLUSTER_ROLE,
            "system:openshift:assisted-installer:agentinstalladmission"
        )
        .is_none()
    );
    assert!(
        site.get(
            kinds::CLUSTER_ROLE_BINDING,
            "agentinstalladmission-agentinstall-agentinstalladmission"
        )
        .is_none()
    );
    assert!(site.get(kinds::SERVICE_ACCOUNT, ADMISSION).is_none());
    for (kind, name) in [
        (kinds::STATEFUL_SET, IMAGES),
        (kinds::API_SERVICE, API_SERVICE),
        (kinds::DEPLOYMENT, SERVICE),
        (kinds::SERVICE, IMAGES),
        (kinds::CLAIM, "postgres"),
    ] {
        site.await_gone(kind, name);
    }
    assert!(site.get(kinds::CONFIG_MAP, "mine").is_some());
}

fn prefixes_and_no_image_service(site: &Site) {
    // A claim from before the limit, and a Secret that was made ahead.
    let mut small = volume("500Mi");
    small["accessModes"] = json!(["ReadWriteOnce"]);
    site.create(
        kinds::CLAIM,
        &json!({ "metadata": { "name": "a-postgres" }, "spec": small }),
    );
    site.put_secret("b-assisted-servicelocal-auth", &[]);

    let annotations = json!({ CLAIM_PREFIX: "a-", SECRET_PREFIX: "b-", IMAGE_SERVICE: "false" });
    site.create(
        KIND,
        &example(
            &json!({ "metadata": { "annotations": annotations }, "spec": { "databaseStorage": small } }),
        ),
    );
    site.expect_problem("OSImagesShouldBeEmptyFailure", "spec.osImages");
    site.expect_health("False/MonitoringFailure", "does not exist");
    site.edit_spec(json!({ "osImages": null }));
    site.expect_completed();
    assert_eq!(site.warnings("found \"500Mi\""), 1);
    assert_contains(
        site.secret_text("b-assisted-servicelocal-auth", "ec-public-key.pem"),
        "EC PUBLIC KEY",
    );

    let pod = site.template(SERVICE)["spec"].take();
    assert_eq!(
        named(&pod["volumes"], "postgresdb")["persistentVolumeClaim"]["claimName"],
        "a-postgres"
    );
    assert_eq!(
        named(&pod["containers"][0]["env"], "DB_PASS")["valueFrom"]["secretKeyRef"]["name"],
        "b-postgres"
    );
    site.await_field(kinds::CONFIG_MAP, SERVICE, "/data/OS_IMAGES", "[]");
    assert!(
        site.get(kinds::STATEFUL_SET, IMAGES).is_none()
            && site.get(kinds::SERVICE, IMAGES).is_none()
    );
    site.report_ready(kinds::DEPLOYMENT, SERVICE);
    site.expect_health("True/DeploymentSucceeded", "");
}
