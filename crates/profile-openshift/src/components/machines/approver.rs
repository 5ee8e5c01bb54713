//! Approves a node's certificate requests if a Machine vouches for it.

use hostplane_objects::rbac::rules;
use hostplane_objects::{Container, Volume};

use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::objects::config_map;
use crate::pki::SERVICE_KUBECONFIG;
use crate::workload::Workload;

const NAME: &str = "machine-approver";
const CONFIG: &str = "machine-approver-config";

pub const COMPONENT: Declaration =
    Declaration::new(NAME, plan).only_if(|config| super::is_wanted(config, SERVICE_KUBECONFIG));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    parts.add(config_map(
        CONFIG,
        &[("config.yaml", r#"{"nodeclientcert":{"disabled":false}}"#)],
    ));
    parts.rights(
        cx,
        rules(&[(
            "cluster.x-k8s.io",
            "machines machines/status",
            "get list watch",
        )]),
    );
    let approver = Container::new(NAME, cx.image("cluster-machine-approver"))
        .command("/usr/bin/machine-approver")
        .args(
            "--config=/var/run/configmaps/config/config.yaml -v=3 --logtostderr --disable-status-controller",
        )
        .mount(Volume::config_map(CONFIG).named("config").optional(), "/var/run/configmaps/config")
        .args("--workload-cluster-kubeconfig=/etc/kubernetes/kubeconfig/kubeconfig")
        .mount(Volume::secret(SERVICE_KUBECONFIG).named("kubeconfig"), "/etc/kubernetes/kubeconfig")
        .args("--apigroup=cluster.x-k8s.io")
        .flag("machine-namespace", cx.namespace)
        .requests("10m", "50Mi");
    let workload = Workload::single(cx, approver)
        .name_template(NAME)
        .service_account(NAME);
    parts.workload(workload.reaches_management().awaits_api_server());
    Ok(())
}
