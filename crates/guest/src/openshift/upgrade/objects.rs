//! What an upgrade puts in the guest.

use hostplane_engine::{Data, Desired, Manifest, Patch, kinds};
use hostplane_objects::{Container, Pod, Volume};

use crate::names::MANAGED;
use crate::openshift::api::ProxyFields;
use crate::openshift::machine_config::daemon_name;

/// On the Node, where the daemon looks after it has changed its root.
const CONFIGURATION: &str = "/etc/machine-config-daemon-desired-config";
const ROOT: &str = "/rootfs";

pub fn namespace(name: &str) -> Desired {
    let labels = Patch::new()
        .label(MANAGED, "true")
        .label("security.openshift.io/scc.podSecurityLabelSync", "false");
    let level = |labels: Patch, mode| {
        labels.label(&format!("pod-security.kubernetes.io/{mode}"), "privileged")
    };
    Desired::new(kinds::NAMESPACE.named(name))
        .always(["enforce", "audit", "warn"].into_iter().fold(labels, level))
}

pub fn configuration(name: &str, version: &str, payload: &[u8]) -> Desired {
    let data = Data::from([
        ("config".into(), payload.into()),
        ("hash".into(), version.into()),
    ]);
    Desired::new(kinds::CONFIG_MAP.named(name)).always(
        Patch::new()
            .label(MANAGED, "true")
            .data(kinds::CONFIG_MAP, &data),
    )
}

/// `proxy` is the status of the guest's Proxy.
pub fn daemon(node: &str, config_map: &str, image: &str, proxy: &ProxyFields) -> Manifest {
    let configuration = Volume::config_map(config_map).named("desired-config-mount");
    let container = Container::new("machine-config-daemon", image)
        .command("/usr/bin/machine-config-daemon")
        .args("start")
        .flag("node-name", node)
        .flag("root-mount", ROOT)
        .flag("kubeconfig", "/var/lib/kubelet/kubeconfig")
        .flag("desired-configmap", CONFIGURATION)
        .env_list(
            proxy
                .variables()
                .into_iter()
                .filter(|(_, value)| !value.is_empty()),
        )
        .privileged()
        .log_as_termination_message()
        .mount(Volume::host_path("rootfs", "/", ""), ROOT)
        .mount(configuration, &format!("{ROOT}{CONFIGURATION}"));
    Pod::new(container)
        .label(MANAGED, "true")
        .change(|spec| {
            // A Node's host name need not be its name.
            spec.node_name = Some(node.into());
            spec.host_pid = Some(true);
        })
        .host_network()
        .restart_policy("OnFailure")
        .tolerate_all()
        .bare(&daemon_name(node))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_snapshot, without_kind};

    #[test]
    fn a_daemon_gets_the_parts_of_the_proxy_that_are_set() {
        let proxy = ProxyFields {
            http_proxy: "http://p.test".into(),
            ..Default::default()
        };
        let objects = [
            namespace("pool-upgrade").manifest(),
            configuration("pool-upgrade", "2", b"payload").manifest(),
            daemon("a", "pool-upgrade", "i.test/daemon", &proxy),
        ];
        let line = |manifest| {
            let mut body = without_kind(manifest);
            body["metadata"].as_object_mut().unwrap().remove("name");
            format!("{body}\n")
        };
        assert_snapshot("upgrade", &objects.map(line).concat());
    }
}
