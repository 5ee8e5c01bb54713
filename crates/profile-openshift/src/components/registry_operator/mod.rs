//! Runs the guest's own image registry, and makes its storage.

use hostplane_objects::{Container, Volume};

use super::guest_operators::{
    API_SERVERS, ImageVariable, admin_kubeconfig, images, named_operator,
};
use crate::azure::Identity;
use crate::component::{Declaration, Parts, Planned};
use crate::config::Capability;
use crate::context::Context;
use crate::objects::{Scrape, Series};
use crate::workload::{API_TOKEN_FOLDER, GuestAccount};

const NAME: &str = "cluster-image-registry-operator";
const ACCOUNT: GuestAccount = GuestAccount {
    namespace: "openshift-image-registry",
    name: NAME,
};
const ADMIN: &str = "kubeconfig";
const AUTHORITY: &str = "/etc/certificate/ca/ca.crt";
const PROGRAM: &str = "/usr/bin/cluster-image-registry-operator";
const ON_THE_WORKERS: [ImageVariable; 2] = [("IMAGE", "docker-registry"), ("IMAGE_PRUNER", "cli")];

pub const COMPONENT: Declaration = Declaration::new(NAME, plan)
    .after(API_SERVERS)
    .only_if(|config| config.has(Capability::ImageRegistry));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let port = cx.api_service_port().to_string();
    let mut operator = Container::new(NAME, cx.image(NAME))
        .script(include_str!("scripts/start.sh"))
        .arg_list(["start", API_TOKEN_FOLDER, AUTHORITY, &port, PROGRAM])
        .args("--files=/etc/secrets/tls.crt --files=/etc/secrets/tls.key")
        .env("RELEASE_VERSION", cx.guest_release.version())
        .env("OPERATOR_IMAGE_VERSION", cx.guest_release.version())
        .env("OPERATOR_NAME", NAME)
        .env("OPERATOR_IMAGE", cx.image(NAME))
        .env_list(images(&cx.guest_release, &ON_THE_WORKERS))
        .env("WATCH_NAMESPACE", ACCOUNT.namespace)
        .env("AZURE_ENVIRONMENT_FILEPATH", "/tmp/azurestackcloud.json")
        .env_list(cx.management_proxy(&[]))
        .port("metrics", 60000)
        .requests("10m", "50Mi")
        .mount(
            Volume::secret("root-ca").named("ca-bundle"),
            "/etc/certificate/ca",
        )
        .mount(Volume::secret(NAME).named("serving-cert"), "/etc/secrets");
    if cx.is_managed_azure() {
        parts.add(Identity::ImageRegistry.provider_class(cx)?);
        operator = Identity::ImageRegistry.mount_for_operator(cx, operator)?;
    }
    parts.workload(
        named_operator(cx, NAME, operator)
            .recreate()
            .volume(admin_kubeconfig(ADMIN))
            .cloud_token(ACCOUNT, ADMIN)
            .api_token(ACCOUNT, ADMIN),
    );
    parts.monitor(cx, monitor(NAME).https(NAME))
}

pub fn monitor(operator: &str) -> Scrape {
    Scrape::of_pods("name", operator, "metrics")
        .endpoint(|endpoint| {
            endpoint.interval = Some("60s");
            endpoint.path = Some("/metrics");
        })
        .series(Series {
            sre_key: "registryOperator",
            ..Series::default()
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::components::guest_operators::tests::invocation;
    use crate::testing::{Example, script};

    #[test]
    fn the_operator_starts_as_a_pod_of_the_guest_once_its_token_works() {
        let parts = Example::new(json!({ "platform": { "type": "IBMCloud" } }))
            .plan(&COMPONENT)
            .unwrap();
        // Each pause brings a token, and only the second one is accepted.
        let sandbox = script(&[
            ("sleep", &format!("printf x >>.{API_TOKEN_FOLDER}/token")),
            (
                "curl",
                r#"echo "$*" >>asked; [[ $(cat) == "Authorization: Bearer xx" ]]"#,
            ),
            (
                "operator",
                r#"echo "$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT $*" >started"#,
            ),
        ]);
        let in_account = |name: &str| format!(".{API_TOKEN_FOLDER}/{name}");
        sandbox.write(&in_account("token"), "");
        sandbox.write(&format!(".{AUTHORITY}"), "root");
        let command = invocation(parts.container(NAME), &[API_TOKEN_FOLDER, AUTHORITY]);
        let output = sandbox.run(
            &command.replace(PROGRAM, "operator"),
            &[("WATCH_NAMESPACE", ACCOUNT.namespace)],
        );
        assert!(output.status.success(), "{output:?}");

        let started =
            "kube-apiserver:2040 --files=/etc/secrets/tls.crt --files=/etc/secrets/tls.key\n";
        assert_eq!(sandbox.read("started").unwrap(), started);
        assert_eq!(
            sandbox.read(&in_account("namespace")).unwrap(),
            ACCOUNT.namespace
        );
        assert_eq!(sandbox.read(&in_account("ca.crt")).unwrap(), "root");
        let asked = sandbox.read("asked").unwrap();
        assert_eq!(
            asked
                .matches("https://kube-apiserver:2040/apis/config.openshift.io/")
                .count(),
            2
        );
        assert!(
            !asked.contains("Bearer"),
            "the token must stay out of the process list"
        );
    }
}
