use serde_json::Value;

use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;

use super::*;
use crate::objects::{config_map, secret};
use crate::testing::{Example, Sandbox, script};

fn configured(configuration: Value) -> Example {
    Example::new(json!({ "configuration": configuration }))
}

fn file(parts: &Parts, folder: &folders::Folder) -> Value {
    serde_json::from_str(parts.body(kinds::CONFIG_MAP, folder.source)["data"][folder.entry].text())
        .unwrap()
}

pub fn fault(example: &Example) -> String {
    format!("{:#}", example.plan(&COMPONENT).map(drop).unwrap_err())
}

fn refusal(example: &Example) -> String {
    example.config().map(drop).unwrap_err().to_string()
}

fn with_provider(changes: Value) -> Example {
    let mut provider = json!({
        "name": "company",
        "issuer": { "issuerURL": "https://login.test", "audiences": ["console", "cli"] },
        "claimMappings": { "username": { "claim": "name" } },
    });
    for (path, value) in changes.as_object().unwrap() {
        *path
            .split('.')
            .fold(&mut provider, |parent, key| &mut parent[key]) = value.clone();
    }
    configured(json!({ "authentication": { "type": "OIDC", "oidcProviders": [provider] } }))
}

#[test]
fn every_file_that_the_configuration_names_is_in_a_mounted_folder() {
    let named = json!([{ "names": ["api.test"], "servingCertificate": { "name": "own" } }]);
    let example = Example::new(json!({
        "auditWebhook": { "name": "hook" },
        "configuration": { "apiServer": { "servingCerts": { "namedCertificates": named } } },
    }));
    assert!(
        fault(&example).contains("namedCertificates[0]: Secret"),
        "{}",
        fault(&example)
    );
    let example = example
        .with(secret("own", &[("tls.crt", ""), ("tls.key", "")]))
        .with(secret("hook", &[]));
    assert!(
        fault(&example).ends_with("has no entry webhook-kubeconfig"),
        "{}",
        fault(&example)
    );

    let parts = example
        .with(secret("hook", &[("webhook-kubeconfig", "")]))
        .plan(&COMPONENT)
        .unwrap();
    let text = format!("{}{}", file(&parts, &CONFIG), file(&parts, &EGRESS));
    let paths: Vec<_> = text
        .split('"')
        .filter(|word| word.starts_with("/etc/") || word.starts_with("/var/"))
        .collect();
    assert!(paths.contains(&"/etc/kubernetes/certs/named-1/tls.key"));
    assert!(paths.contains(&"/etc/kubernetes/auditwebhook/webhook-kubeconfig"));
    for path in paths {
        let mut mounts = parts.container(NAME.0)["volumeMounts"].items().iter();
        assert!(
            mounts.any(|mount| mount["mountPath"] == path.rsplit_once('/').unwrap().0),
            "{path}"
        );
    }
}

#[test]
fn the_configuration_and_the_gates_reach_the_file() {
    let external = json!({
        "policy": { "allowedCIDRs": ["192.0.2.0/24"], "rejectedCIDRs": ["192.0.2.0/28"] },
        "autoAssignCIDRs": ["192.0.2.64/28"],
    });
    let gates = "status: {featureGates: [{disabled: [{name: ValidatingAdmissionPolicy}], \
                 enabled: [{name: VolumeAttributesClass}, {name: OpenShiftPodSecurityAdmission}]}]}";
    let example =
        configured(json!({ "network": { "externalIP": external, "serviceNodePortRange": "1-2" } }))
            .with(config_map("feature-gate", &[("feature-gate.yaml", gates)]));
    let file = file(&example.plan(&COMPONENT).unwrap(), &CONFIG);
    let (plugins, arguments) = (
        &file["admission"]["pluginConfig"],
        &file["apiServerArguments"],
    );
    let ranger = &plugins["network.openshift.io/ExternalIPRanger"]["configuration"];
    assert_eq!(
        ranger["externalIPNetworkCIDRs"],
        json!(["!192.0.2.0/28", "192.0.2.0/24"])
    );
    assert_eq!(ranger["allowIngressIP"], true);
    assert_eq!(
        plugins["PodSecurity"]["configuration"]["defaults"]["enforce"],
        "restricted"
    );
    assert_eq!(arguments["service-node-port-range"], json!(["1-2"]));
    assert!(!arguments["feature-gates"].to_string().contains("false"));
    let apis = [
        "admissionregistration.k8s.io/v1beta1=true",
        "storage.k8s.io/v1beta1=true",
    ];
    assert_eq!(arguments["runtime-config"], json!(apis));
}

#[test]
fn a_tuning_annotation_is_passed_on_or_refused_by_name() {
    let cases = [
        ("verbosity-level", "7", "loud"),
        ("max-requests-inflight", "4321", "-1"),
        ("max-mutating-requests-inflight", "1234", "1e3"),
        ("goaway-chance", "0.015", "0.5"),
        ("service-account-token-max-expiration", "36h", "2d"),
        ("gogc", "55", "half"),
        ("gomemlimit", "3GiB", "3Gi"),
    ];
    for (name, good, bad) in cases {
        let key = format!("hypershift.openshift.io/kube-apiserver-{name}");
        let parts = Example::new(json!({}))
            .annotated(&key, good)
            .plan(&COMPONENT)
            .unwrap();
        let settings = format!("{}{}", parts.container(NAME.0), file(&parts, &CONFIG));
        assert!(settings.contains(&format!("{good}\"")), "{name}");
        assert!(fault(&Example::new(json!({})).annotated(&key, bad)).contains(&key));
    }
}

#[test]
fn an_ipv6_oauth_host_is_bracketed() {
    let example = Example::new(json!({}));
    let mut config = example.config().unwrap();
    config.addresses.oauth = hostplane_api::control_plane::Endpoint {
        host: "2001:db8::1".into(),
        port: 30443,
    };
    let metadata: Value = serde_json::from_str(&oauth_metadata(&config).unwrap()).unwrap();
    assert_eq!(metadata["issuer"], "https://[2001:db8::1]:30443");
    assert_eq!(
        metadata["token_endpoint"],
        "https://[2001:db8::1]:30443/oauth/token"
    );
}

#[test]
fn the_users_oauth_metadata_is_served_instead() {
    let example = configured(json!({ "authentication": { "oauthMetadata": { "name": "own" } } }));
    assert!(fault(&example).starts_with("spec.configuration.authentication.oauthMetadata.name: "));
    let parts = example
        .with(config_map("own", &[("oauthMetadata", "[1]")]))
        .plan(&COMPONENT)
        .unwrap();
    assert_eq!(file(&parts, &OAUTH_METADATA), json!([1]));
}

#[test]
fn external_oidc_takes_the_place_of_oauth() {
    let extra = json!([{ "key": "example.com/team", "valueExpression": "claims.team" }]);
    let example = with_provider(json!({
        "claimMappings.extra": extra,
        "claimValidationRules": [{ "type": "RequiredClaim", "requiredClaim": { "claim": "a", "requiredValue": "b" } }],
    }));
    let parts = example.plan(&COMPONENT).unwrap();
    let authenticator = json!({
        "issuer": { "url": "https://login.test", "audiences": ["console", "cli"], "audienceMatchPolicy": "MatchAny" },
        "claimMappings": {
            "username": { "claim": "name", "prefix": "https://login.test#" },
            "groups": { "prefix": "" },
            "uid": { "claim": "sub" },
            "extra": extra,
        },
        "claimValidationRules": [{ "claim": "a", "requiredValue": "b" }],
    });
    assert_eq!(file(&parts, &AUTHENTICATION)["jwt"], json!([authenticator]));
    let arguments = &file(&parts, &CONFIG)["apiServerArguments"];
    assert_eq!(
        arguments["authentication-config"][0],
        "/etc/kubernetes/auth/auth.json"
    );
    assert_eq!(arguments["disable-admission-plugins"].items().len(), 2);
    assert!(arguments["authentication-token-webhook-config-file"].is_null());
    assert!(parts.container("init-auth-bootstrap-render").is_null());

    for (username, prefix) in [
        (json!({ "claim": "email" }), ""),
        (json!({ "claim": "name", "prefixPolicy": "NoPrefix" }), ""),
        (
            json!({ "claim": "email", "prefixPolicy": "Prefix", "prefix": { "prefixString": "x:" } }),
            "x:",
        ),
    ] {
        let parts = with_provider(json!({ "claimMappings.username": username }))
            .plan(&COMPONENT)
            .unwrap();
        assert_eq!(
            file(&parts, &AUTHENTICATION)["jwt"][0]["claimMappings"]["username"]["prefix"],
            prefix
        );
    }
}

#[test]
fn a_provider_on_which_the_api_server_would_not_start_is_refused() {
    let extra = |key| json!([{ "key": key, "valueExpression": "1" }]);
    let cases = [
        (
            "issuer.issuerURL",
            json!("http://login.test"),
            ": expected an https URL",
        ),
        (
            "issuer.issuerURL",
            json!("https://login.test?a"),
            ": expected an https URL",
        ),
        (
            "issuer.issuerURL",
            json!("https://issuer.test"),
            ": it is the issuer of service accounts",
        ),
        ("issuer.audiences", json!([]), ": expected at least one"),
        (
            "issuer.audiences",
            json!(["a", "a"]),
            "[1]: it is there twice",
        ),
        (
            "issuer.issuerCertificateAuthority.name",
            json!("absent"),
            ": ConfigMap",
        ),
        (
            "issuer.issuerCertificateAuthority.name",
            json!("junk"),
            ": ca-bundle.crt of ",
        ),
        (
            "claimMappings.username",
            json!("text"),
            ".claim: it is not set",
        ),
        (
            "claimMappings.username",
            json!({ "claim": "a", "prefixPolicy": "Prefix" }),
            ".prefix.prefixString: ",
        ),
        (
            "claimMappings.uid",
            json!({ "claim": "a", "expression": "b" }),
            ": expected either",
        ),
        (
            "claimMappings.uid.expression",
            json!("string(claims.id"),
            ": line 1, column 17: Syntax error",
        ),
        (
            "claimMappings.extra",
            extra("team"),
            "[0].key: expected a domain and a path",
        ),
        (
            "claimMappings.extra",
            extra("a.k8s.io/team"),
            "[0].key: the domain is reserved",
        ),
        (
            "claimValidationRules",
            json!([{ "type": "RequiredClaim" }]),
            "[0].requiredClaim.claim: it is not set",
        ),
    ];
    for (path, value, problem) in cases {
        let example = with_provider(json!({ path: value }))
            .with(config_map("junk", &[("ca-bundle.crt", "x")]));
        let expected =
            format!("spec.configuration.authentication.oidcProviders[0].{path}{problem}");
        assert!(
            refusal(&example).starts_with(&expected),
            "{}",
            refusal(&example)
        );
    }
}

#[test]
fn settings_without_effect_on_a_hosted_cluster_are_refused() {
    for (block, name, harmless, set) in [
        (
            "apiServer",
            "clientCA",
            json!({ "name": "" }),
            json!({ "name": "a" }),
        ),
        (
            "apiServer",
            "encryption",
            json!({ "type": "identity" }),
            json!({ "type": "aesgcm" }),
        ),
        (
            "authentication",
            "serviceAccountIssuer",
            json!("https://issuer.test"),
            json!("https://other.test"),
        ),
        (
            "authentication",
            "webhookTokenAuthenticator",
            json!({}),
            json!({ "kubeConfig": { "name": "a" } }),
        ),
        ("authentication", "type", json!(""), json!("Other")),
    ] {
        assert!(
            configured(json!({ block: { name: harmless } }))
                .config()
                .is_ok(),
            "{name}"
        );
        let refusal = refusal(&configured(json!({ block: { name: set } })));
        assert!(
            refusal.starts_with(&format!("spec.configuration.{block}.{name}")),
            "{refusal}"
        );
    }
}

/// Runs a container's script with its own arguments and variables, and /work in the sandbox.
fn run(sandbox: &Sandbox, example: &Example, name: &str) -> bool {
    let parts = example.plan(&COMPONENT).unwrap();
    let container = parts.container(name);
    let words = container["args"]
        .items()
        .iter()
        .map(|word| match word.text() {
            "/work" => "work",
            word => word.strip_prefix("/usr/bin/").unwrap_or(word),
        });
    let quoted: Vec<_> = words
        .map(|word| format!("'{}'", word.replace('\'', r"'\''")))
        .collect();
    let variables = container["env"].items().iter();
    let variables = variables.map(|variable| {
        (
            variable["name"].text(),
            variable["value"].as_str().unwrap_or("pods"),
        )
    });
    let command = format!("mkdir -p work && TMPDIR=$PWD bash {}", quoted.join(" "));
    sandbox
        .run(&command, &variables.collect::<Vec<_>>())
        .status
        .success()
}

#[test]
fn the_renderers_fill_the_folder_of_kas_bootstrap() {
    let apis = r#"mkdir "${2#*=}/manifests"; echo "$3 $4" >"${2#*=}/manifests/kinds.yaml"
                  echo stale >"${2#*=}/manifests/99_feature-gate.yaml"
                  echo 'state: rendered' >>"${1#*=}/99_feature-gate.yaml""#;
    let oauth = r#"[[ $1 == render && -z $(ls "${2#*=}") ]] && echo "$5" >"${3#*=}/oauth.yaml""#;
    let sandbox = script(&[("render", apis), ("authentication-operator", oauth)]);
    let selection =
        json!({ "featureSet": "CustomNoUpgrade", "customNoUpgrade": { "enabled": ["`A` 'B'"] } });
    let example = configured(json!({ "featureGate": selection }));
    assert!(run(&sandbox, &example, "init-bootstrap-render"));
    assert!(run(&sandbox, &example, "init-auth-bootstrap-render"));

    let read = |name| sandbox.read(&format!("work/{name}.yaml")).unwrap();
    assert_eq!(
        read("kinds"),
        "--cluster-profile=ibm-cloud-managed --payload-version=4.21.3\n"
    );
    assert_eq!(read("oauth"), "--payload-version=4.21.3\n");
    let gates = &yaml::documents(&read("99_feature-gate")).unwrap()[0];
    assert_eq!(
        (&gates["spec"], gates["state"].text()),
        (&selection, "rendered")
    );
    let binding = &yaml::documents(&read("hcco-rolebinding")).unwrap()[0];
    assert_eq!(
        binding["subjects"][0]["name"],
        "system:hosted-cluster-config"
    );

    let broken = script(&[
        ("render", &format!("{apis}; exit 1")),
        ("authentication-operator", &format!("{oauth}; exit 1")),
    ]);
    assert!(!run(&broken, &example, "init-bootstrap-render"));
    assert!(!run(&broken, &example, "init-auth-bootstrap-render"));
}

#[test]
fn the_waiting_scripts_try_until_they_get_an_answer() {
    let third_time = r#"echo "${*: -1}" >>asked; (($(wc -l <asked) == 3))"#;
    let sandbox = script(&[("nslookup", third_time), ("sleep", "")]);
    assert!(run(&sandbox, &Example::new(json!({})), "wait-for-etcd"));
    assert_eq!(
        sandbox.read("asked").unwrap(),
        "etcd-client.pods.svc\n".repeat(3)
    );

    let webhook = "azure-workload-identity-webhook";
    let sandbox = script(&[
        ("curl", third_time),
        ("sleep", ""),
        (webhook, r#"cp asked before; echo "$1" >started"#),
    ]);
    let spec =
        json!({ "platform": { "type": "Azure" }, "networking": { "apiServer": { "port": 7443 } } });
    assert!(run(&sandbox, &Example::new(spec), webhook));
    assert_eq!(
        sandbox.read("before").unwrap(),
        "https://localhost:7443/version\n".repeat(3)
    );
    assert_eq!(
        sandbox.read("started").unwrap(),
        "--audience=api://AzureADTokenExchange\n"
    );
}
