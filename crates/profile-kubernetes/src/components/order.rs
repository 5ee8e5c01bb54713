//! The order in which workloads start, and move to a new release.

use hostplane_engine::Component;

use super::{api_server, controller_manager, etcd, etcd_pki, guest, ignition, scheduler};

/// The API server starts beside etcd, and waits for it by itself. A kubelet would take two more
/// seconds to report etcd as ready.
pub fn start_early(components: &mut [Component]) {
    let server = components
        .iter_mut()
        .filter(|one| one.name == api_server::NAME);
    for needed in server.flat_map(|server| &mut server.needs) {
        if *needed == etcd::NAME {
            *needed = etcd_pki::NAME;
        }
    }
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
