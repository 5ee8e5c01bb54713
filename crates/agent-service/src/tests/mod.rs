//! What an AgentServiceConfig leads to. A change in a snapshot may restart the database at an upgrade.

#[path = "../../../../tests/shared/page.rs"]
mod page;

use hostplane_engine::patch::merge;
use hostplane_engine::{Live, ObjectId, kinds};
use serde_json::{Value, json};

use self::page::Page;
use crate::config::Config;
use crate::context::{Context, Observed};
use crate::settings::{Distribution, Images, Settings};
use crate::{plan, validation};

fn claim(size: &str) -> Value {
    json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": size } } })
}

fn config(change: Value) -> Value {
    let mut config = json!({
        "metadata": { "name": "agent" },
        "spec": {
            "filesystemStorage": claim("2Gi"),
            "databaseStorage": claim("1024Mi"),
            "ingress": { "assistedServiceHostname": "service.example", "imageServiceHostname": "images.example" },
        },
    });
    merge(&mut config, change);
    config
}

fn elaborate() -> Value {
    let annotations = json!({
        "unsupported.agent-install.openshift.io/assisted-service-configmap": "own",
        "unsupported.agent-install.openshift.io/assisted-service-allow-unrestricted-image-pulls": "true",
    });
    config(
        json!({ "metadata": { "annotations": annotations }, "spec": {
        "imageStorage": claim("10240Mi"),
        "iPXEHTTPRoute": "enabled",
        "mirrorRegistryRef": { "name": "mirror" },
        "OSImageCACertRef": { "name": "authorities" },
        "OSImageAdditionalParamsRef": { "name": "parameters" },
        "osImages": [{ "openshiftVersion": "4.21", "version": "9", "url": "https://os.example/$a" }],
        "mustGatherImages": [{ "openshiftVersion": "4.21.1", "name": "ocp", "url": "gather.example/a" }],
        "unauthenticatedRegistries": ["open.example"],
    } }),
    )
}

fn settings(is_openshift: bool, own_pod: Value) -> Settings {
    Settings {
        namespace: "assisted".into(),
        is_openshift,
        os_images: Some("[]".into()),
        must_gather_images: String::new(),
        images: Images {
            service: "service:1".into(),
            image_service: "images:1".into(),
            database: "database:1".into(),
            agent: "agent:1".into(),
            controller: "controller:1".into(),
            installer: "installer:1".into(),
        },
        service_account: "installer".into(),
        proxy: Vec::from_iter(own_pod.is_object().then(|| ("NO_PROXY", "a,$b".into()))),
        distribution: own_pod.is_object().then(|| Distribution {
            name: "MCE".into(),
            version: "2".into(),
        }),
        control_plane_timeout: "90m".into(),
        own_pod: hostplane_api::views::read(&own_pod),
    }
}

/// What the cluster holds for [`elaborate`], once it has been running.
fn running() -> Vec<(ObjectId, Value)> {
    let pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let mut stored = claim("1Gi");
    stored["volumeName"] = "bound".into();
    let mut template = claim("10Gi");
    template["volumeMode"] = "Filesystem".into();
    let templates = json!([{ "metadata": { "name": "image-service-data" }, "spec": template }]);
    let mirror = json!({ "registries.conf": "unqualified-search-registries = ['search.example']" });
    vec![
        (
            kinds::CLAIM.named("postgres"),
            json!({ "metadata": { "uid": "1" }, "spec": stored }),
        ),
        (
            kinds::CLAIM.named("assisted-service"),
            json!({ "metadata": { "uid": "2" }, "spec": stored }),
        ),
        (
            kinds::STATEFUL_SET.named("assisted-image-service"),
            json!({ "spec": { "volumeClaimTemplates": templates } }),
        ),
        (
            kinds::NETWORK_INGRESS.named("assisted-service"),
            json!({ "spec": { "ingressClassName": "usual" } }),
        ),
        (
            kinds::CONFIG_MAP.named("mirror"),
            json!({ "metadata": { "uid": "3" }, "data": mirror, "binaryData": { "a": "AA==" } }),
        ),
        (
            kinds::SECRET.named("parameters"),
            json!({ "data": { "headers": "e30=" } }),
        ),
        (
            kinds::CONFIG_MAP.named("cluster-trusted-ca-bundle"),
            json!({ "data": { "ca-bundle.crt": pem } }),
        ),
        (
            kinds::API_SERVER.named("cluster"),
            json!({ "spec": { "tlsSecurityProfile": { "type": "Modern" } } }),
        ),
    ]
}

#[test]
fn the_installer_is_as_before() {
    let placed = || json!({ "imagePullSecrets": [{ "name": "pull" }], "nodeSelector": { "role": "infra" }, "tolerations": [{ "operator": "Exists", "tolerationSeconds": 0 }] });
    let without_images = json!({ "metadata": { "annotations": { "agent-install.openshift.io/enable-image-service": "false" } } });
    let small = json!({ "spec": { "databaseStorage": claim("1Mi"), "imageStorage": { "storageClassName": "" } } });
    let bad_mirror =
        json!({ "data": { "registries.conf": "", "ca-bundle.crt": "no certificate" } });
    let bad_mirror = vec![(kinds::CONFIG_MAP.named("mirror"), bad_mirror)];
    let mut page = Page::default();
    for (name, object, settings, live) in [
        (
            "Kubernetes",
            config(json!({})),
            settings(false, Value::Null),
            vec![],
        ),
        (
            "Kubernetes, elaborate",
            elaborate(),
            settings(false, placed()),
            running(),
        ),
        (
            "OpenShift",
            config(json!({})),
            settings(true, Value::Null),
            vec![],
        ),
        (
            "OpenShift, elaborate",
            elaborate(),
            settings(true, placed()),
            running(),
        ),
        (
            "a bad mirror",
            elaborate(),
            settings(false, Value::Null),
            bad_mirror,
        ),
        (
            "no image service",
            config(without_images),
            settings(false, Value::Null),
            vec![],
        ),
        (
            "small volumes",
            config(small),
            settings(false, Value::Null),
            running(),
        ),
    ] {
        page.line(format!("# {name}"));
        let object = Live::new(kinds::AGENT_SERVICE_CONFIG, object);
        let config = Config::new(&object).unwrap();
        let mut observed = Observed::assumed(&config, &settings.namespace);
        for (id, json) in live {
            observed
                .objects
                .insert(id.clone(), Live::new(id.kind, json));
        }
        let context = Context {
            config,
            settings: &settings,
            observed,
        };
        let warnings = validation::warnings(&context).into_iter();
        for one in warnings.chain(validation::check(&context).err()) {
            page.line(format!("{}: {}", one.reason.unwrap(), one.message));
        }
        for component in plan::plan(&context).unwrap().components {
            page.component(&component);
        }
    }
    insta::assert_snapshot!("installer", page.text);
}

#[test]
fn a_faulty_spec_gets_the_reason_of_its_field() {
    for (spec, reason) in [
        (json!({ "databaseStorage": null }), "StorageFailure"),
        (json!({ "imageStorage": 7 }), "StorageFailure"),
        (json!({ "iPXEHTTPRoute": "Storage" }), "ConfigFailure"),
        (json!("text"), "ConfigFailure"),
    ] {
        let object = Live::new(kinds::AGENT_SERVICE_CONFIG, config(json!({ "spec": spec })));
        assert_eq!(
            Config::new(&object).err().unwrap().reason,
            Some(reason),
            "{spec}"
        );
    }
}
