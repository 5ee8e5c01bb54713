//! The virtual machine instance: its size, its devices, and where it may run.

use hostplane_api::control_plane::Empty;
use k8s_openapi::api::core::v1::{
    Affinity, PodAffinityTerm, PodAntiAffinity, TopologySpreadConstraint, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::objects::{
    Amounts, Cpu, Devices, Disk, DiskTarget, Domain, HostDevice, Instance, Interface, Memory,
    Multus, Network, Resources, Volume,
};
use super::settings::{Multiqueue, Pool, QosClass};
use super::{POOL_NAME, ROOT_DISK};
use crate::templates::template::ByName;

const HOST: &str = "kubernetes.io/hostname";

pub fn plan<'a>(pool: &'a Pool, name: &str, spreads: bool) -> Instance<'a> {
    let default = pool.attach_default_network.then(|| Network {
        name: "default".into(),
        pod: Some(Empty {}),
        multus: None,
    });
    let additional = pool
        .additional_networks
        .iter()
        .zip(1..)
        .map(|(network, number)| Network {
            name: format!("iface{number}_{}", network.name.replace('/', "-")),
            pod: None,
            multus: Some(Multus {
                network_name: &network.name,
            }),
        });
    let networks = Vec::from_iter(default.into_iter().chain(additional));
    Instance {
        domain: domain(pool, &networks),
        networks,
        volumes: [Volume {
            name: ROOT_DISK,
            data_volume: ByName { name: ROOT_DISK },
        }],
        node_selector: (!pool.node_selector.is_empty()).then_some(&pool.node_selector),
        topology_spread_constraints: spreads.then(|| [spread(name)]),
        affinity: (!spreads).then(|| apart(name)),
    }
}

fn domain<'a>(pool: &'a Pool, networks: &[Network]) -> Domain<'a> {
    let interface = |network: &Network| Interface {
        name: network.name.clone(),
        bridge: Empty {},
    };
    let host_devices = pool.devices().zip(1..).map(|(device, number)| HostDevice {
        name: format!("hostdevice-{number}"),
        device_name: device,
    });
    let devices = Devices {
        disks: [Disk {
            name: ROOT_DISK,
            disk: DiskTarget { bus: "virtio" },
        }],
        interfaces: networks.iter().map(interface).collect(),
        network_interface_multiqueue: (pool.network_interface_multiqueue == Multiqueue::Enable)
            .then_some(true),
        host_devices: host_devices.collect(),
    };
    let (memory, cores) = (
        &pool.compute.memory,
        Some(pool.compute.cores).filter(|cores| *cores > 0),
    );
    if pool.compute.qos_class == QosClass::Guaranteed {
        let amounts = Some(Amounts {
            memory: Some(memory.clone()),
            cpu: cores.map(|cores| cores.to_string()),
            storage: None,
        });
        return Domain {
            resources: Resources {
                requests: amounts.clone(),
                limits: amounts,
            },
            memory: None,
            cpu: None,
            devices,
        };
    }
    Domain {
        // Patches that were written for HyperShift count on `resources` being there.
        resources: Resources::default(),
        memory: Some(Memory { guest: memory }),
        cpu: cores.map(|cores| Cpu { cores }),
        devices,
    }
}

fn spread(pool: &str) -> TopologySpreadConstraint {
    TopologySpreadConstraint {
        max_skew: 1,
        topology_key: HOST.into(),
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(LabelSelector {
            match_labels: Some([(POOL_NAME.into(), pool.into())].into()),
            match_expressions: None,
        }),
        ..Default::default()
    }
}

fn apart(pool: &str) -> Affinity {
    let peers = LabelSelectorRequirement {
        key: POOL_NAME.into(),
        operator: "In".into(),
        values: Some(vec![pool.into()]),
    };
    let pod_affinity_term = PodAffinityTerm {
        topology_key: HOST.into(),
        label_selector: Some(LabelSelector {
            match_expressions: Some(vec![peers]),
            match_labels: None,
        }),
        ..Default::default()
    };
    let preferred = vec![WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term,
    }];
    Affinity {
        pod_anti_affinity: Some(PodAntiAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(preferred),
            ..Default::default()
        }),
        ..Default::default()
    }
}
