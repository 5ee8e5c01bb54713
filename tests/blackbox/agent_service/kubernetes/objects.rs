//! What the first pass makes.

use super::*;

pub fn the_objects_are_those_of_plain_kubernetes(site: &Site) {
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

pub fn openssl_reads_the_key_pair(site: &Site) {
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
