use anyhow::Context as _;
use hostplane_api::control_plane::{OpenStackIdentity, PlatformKind};
use hostplane_engine::kinds;
use hostplane_objects::{Container, Volume};

use super::{KUBECONFIG, KUBECONFIG_FOLDER, MANAGER, ini, kubeconfig, with_openshift_flags};
use crate::component::{Declaration, Parts, Planned};
use crate::components::spec::{require, unless_empty};
use crate::config::Config;
use crate::context::Context;
use crate::objects::config_map;
use crate::workload::Workload;

const NAME: &str = "openstack-cloud-controller-manager";
const CONFIG: &str = "openstack-cloud-config";
const TRUST: &str = "openstack-trusted-ca";
const CONFIG_ENTRY: &str = "cloud.conf";
const CLOUDS_ENTRY: &str = "clouds.yaml";
const BUNDLE_ENTRY: &str = "ca-bundle.pem";
const CLOUDS_FOLDER: &str = "/etc/openstack/secret";
const TRUST_FOLDER: &str = "/etc/pki/ca-trust/extracted/pem";

pub const COMPONENT: Declaration =
    Declaration::new(NAME, plan).only_if(|config| config.is(PlatformKind::OpenStack));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let platform = cx.spec.platform.openstack.as_ref();
    let identity = platform
        .and_then(|platform| platform.identity_ref.clone())
        .unwrap_or_default();
    require(
        "spec.platform.openstack.identityRef",
        &[
            ("name", &identity.name),
            ("cloudName", &identity.cloud_name),
        ],
    )?;
    let id = kinds::SECRET.named(&identity.name);
    let secret = cx.live.get::<()>(&id);
    let entries = secret
        .with_context(|| format!("{id} does not exist"))?
        .data();
    let text = |key: &str| {
        let text = entries
            .get(key)
            .map(|bytes| str::from_utf8(bytes))
            .transpose();
        text.with_context(|| format!("{key} of {id} is not UTF-8"))
    };
    let bundle = text("cacert")?;
    let config = cloud_config(
        cx,
        text(CONFIG_ENTRY)?.unwrap_or_default(),
        &identity,
        bundle.is_some(),
    )?;
    let mut files = vec![(CONFIG_ENTRY, config.as_str())];
    files.extend(bundle.map(|bundle| (BUNDLE_ENTRY, bundle)));
    parts.add(config_map(CONFIG, &files));
    parts.add(config_map(
        TRUST,
        &[(BUNDLE_ENTRY, bundle.unwrap_or_default())],
    ));

    let only = |volume: Volume, name: &str, entry: &str| volume.named(name).item(entry, entry);
    let manager = Container::new(MANAGER, cx.image(NAME))
        .command("/usr/bin/openstack-cloud-controller-manager")
        .args("--cloud-provider=openstack --cloud-config=$(CLOUD_CONFIG) --cluster-name=$(OCP_INFRASTRUCTURE_NAME)")
        .args("--use-service-account-credentials=false --bind-address=127.0.0.1 --v=1")
        .flag("kubeconfig", KUBECONFIG)
        .env("CLOUD_CONFIG", format!("/etc/openstack/config/{CONFIG_ENTRY}"))
        .env("OCP_INFRASTRUCTURE_NAME", &cx.spec.infra_id)
        .mount_read_only(kubeconfig(), KUBECONFIG_FOLDER)
        .mount_read_only(only(Volume::config_map(CONFIG), "cloud-config", CONFIG_ENTRY), "/etc/openstack/config")
        .mount_read_only(only(Volume::secret(&identity.name), "secret-occm", CLOUDS_ENTRY), CLOUDS_FOLDER)
        .when(bundle.is_some(), |manager| {
            manager.mount_read_only(only(Volume::config_map(TRUST), "trusted-ca", BUNDLE_ENTRY), TRUST_FOLDER)
        })
        .requests("200m", "50Mi");
    parts.workload(
        Workload::single(cx, with_openshift_flags(manager))
            .select_by("k8s-app", NAME)
            .select_by(
                "infrastructure.openshift.io/cloud-controller-manager",
                "OpenStack",
            )
            .recreate(),
    );
    Ok(())
}

/// Ours come after the user's own settings, and so win.
fn cloud_config(
    config: &Config,
    users: &str,
    identity: &OpenStackIdentity,
    has_bundle: bool,
) -> anyhow::Result<String> {
    let (clouds, bundle) = (
        format!("{CLOUDS_FOLDER}/{CLOUDS_ENTRY}"),
        format!("{TRUST_FOLDER}/{BUNDLE_ENTRY}"),
    );
    let mut global = vec![
        ("use-clouds", "true"),
        ("clouds-file", &clouds),
        ("cloud", &identity.cloud_name),
    ];
    global.extend(has_bundle.then_some(("ca-file", bundle.as_str())));

    let platform = config.spec.platform.openstack.as_ref();
    let external =
        platform.and_then(|platform| unless_empty(&platform.external_network.as_ref()?.id));
    let mut balancer = vec![("max-shared-lb", "1"), ("manage-security-groups", "true")];
    balancer.extend(external.map(|id| ("floating-network-id", id)));

    let machines: Vec<_> = config
        .network
        .machines
        .iter()
        .map(ToString::to_string)
        .collect();
    let sections = [
        ini::section("Global", &global)?,
        ini::section("LoadBalancer", &balancer)?,
        ini::section("Networking", &[("address-sort-order", &machines.join(","))])?,
    ];
    let line_break = if users.is_empty() || users.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    Ok(format!("{users}{line_break}{}", sections.join("\n")))
}
