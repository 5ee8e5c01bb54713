//! Runs TuneD on the workers, with the profiles that the NodePools name.

use hostplane_engine::kinds;
use hostplane_objects::rbac::rules;
use hostplane_objects::{Container, Volume};

use super::guest_operators::{API_SERVERS, admin_kubeconfig, named_operator};
use crate::component::{Declaration, Parts, Planned};
use crate::config::Capability;
use crate::context::Context;

const NAME: &str = "cluster-node-tuning-operator";

pub const COMPONENT: Declaration = Declaration::new(NAME, plan)
    .after(API_SERVERS)
    .only_if(|config| config.has(Capability::NodeTuning));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let trusted = Volume::config_map("trusted-ca")
        .item("ca-bundle.crt", "tls-ca-bundle.pem")
        .optional();
    let operator = Container::new(NAME, cx.image(NAME))
        .command(NAME)
        .args("-v=0")
        .env("RELEASE_VERSION", cx.guest_release.version())
        .env("CLUSTER_NODE_TUNED_IMAGE", cx.guest_release.image(NAME))
        .env("HYPERSHIFT", true)
        .env("KUBECONFIG", "/etc/kubernetes/kubeconfig")
        .env("RESYNC_PERIOD", 600)
        .env("WATCH_NAMESPACE", "openshift-cluster-node-tuning-operator")
        .env_field("MY_NAMESPACE", "metadata.namespace")
        .env_field("POD_NAME", "metadata.name")
        .port("metrics", 60000)
        .requests("10m", "50Mi")
        .mount(admin_kubeconfig("hosted-kubeconfig"), "/etc/kubernetes")
        .mount(Volume::secret("node-tuning-operator-tls"), "/etc/secrets")
        .mount(
            Volume::secret("metrics-client").named("metrics-client-ca"),
            "/tmp/metrics-client-ca",
        )
        .mount(trusted, "/var/run/configmaps/trusted-ca/");
    parts.rights(
        cx,
        rules(&[("", "configmaps configmaps/finalizers events", "*")]),
    );
    parts.workload(
        named_operator(cx, NAME, operator)
            .on_management_cpus()
            .reaches_management()
            .service_account(NAME),
    );
    // Earlier releases scraped it, but it cannot authenticate a scraper of the management cluster.
    let former = [
        kinds::SERVICE,
        kinds::SERVICE_MONITOR,
        kinds::RHOBS_SERVICE_MONITOR,
    ];
    let former = former.into_iter().filter(|kind| cx.live.serves(kind));
    parts
        .unwanted
        .extend(former.map(|kind| kind.named("node-tuning-operator")));
    Ok(())
}
