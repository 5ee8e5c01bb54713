use hostplane_api::control_plane::Endpoint;
use hostplane_engine::Manifest;
use hostplane_engine::object::Fields;

use super::*;
use crate::lookups::open_id::{Answer, Urls};
use crate::objects::{config_map, secret};
use crate::testing::Example;
use hostplane_engine::Blocked;

const PEM: &str = "-----BEGIN CERTIFICATE-----";

/// With the Secret `files` and the ConfigMap `ca`, which have every entry that a provider can read.
fn with_providers(providers: Value) -> Example {
    let key = "-----BEGIN PRIVATE KEY-----";
    let files = [
        ("clientSecret", "hush"),
        ("htpasswd", ""),
        ("bindPassword", "hush"),
        ("tls.crt", PEM),
        ("tls.key", key),
    ];
    Example::new(json!({ "configuration": { "oauth": { "identityProviders": providers } } }))
        .with(secret("files", &files))
        .with(config_map("ca", &[("ca.crt", PEM)]))
}

fn provider(name: &str, sort: &str, block: &str, settings: Value) -> Value {
    json!({ "name": name, "type": sort, block: settings })
}

fn corp(issuer: &str) -> Example {
    let claims = json!({ "email": ["mail"], "groups": ["teams"] });
    let block = json!({ "issuer": issuer, "clientID": "us", "clientSecret": { "name": "files" }, "claims": claims });
    with_providers(json!([provider("corp", "OpenID", "openID", block)]))
}

fn answered(mut example: Example, answer: Answer) -> Example {
    example.lookups.open_id.insert("corp".into(), answer);
    example
}

fn good_answer() -> Answer {
    let urls = Urls {
        authorize: "https://a.test/in".into(),
        token: "https://a.test/token".into(),
        user_info: "".into(),
    };
    Answer {
        urls: Some(urls),
        takes_passwords: Some(true),
        trouble: None,
    }
}

fn in_use(parts: &Parts) -> Vec<Value> {
    parts.config_file(NAME)["oauthConfig"]["identityProviders"]
        .items()
        .to_vec()
}

fn problems(parts: &Parts) -> Vec<&str> {
    let [(_, finding)] = &parts.findings[..] else {
        panic!("there is no condition")
    };
    if finding.holds() {
        Vec::new()
    } else {
        finding.message.split("; ").collect()
    }
}

/// Each path in `value`, as the Secret or ConfigMap and the entry that the pod shows there.
fn sources(parts: &Parts, value: &Value) -> Vec<String> {
    if let Value::Object(fields) = value {
        return fields
            .values()
            .flat_map(|field| sources(parts, field))
            .collect();
    }
    let Some((folder, entry)) = value
        .text()
        .rsplit_once('/')
        .filter(|_| value.text().starts_with("/etc/"))
    else {
        return Vec::new();
    };
    let mount = parts.container(NAME)["volumeMounts"]
        .items()
        .iter()
        .find(|mount| mount["mountPath"] == folder);
    let volumes =
        parts.body(kinds::DEPLOYMENT, NAME)["spec"]["template"]["spec"]["volumes"].items();
    let volume = volumes
        .iter()
        .find(|volume| volume["name"] == mount.unwrap()["name"])
        .unwrap();
    vec![format!(
        "{}{}:{entry}",
        volume["secret"]["secretName"].text(),
        volume["configMap"]["name"].text()
    )]
}

#[test]
fn every_type_of_provider_finds_its_files_in_the_pod() {
    let files = json!({ "name": "files" });
    let everything = json!({
        "url": "ldaps://a.test", "clientID": "us", "loginURL": "https://a.test", "issuer": "https://a.test",
        "ca": { "name": "ca" }, "clientSecret": files, "fileData": files, "bindPassword": files,
        "tlsClientCert": files, "tlsClientKey": files,
    });
    let name = |name| if name == "OpenID" { "corp" } else { name };
    let types = [
        ("BasicAuth", "basicAuth"),
        ("GitHub", "github"),
        ("GitLab", "gitlab"),
        ("Google", "google"),
        ("HTPasswd", "htpasswd"),
        ("Keystone", "keystone"),
        ("LDAP", "ldap"),
        ("OpenID", "openID"),
        ("RequestHeader", "requestHeader"),
    ];
    let all = types
        .into_iter()
        .map(|(sort, block)| provider(name(sort), sort, block, everything.clone()));
    let parts = answered(with_providers(all.collect()), good_answer())
        .plan(&COMPONENT)
        .unwrap();
    assert_eq!(problems(&parts), [""; 0]);
    let summary = |entry: &Value| {
        let mut files = sources(&parts, entry);
        files.sort();
        format!(
            "{} {} {} {}",
            entry["provider"]["kind"].text(),
            entry["challenge"],
            entry["login"],
            files.join(" ")
        )
    };
    let expected = [
        "BasicAuthPasswordIdentityProvider true true ca:ca.crt files:tls.crt files:tls.key",
        "GitHubIdentityProvider false true ca:ca.crt files:clientSecret",
        "GitLabIdentityProvider true true ca:ca.crt files:clientSecret",
        "GoogleIdentityProvider false true files:clientSecret",
        "HTPasswdPasswordIdentityProvider true true files:htpasswd",
        "KeystonePasswordIdentityProvider true true ca:ca.crt files:tls.crt files:tls.key",
        "LDAPPasswordIdentityProvider true true ca:ca.crt files:bindPassword",
        "OpenIDIdentityProvider true true ca:ca.crt files:clientSecret",
        "RequestHeaderIdentityProvider false true ca:ca.crt",
    ];
    assert_eq!(Vec::from_iter(in_use(&parts).iter().map(summary)), expected);
    assert!(
        !parts
            .body(kinds::CONFIG_MAP, NAME)
            .to_string()
            .contains("hush")
    );
}

#[test]
fn a_broken_provider_is_named_and_changes_nothing_for_the_others() {
    let local = |name, secret| {
        provider(
            name,
            "HTPasswd",
            "htpasswd",
            json!({ "fileData": { "name": secret } }),
        )
    };
    let mut mapped = local("mapped", "files");
    mapped["mappingMethod"] = "guess".into();
    let half = json!({ "url": "https://a.test", "tlsClientCert": { "name": "files" } });
    let broken = [
        (local("good", "files"), "an earlier one has its name"),
        (
            local("gone", "absent"),
            "htpasswd.fileData: Secret absent does not exist",
        ),
        (
            local("other", "pull-secret"),
            "Secret pull-secret has no entry htpasswd",
        ),
        (mapped, "mappingMethod must be one of"),
        (
            provider("new", "SAML", "saml", json!({})),
            "type must be one of BasicAuth, ",
        ),
        (
            provider("bare", "GitHub", "github", json!("text")),
            "type GitHub needs the field github",
        ),
        (
            provider("nobody", "Google", "google", json!({})),
            "google.clientID is not set",
        ),
        (
            provider("open", "RequestHeader", "requestHeader", json!({})),
            "requestHeader.ca: it names no ConfigMap",
        ),
        (
            provider(
                "junk",
                "RequestHeader",
                "requestHeader",
                json!({ "ca": { "name": "junk" } }),
            ),
            "is not in PEM",
        ),
        (
            provider("web", "LDAP", "ldap", json!({ "url": "https://a.test" })),
            "ldap.url must begin with",
        ),
        (
            provider("half", "BasicAuth", "basicAuth", half),
            "need each other",
        ),
        (json!(7), "it has no name"),
    ];
    let all = std::iter::once(local("good", "files"))
        .chain(broken.iter().map(|(entry, _)| entry.clone()));
    let parts = with_providers(all.collect())
        .with(config_map("junk", &[("ca.crt", "?")]))
        .plan(&COMPONENT)
        .unwrap();
    assert_eq!(problems(&parts).len(), broken.len());
    for (problem, (entry, cause)) in problems(&parts).into_iter().zip(&broken) {
        assert!(
            problem.contains(&format!("{:?}", entry["name"].text())) && problem.contains(cause),
            "{problem}"
        );
    }
    let alone = with_providers(json!([local("good", "files")]))
        .plan(&COMPONENT)
        .unwrap();
    for kind in [kinds::CONFIG_MAP, kinds::DEPLOYMENT] {
        assert_eq!(parts.body(kind, NAME), alone.body(kind, NAME));
    }
}

#[test]
fn an_open_id_provider_outlasts_an_outage_and_a_restart_but_not_a_change_of_issuer() {
    assert!(
        corp("https://a.test")
            .plan(&COMPONENT)
            .err()
            .unwrap()
            .downcast_ref()
            .is_some_and(Blocked::is_waiting)
    );
    let first = answered(corp("https://a.test"), good_answer())
        .plan(&COMPONENT)
        .unwrap();
    assert_eq!(
        in_use(&first)[0]["provider"]["claims"],
        json!({ "id": ["sub"], "email": ["mail"], "groups": ["teams"] })
    );
    let written = first.body(kinds::CONFIG_MAP, NAME);
    let restarted =
        |issuer| corp(issuer).with(Manifest::new(kinds::CONFIG_MAP, NAME, written.clone()));
    let down = Answer {
        trouble: Some("it is down".into()),
        ..Answer::default()
    };

    let unasked = restarted("https://a.test").plan(&COMPONENT).unwrap();
    assert!(unasked.findings.is_empty());
    let outage = answered(restarted("https://a.test"), down.clone())
        .plan(&COMPONENT)
        .unwrap();
    assert_eq!(
        problems(&outage),
        [r#"identity provider "corp" stays in use, but it is down"#]
    );
    let mut unrecorded = written.clone();
    unrecorded["metadata"]["annotations"].take();
    let taken_over =
        corp("https://a.test").with(Manifest::new(kinds::CONFIG_MAP, NAME, unrecorded));
    for parts in [
        unasked,
        outage,
        answered(taken_over, down.clone()).plan(&COMPONENT).unwrap(),
    ] {
        assert_eq!(parts.body(kinds::CONFIG_MAP, NAME), written);
        assert_eq!(
            parts.body(kinds::DEPLOYMENT, NAME),
            first.body(kinds::DEPLOYMENT, NAME)
        );
    }

    let moved = answered(restarted("https://b.test"), down)
        .plan(&COMPONENT)
        .unwrap();
    assert_eq!(
        problems(&moved),
        [r#"identity provider "corp" is left out: it is down"#]
    );
    assert!(in_use(&moved).is_empty());
}

#[test]
fn an_annotation_takes_the_place_of_the_providers_answers() {
    let annotated = |text: &str| {
        corp("https://a.test").annotated("idpoverrides.hypershift.openshift.io/corp", text)
    };
    let urls = json!({ "authorize": "https://iam.test/in", "token": "https://iam.test/token", "userInfo": "" });
    let whole = annotated(
        &json!({ "urls": urls, "claims": { "id": ["iam_id"] }, "challenge": true }).to_string(),
    );
    assert!(questions(&whole.config().unwrap()).is_empty());
    let entry = in_use(&whole.plan(&COMPONENT).unwrap()).remove(0);
    assert_eq!(
        (&entry["provider"]["urls"], &entry["challenge"]),
        (&urls, &json!(true))
    );
    assert_eq!(entry["provider"]["claims"], json!({ "id": ["iam_id"] }));

    let parts = answered(annotated("{"), good_answer())
        .plan(&COMPONENT)
        .unwrap();
    assert!(problems(&parts)[0].contains("annotation idpoverrides.hypershift.openshift.io/corp: "));
    assert_eq!(in_use(&parts).len(), 1);
}

#[test]
fn ipv6_hosts_are_bracketed_and_the_login_url_can_be_replaced() {
    let urls = |example: Example| {
        let mut config = example.config().unwrap();
        config.addresses.oauth = Endpoint {
            host: "fd00::1".into(),
            port: 30001,
        };
        config.addresses.api_server = Endpoint {
            host: "fd00::2".into(),
            port: 6443,
        };
        let file = file(&config, Vec::new()).unwrap();
        ["masterURL", "masterPublicURL", "loginURL"]
            .map(|field| file["oauthConfig"][field].text().to_owned())
    };
    let own = "https://[fd00::1]:30001";
    assert_eq!(
        urls(Example::new(json!({}))),
        [own, own, "https://[fd00::2]:6443"]
    );
    let replaced = Example::new(json!({})).annotated(
        "oauth.hypershift.openshift.io/login-url-override",
        "https://a.test",
    );
    assert_eq!(urls(replaced)[2], "https://a.test");
}

#[test]
fn a_users_page_and_certificate_are_mounted_and_a_missing_page_is_named() {
    let named = json!({ "names": ["a.test"], "servingCertificate": { "name": "theirs" } });
    let example = Example::new(json!({ "configuration": {
        "apiServer": { "servingCerts": { "namedCertificates": [named] } },
        "oauth": { "templates": { "login": { "name": "brand" } } },
    }}));
    let error = format!("{:#}", example.plan(&COMPONENT).err().unwrap());
    assert_eq!(
        error,
        "spec.configuration.oauth.templates.login: Secret brand does not exist"
    );

    let parts = example
        .with(secret("brand", &[("login.html", "")]))
        .plan(&COMPONENT)
        .unwrap();
    let file = parts.config_file(NAME);
    let pages = &file["oauthConfig"]["templates"];
    assert_eq!(sources(&parts, &pages["login"]), ["brand:login.html"]);
    assert_eq!(
        sources(&parts, &pages["error"]),
        ["oauth-openshift-default-error-template:errors.html"]
    );
    assert_eq!(
        sources(&parts, &file["servingInfo"]["namedCertificates"][0]),
        ["theirs:tls.crt", "theirs:tls.key"]
    );
}
