//! The order in which workloads move to a new release.

use hostplane_engine::Component;

use super::{api_server, controller_manager, guest, ignition, scheduler};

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
