//! While keys or addresses are being replaced: a pod on each Node whose kubelet has yet to follow.

use hostplane_api::succession::{
    Handover, INSTRUCTIONS_ENTRY, Instructions, Keys, NodeAuthorities, REKEY_KUBELET as NAME,
    REKEYED,
};
use hostplane_api::upkeep::rotated;
use hostplane_control_plane::certificates::{CA, CLUSTER_SIGNER, KUBELET_SIGNER, ROOT, Signer};
use hostplane_engine::{Component, Lister, Manifest, Mount, kinds, to_json};
use hostplane_objects::{Container, Volume, k8s};
use hostplane_runtime::links;

use super::add_on::add_on;
use super::workload::{on_every_node, system_pod};

const FOLDER: &str = "/etc/rekey-kubelet";

pub fn plan(home: &dyn Lister) -> Component {
    let told = home.text(
        &kinds::CONFIG_MAP.named(rotated::CONFIG_MAP),
        Handover::ENTRY,
    );
    let handover = Handover::read(told.ok().as_deref());
    let id = handover.id();
    add_on(
        NAME,
        id.as_ref().map(|_| &handover.image),
        |component, image| {
            let part = handover
                .parts
                .get(&Keys::Authorities)
                .filter(|part| part.concerns_nodes());
            let authorities = part
                .map(|_| authorities(home))
                .transpose()
                .unwrap_or_else(|error| {
                    component.wait_for(format!("the authorities: {error}"));
                    None
                });
            let instructions = Instructions {
                id: id.clone().unwrap_or_default(),
                authorities,
                addresses: (handover.addresses.as_ref())
                    .filter(|one| one.part.concerns_nodes())
                    .map(|one| one.to.clone()),
            };
            let entries = [(
                INSTRUCTIONS_ENTRY.into(),
                to_json(&instructions).to_string().into(),
            )];
            component.add(Manifest::with_data(
                kinds::CONFIG_MAP,
                NAME,
                &entries.into(),
            ));

            let pod = system_pod(container(image)).token(false);
            let pod = pod.change(|spec| spec.affinity = Some(unless_labelled(instructions.id)));
            let mount = Mount {
                source: kinds::CONFIG_MAP.named(NAME),
                reloaded: false,
            };
            // A Node that is off must hold up no other.
            component.add(on_every_node(NAME, pod, vec![mount]).rolling(None, "100%"));
        },
    )
}

fn authorities(home: &dyn Lister) -> anyhow::Result<NodeAuthorities> {
    let of = |signer: Signer| home.text(&signer.id(), CA.certificate);
    Ok(NodeAuthorities {
        root: of(ROOT)?,
        kubelet_signer: of(KUBELET_SIGNER)?,
        cluster_signer: of(CLUSTER_SIGNER)?,
    })
}

/// AppArmor and SELinux let no confined container talk to systemd.
fn container(image: &str) -> Container {
    // Otherwise it would keep the volumes of other pods mounted.
    let following = k8s::VolumeMount {
        mount_propagation: Some("HostToContainer".into()),
        ..Default::default()
    };
    let folders = [
        ("config", "/etc/kubernetes"),
        ("state", "/var/lib/kubelet"),
        ("systemd", "/run/systemd"),
    ];
    Container::new(NAME, image)
        .command_list([&links::path(links::CONTROL_PLANE_OPERATOR), NAME])
        .flag("instructions", format!("{FOLDER}/{INSTRUCTIONS_ENTRY}"))
        .mount_read_only(Volume::config_map(NAME), FOLDER)
        .with(folders, |container, (name, path)| {
            container.mount_as(
                Volume::host_path(name, path, "Directory"),
                path,
                following.clone(),
            )
        })
        .log_as_termination_message()
        .requests("1m", "16Mi")
        .privileged()
        .security(|context| (context.run_as_user, context.run_as_group) = (Some(0), Some(0)))
}

fn unless_labelled(id: String) -> k8s::Affinity {
    let lacks = k8s::NodeSelectorRequirement {
        key: REKEYED.into(),
        operator: "NotIn".into(),
        values: Some(vec![id]),
    };
    let term = k8s::NodeSelectorTerm {
        match_expressions: Some(vec![lacks]),
        match_fields: None,
    };
    let required = k8s::NodeSelector {
        node_selector_terms: vec![term],
    };
    k8s::Affinity {
        node_affinity: Some(k8s::NodeAffinity {
            required_during_scheduling_ignored_during_execution: Some(required),
            ..Default::default()
        }),
        ..Default::default()
    }
}
