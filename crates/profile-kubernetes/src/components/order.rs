//! The times when workloads move in another order than at a start.

use hostplane_engine::{Component, Patch};

use super::{
    Observed, WORKLOADS, api_server, controller_manager, etcd, guest, ignition, scheduler,
};

/// Which workloads are to have pods.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Running {
    All,
    OnlyEtcd,
    Nothing,
}

/// etcd, the API server, the others, and last the add-ons. Nothing may be newer than what it is a client of.
pub fn upgrade(components: &mut [Component]) {
    for component in components
        .iter_mut()
        .filter(|component| component.workload().is_some())
    {
        match component.name {
            ignition::NAME => component.needs.push(api_server::NAME),
            guest::NAME => component
                .needs
                .extend([controller_manager::NAME, scheduler::NAME]),
            _ => {}
        }
    }
}

/// No replicas, whether or not the pods are healthy. etcd goes last, since an API server cannot end cleanly without it.
pub fn stop(components: &mut [Component], running: Running, observed: &Observed) {
    for component in components {
        let Some(workload) = component.workload().cloned() else {
            continue;
        };
        component.needs.retain(|needed| !WORKLOADS.contains(needed));
        if component.name == etcd::NAME && running == Running::OnlyEtcd {
            continue;
        } else if component.name == etcd::NAME && observed.api_server_runs {
            component.wait_for(format!("{} to stop", api_server::NAME));
        }
        for manifest in component.manifests_mut().filter(|one| one.id == workload) {
            manifest.merge(Patch::new().replicas(0));
        }
    }
}
