use super::*;

const MANAGED: &str = "openshift-config-managed";
const BUNDLE: &str = "ca-bundle.crt";

#[test]
fn the_installer_lives_its_life_on_openshift() {
    let site = Site::with(&[
        kinds::CLUSTER_VERSION,
        kinds::API_SERVER,
        kinds::ROUTE,
        kinds::SERVICE_MONITOR,
    ]);
    let container = json!({ "name": "backplane-operator", "image": "a", "env": [{ "name": "OPERATOR_VERSION", "value": "2.11" }] });
    elsewhere(&site, "multicluster-engine").create(
        kinds::DEPLOYMENT,
        &deployment("multicluster-engine-operator", &container),
    );
    let config = site.create(
        KIND,
        &example(&json!({ "spec": { "ingress": null, "iPXEHTTPRoute": "enabled" } })),
    );
    let foreign = json!({ "type": "LocalClusterManaged", "status": "True", "lastHeartbeatTime": "2026-01-01T00:00:00Z" });
    site.patch_status(KIND, NAME, &json!({ "conditions": [foreign] }));
    let mut older = deployment(IMAGES, &container);
    older["metadata"]["ownerReferences"] =
        json!([crate::support::controller_reference(KIND, &config)]);
    site.create(kinds::DEPLOYMENT, &older);
    let operator = Site::start(&mut site.command());

    let injected = each_wait_is_told(&site);
    site.await_gone(kinds::DEPLOYMENT, IMAGES);
    pods_serve_https_as_the_profile_says(&site);
    ipxe_goes_off_and_on(&site);
    a_mirror_is_labelled_trusted_and_mounted(&site, &injected);

    site.report_healthy();
    site.expect_health(
        "False/DeploymentFailure",
        "Deployment agentinstalladmission is not available",
    );
    site.report_ready(kinds::DEPLOYMENT, ADMISSION);
    site.expect_health("True/DeploymentSucceeded", "");

    // What OpenShift's controllers add stays, and what is ours is put right.
    site.patch(
        kinds::API_SERVICE,
        API_SERVICE,
        &json!({ "spec": { "caBundle": "Y2E=", "versionPriority": 1 } }),
    );
    site.put_config_map(IMAGES, json!({ "service-ca.crt": "injected" }));
    site.await_field(kinds::API_SERVICE, API_SERVICE, "/spec/versionPriority", 15);
    let _operator = site.expect_settled(operator, &mut site.command());
    assert_eq!(
        site.expect(kinds::API_SERVICE, API_SERVICE)["spec"]["caBundle"],
        "Y2E="
    );
    assert_eq!(
        site.expect(kinds::CONFIG_MAP, IMAGES)["data"]["service-ca.crt"],
        "injected"
    );
    assert_eq!(
        site.expect(KIND, NAME).condition("LocalClusterManaged"),
        Some(&foreign)
    );
    assert!(site.list(kinds::NETWORK_INGRESS).is_empty());

    site.delete(KIND, NAME);
    site.await_gone(KIND, NAME);
    wait_until("the Routes to go", || site.list(kinds::ROUTE).is_empty());
}

fn elsewhere(site: &Site, namespace: &str) -> Hosted {
    if site.get(kinds::NAMESPACE, namespace).is_none() {
        site.create(
            kinds::NAMESPACE,
            &json!({ "metadata": { "name": namespace } }),
        );
    }
    Hosted::at(site.server, namespace.into(), site.user.clone())
}

fn deployment(name: &str, container: &Value) -> Value {
    let labels = json!({ "app": name });
    let template =
        json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
    json!({ "metadata": { "name": name }, "spec": { "selector": { "matchLabels": labels }, "template": template } })
}

fn give_host(site: &Site, route: &str, host: &str) {
    site.expect(kinds::ROUTE, route);
    site.patch(kinds::ROUTE, route, &json!({ "spec": { "host": host } }));
}

/// Returns the certificate that OpenShift injected.
fn each_wait_is_told(site: &Site) -> String {
    site.expect_problem("AgentRouteFailure", "Route assisted-service to have a host");
    assert!(
        site.get(kinds::ROUTE, "assisted-service-ipxe").is_none()
            && site.get(kinds::CONFIG_MAP, SERVICE).is_none()
    );
    give_host(site, SERVICE, "assisted.apps.example");
    site.expect_problem(
        "ImageHandlerRouteFailure",
        "Route assisted-image-service to have a host",
    );
    give_host(site, IMAGES, "images.apps.example");

    site.expect_problem("IngressCertFailure", MANAGED);
    let source =
        json!({ "metadata": { "name": "default-ingress-cert" }, "data": { BUNDLE: "first" } });
    elsewhere(site, MANAGED).create(kinds::CONFIG_MAP, &source);
    site.expect_problem("ConfigFailure", "ConfigMap cluster-trusted-ca-bundle");
    assert!(site.get(kinds::DEPLOYMENT, SERVICE).is_none());
    let request = site.expect(kinds::CONFIG_MAP, "cluster-trusted-ca-bundle");
    assert_eq!(
        request.label("config.openshift.io/inject-trusted-cabundle"),
        Some("true")
    );
    let injected = certificate();
    site.put_config_map(
        request.name(),
        json!({ BUNDLE: format!("# An authority\n{injected}") }),
    );
    site.expect_completed();

    elsewhere(site, MANAGED).patch(
        kinds::CONFIG_MAP,
        "default-ingress-cert",
        &json!({ "data": { BUNDLE: "second" } }),
    );
    site.await_field(
        kinds::CONFIG_MAP,
        "default-ingress-cert",
        "/data/ca-bundle.crt",
        "second",
    );
    injected
}

fn pods_serve_https_as_the_profile_says(site: &Site) {
    let settings = site.expect(kinds::CONFIG_MAP, SERVICE)["data"].take();
    assert_eq!(
        settings["IMAGE_SERVICE_BASE_URL"],
        "https://images.apps.example"
    );
    assert_eq!(
        [
            &settings["DEPLOYMENT_TYPE"],
            &settings["DEPLOYMENT_VERSION"]
        ],
        ["MCE", "2.11"]
    );
    assert_eq!(
        [&settings["SERVE_HTTPS"], &settings["TLS_MIN_VERSION"]],
        ["True", "VersionTLS12"]
    );
    for name in [SERVICE, IMAGES, ADMISSION] {
        let service = site.expect(kinds::SERVICE, name);
        assert_eq!(
            service.annotation("service.beta.openshift.io/serving-cert-secret-name"),
            Some(name)
        );
        assert_eq!(
            site.template(name)["spec"]["containers"][0]["readinessProbe"]["httpGet"]["scheme"],
            "HTTPS"
        );
    }
    let endpoint = &site.expect(kinds::SERVICE_MONITOR, SERVICE)["spec"]["endpoints"][0];
    assert_eq!(
        endpoint["tlsConfig"]["serverName"],
        "assisted-service.assisted-installer.svc"
    );
    assert_eq!(
        site.expect(kinds::ROUTE, SERVICE)["spec"]["tls"]["termination"],
        "reencrypt"
    );

    let (api_version, spec) = (
        kinds::API_SERVER.api_version(),
        json!({ "tlsSecurityProfile": { "type": "Modern" } }),
    );
    let modern = json!({ "apiVersion": api_version, "kind": "APIServer", "metadata": { "name": "cluster" }, "spec": spec });
    site.create(kinds::API_SERVER, &modern);
    site.await_field(
        kinds::CONFIG_MAP,
        SERVICE,
        "/data/TLS_MIN_VERSION",
        "VersionTLS13",
    );
    site.await_field(
        kinds::DEPLOYMENT,
        ADMISSION,
        "/spec/template/spec/containers/0/command/5",
        "--tls-min-version=VersionTLS13",
    );
    wait_until("the image service to follow", || {
        variable(&site.template(IMAGES), "TLS_MIN_VERSION") == "VersionTLS13"
    });
}

fn ipxe_goes_off_and_on(site: &Site) {
    let route = site.expect(kinds::ROUTE, "assisted-image-service-ipxe")["spec"].take();
    assert_eq!(
        [&route["host"], &route["path"], &route["port"]["targetPort"]],
        ["images.apps.example", "/", "assisted-image-service-http"]
    );
    assert!(route["tls"].is_null());
    assert_eq!(
        variable(&site.template(SERVICE), "HTTP_LISTEN_PORT"),
        "8091"
    );
    give_host(site, SERVICE, "moved.example");
    site.await_field(
        kinds::ROUTE,
        "assisted-service-ipxe",
        "/spec/host",
        "moved.example",
    );
    site.await_field(
        kinds::CONFIG_MAP,
        SERVICE,
        "/data/SERVICE_BASE_URL",
        "https://moved.example",
    );

    site.edit_spec(json!({ "iPXEHTTPRoute": "disabled" }));
    wait_until("the iPXE Routes to go", || {
        site.list(kinds::ROUTE).len() == 2
    });
    wait_until("the port to close", || {
        variable(&site.template(SERVICE), "HTTP_LISTEN_PORT").is_null()
    });
    site.edit_spec(json!({ "iPXEHTTPRoute": "enabled" }));
    wait_until("the iPXE Routes to return", || {
        site.list(kinds::ROUTE).len() == 4
    });
}

fn a_mirror_is_labelled_trusted_and_mounted(site: &Site, injected: &str) {
    site.edit_spec(json!({ "mirrorRegistryRef": { "name": "mirror" }, "unauthenticatedRegistries": ["open.example", "quay.io"] }));
    site.expect_problem(
        "DeploymentFailure",
        "ConfigMap mirror of spec.mirrorRegistryRef to exist",
    );
    site.put_config_map("mirror", json!({}));
    site.expect_problem("DeploymentFailure", "to have registries.conf");
    site.put_config_map("mirror", json!({ "registries.conf": "[[registry" }));
    site.expect_problem("DeploymentFailure", "line 1");

    let hash = "agent-install.openshift.io/mirror-hash";
    let file = "[[registry]]\nlocation = 'source.example/ocp'\n[[registry.mirror]]\nlocation = 'mirror.example/ocp'";
    site.expect_restart(SERVICE, hash, || {
        site.put_config_map("mirror", json!({ "registries.conf": file }))
    });
    let registries = "quay.io,registry.ci.openshift.org,source.example,open.example";
    site.await_field(
        kinds::CONFIG_MAP,
        SERVICE,
        "/data/PUBLIC_CONTAINER_REGISTRIES",
        registries,
    );
    let mirror = site.expect(kinds::CONFIG_MAP, "mirror");
    assert_eq!(
        mirror.label("agent-install.openshift.io/watch"),
        Some("true")
    );
    assert!(
        mirror["metadata"]["ownerReferences"].is_null()
            && mirror["data"]["registries.conf"] == file
    );
    let has_volume = |name| !named(&site.template(SERVICE)["spec"]["volumes"], name).is_null();
    assert!(has_volume("mirror-registry-config") && !has_volume("mirror-registry-ca-bundle"));

    let own = certificate();
    site.expect_restart(SERVICE, hash, || {
        site.put_config_map("mirror", json!({ BUNDLE: format!("{own}{injected}") }))
    });
    assert!(has_volume("mirror-registry-ca-bundle"));
    site.await_field(
        kinds::CONFIG_MAP,
        "assisted-trusted-ca-bundle",
        "/data/ca-bundle.crt",
        format!("{injected}{own}"),
    );
}
