//! Saves a heap profile of the two operators once a day.

use hostplane_api::control_plane::PlatformKind;
use hostplane_objects::rbac::{rule_for_names, rules};
use hostplane_objects::{Container, Volume};

use hostplane_engine::{Live, Manifest, Patch, kinds};
use serde_json::json;

use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::objects::config_map;
use crate::workload::Controller;
use crate::workload::Workload;

const NAME: &str = "olm-collect-profiles";
const CERTIFICATE: &str = "pprof-cert";

pub const COMPONENT: Declaration =
    Declaration::new(NAME, plan).only_if(|config| !config.is(PlatformKind::IbmCloud));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let heap =
        |operator| format!("{operator}-heap-:https://{operator}-metrics:8443/debug/pprof/heap");
    let collector = Container::new("collect-profiles", cx.image(super::IMAGE))
        .command("bin/collect-profiles")
        .args("-n $(MY_NAMESPACE) --config-mount-path /etc/config")
        .args("--cert-mount-path /var/run/secrets/serving-cert")
        .arg_list([super::OPERATOR.name, super::CATALOG_OPERATOR.name].map(heap))
        .env_field("MY_NAMESPACE", "metadata.namespace")
        .requests("10m", "80Mi")
        .mount(
            Volume::config_map(NAME).named("config-volume"),
            "/etc/config",
        )
        .mount(
            Volume::secret("metrics-client").named("secret-volume"),
            "/var/run/secrets/serving-cert",
        );
    let mut rights = rules(&[("", "configmaps", "get list create delete")]);
    rights.push(rule_for_names(
        ("", "secrets", "get update"),
        &[CERTIFICATE],
    ));
    parts.rights(cx, rights);
    parts.add(config_map(
        NAME,
        &[("pprof-config.yaml", "disabled: False\n")],
    ));
    parts.add(certificate(cx));
    parts.workload(
        Workload::new(
            cx,
            Controller::CronJob {
                schedule: schedule(cx.namespace),
            },
            collector,
        )
        .reaches_management()
        .service_account(NAME)
        .change_pod(|pod| pod.restart_policy("Never")),
    );
    Ok(())
}

/// The collector fills it in, and may not create it.
fn certificate(cx: &Context) -> Manifest {
    let live: Live = cx
        .live
        .get(&kinds::SECRET.named(CERTIFICATE))
        .unwrap_or_default();
    let entries =
        ["tls.crt", "tls.key"].map(|key| (key.into(), live.entry(key).unwrap_or_default()));
    Manifest::with_data(kinds::SECRET, CERTIFICATE, &entries.into())
        .set(Patch::of(&json!({ "type": "kubernetes.io/tls" })))
}

/// Spreads the clusters over the day, by reading the namespace's bytes as one number.
fn schedule(namespace: &str) -> String {
    let modulo = |limit: u32| {
        namespace
            .bytes()
            .fold(0, |rest, byte| (rest * 256 + u32::from(byte)) % limit)
    };
    format!("{} {} * * *", modulo(60), modulo(24))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::secret;
    use crate::testing::Example;

    #[test]
    fn the_time_of_day_follows_from_the_namespace() {
        // 0x6162 is 24930.
        assert_eq!(schedule("ab"), "30 18 * * *");
    }

    #[test]
    fn the_collectors_certificate_is_kept() {
        let written = secret(CERTIFICATE, &[("tls.crt", "a"), ("tls.key", "b")]);
        let data = written.body["data"].clone();
        let parts = Example::new(json!({}))
            .with(written)
            .plan(&COMPONENT)
            .unwrap();
        assert_eq!(parts.body(kinds::SECRET, CERTIFICATE)["data"], data);
    }
}
