mod changes;
mod objects;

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
    objects::the_objects_are_those_of_plain_kubernetes(&site);
    objects::openssl_reads_the_key_pair(&site);
    health_follows_the_workloads(&site);
    changes::changed_configuration_restarts_pods(&site);
    changes::a_failed_write_is_reported_and_retried(&site);
    changes::no_secret_is_made_again(&site);
    changes::a_new_claim_template_replaces_the_image_service(&site);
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

fn image_claim(site: &Site, namespace: &str) -> String {
    let path = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims");
    let mut claim = json!({ "metadata": { "name": "images-0", "labels": { "app": IMAGES } }, "spec": volume("10Gi") });
    claim["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
    site.api.create(&path, &claim);
    format!("{path}/images-0")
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
