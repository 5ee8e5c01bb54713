//! OpenShift's three controller managers. They start alike, and read one kind of file.

use hostplane_objects::{Container, Probe, Service, Volume};
mod file;

use hostplane_api::hypershift;
use hostplane_engine::ComponentName;

use self::file::File;
use super::openshift_config::{self, KUBECONFIG};
use super::{api_server, openshift_api_server};
use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::objects::{Scrape, Series};
use crate::workload::Workload;

const GENERAL_NAME: &str = "openshift-controller-manager";
const NEEDS: &[ComponentName] = &[api_server::NAME, openshift_api_server::NAME];
const PORT: u16 = 8443;
const CERTIFICATE_FOLDER: &str = "/etc/kubernetes/certs";
const CLIENT_CA_FOLDER: &str = "/etc/kubernetes/client-ca";

/// Builds, deployment configurations, image imports and pull secrets.
pub const GENERAL: Declaration = Declaration::new(GENERAL_NAME, plan_general).after(NEEDS);
/// Routes for Ingresses, and external addresses for Services.
pub const ROUTES: Declaration =
    Declaration::new("openshift-route-controller-manager", plan_routes).after(NEEDS);
/// Quotas, and each namespace's user IDs and pod security.
pub const POLICY: Declaration =
    Declaration::new("cluster-policy-controller", plan_policy).after(NEEDS);

fn plan_general(cx: &Context, parts: &mut Parts) -> Planned {
    let file = File::of_general(cx, &config_map(parts))?;
    let manager = manager(cx, parts, GENERAL_NAME, GENERAL_NAME, file);
    let manager = monitored(
        cx,
        parts,
        manager,
        Some("openshift_build_status_phase_total"),
        "openshiftControllerManager",
    )?;
    parts.workload(Workload::deployment(cx, manager).spread().rolling(1, 0));
    Ok(())
}

fn plan_routes(cx: &Context, parts: &mut Parts) -> Planned {
    let file = File::of_monitored(cx, "openshift-route-controllers");
    let manager = manager(cx, parts, "route-controller-manager", ROUTES.name.0, file);
    let manager = monitored(cx, parts, manager, None, "openshiftRouteControllerManager")?;
    parts.workload(Workload::deployment(cx, manager).spread().rolling(0, 1));
    Ok(())
}

fn plan_policy(cx: &Context, parts: &mut Parts) -> Planned {
    let file = File::of_policy(cx)?;
    let manager = manager(
        cx,
        parts,
        POLICY.name.0,
        "openshift-kube-controller-manager",
        file,
    )
    .requests("10m", "200Mi");
    parts.workload(
        Workload::deployment(cx, manager)
            .spread()
            .rolling(1, 0)
            .awaits_api_server(),
    );
    Ok(())
}

fn config_map(parts: &Parts) -> String {
    format!("{}-config", parts.name)
}

/// `program` is also the tag of its image. It keeps its lease and events in the guest's `namespace`.
fn manager(
    cx: &Context,
    parts: &mut Parts,
    program: &'static str,
    namespace: &str,
    file: File,
) -> Container {
    let (name, config_map) = (parts.name.0, config_map(parts));
    parts.add(openshift_config::config_map(&config_map, file.into_json()));
    let manager = Container::new(name, cx.image(program))
        .command(program)
        .args("start")
        .option("config", openshift_config::FILE)
        .option("kubeconfig", KUBECONFIG)
        .flag("namespace", namespace)
        .env("POD_NAMESPACE", namespace)
        .mount(
            Volume::config_map(&config_map).named("config"),
            openshift_config::FOLDER,
        )
        .mount(Volume::config_map("client-ca"), CLIENT_CA_FOLDER);
    openshift_config::with_credentials(manager, &format!("{name}-cert"), CERTIFICATE_FOLDER)
}

/// Probes it, and publishes its metrics.
fn monitored(
    config: &Config,
    parts: &mut Parts,
    manager: Container,
    telemetry: Option<&'static str>,
    sre_key: &'static str,
) -> anyhow::Result<Container> {
    let name = parts.name.0;
    if config
        .annotation(hypershift!("disable-monitoring-services"))
        .is_none()
    {
        parts.add(
            Service::of_app(name, name)
                .port("https", PORT, "https")
                .dual_stack(),
        );
        let series = Series {
            telemetry,
            sre_key,
            dropped: &[("__name__", "etcd_(debugging|disk|request|server).*")],
        };
        // The certificates of both carry this one name.
        parts.monitor(
            config,
            Scrape::of_services("app", name, "https")
                .mutual_tls(GENERAL_NAME)
                .series(series),
        )?;
    }
    let health = Probe::https(PORT, "/healthz").timeout(5);
    Ok(manager
        .env_field("POD_NAME", "metadata.name")
        .port("https", PORT)
        .liveness(health.clone().after(30))
        .readiness(health.failures(10))
        .requests("100m", "100Mi"))
}

#[cfg(test)]
mod tests {
    use hostplane_engine::kinds;
    use serde_json::{Value, json};

    use super::*;
    use crate::objects;
    use crate::testing::Example;

    const FILE: &str = "openshift-controller-manager-config";

    fn build_settings(spec: Value) -> Value {
        let observed = objects::config_map(
            "observed-config-build",
            &[("config", &json!({ "spec": spec }).to_string())],
        );
        Example::new(json!({}))
            .with(observed)
            .plan(&GENERAL)
            .unwrap()
            .config_file(FILE)["build"]
            .take()
    }

    #[test]
    fn builds_follow_the_guests_configuration_whatever_its_shape() {
        let build = build_settings(json!({
            "buildDefaults": {
                "gitProxy": { "httpProxy": "http://git.test" },
                "defaultProxy": { "httpProxy": "http://all.test", "noProxy": ".test" },
                "env": [{ "name": "A", "value": "on" }],
                "resources": {},
            },
            "buildOverrides": { "forcePull": false, "nodeSelector": { "builds": "" } },
        }));
        let env = json!([{ "name": "A", "value": "on" }]);
        assert_eq!(
            build["buildDefaults"],
            json!({ "gitHTTPProxy": "http://git.test", "gitNoProxy": ".test", "env": env })
        );
        assert_eq!(
            build["buildOverrides"],
            json!({ "forcePull": false, "nodeSelector": { "builds": "" } })
        );
        for idle in [
            json!({ "buildDefaults": { "resources": {} } }),
            json!({ "buildDefaults": 1 }),
            json!("text"),
        ] {
            let build = build_settings(idle);
            assert!(
                build["buildDefaults"].is_null() && build["buildOverrides"].is_null(),
                "{build}"
            );
        }
    }

    #[test]
    fn controllers_that_the_guests_operator_switched_off_stay_off() {
        let controllers = |example: Example| {
            example.plan(&GENERAL).unwrap().config_file(FILE)["controllers"].take()
        };
        let theirs = objects::config_map(FILE, &[("config.yaml", "controllers: ['*', -one]\n")]);
        assert_eq!(controllers(Example::new(json!({}))), Value::Null);
        assert_eq!(
            controllers(Example::new(json!({})).with(theirs)),
            json!(["*", "-one"])
        );
        let without_registry =
            Example::new(json!({ "capabilities": { "disabled": ["ImageRegistry"] } }));
        assert_eq!(
            controllers(without_registry)[1],
            "-openshift.io/serviceaccount-pull-secrets"
        );
    }

    #[test]
    fn the_route_controller_gets_the_external_range_and_may_go_unmonitored() {
        let network = json!({ "externalIP": { "autoAssignCIDRs": ["192.0.2.0/28"] } });
        let (example, name) = (
            Example::new(json!({ "configuration": { "network": network } })),
            ROUTES.name.0,
        );
        let parts = example.plan(&ROUTES).unwrap();
        assert_eq!(
            parts.config_file(&config_map(&parts))["ingress"]["ingressIPNetworkCIDR"],
            "192.0.2.0/28"
        );
        let quiet = example
            .annotated(hypershift!("disable-monitoring-services"), "")
            .plan(&ROUTES)
            .unwrap();
        for kind in [kinds::SERVICE, kinds::SERVICE_MONITOR] {
            assert!(parts.body(kind, name).is_object() && quiet.body(kind, name).is_null());
        }
    }
}
