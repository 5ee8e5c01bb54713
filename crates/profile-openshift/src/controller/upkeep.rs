//! Hibernation and restores. Until one is asked for, they change nothing.

use hostplane_api::views::Scale;
use hostplane_control_plane::MANAGED_BY;
use hostplane_control_plane::controller::hibernation::{self, Running};
use hostplane_control_plane::controller::restores::{self, Told};
use hostplane_control_plane::controller::{pods, restoring};
use hostplane_control_plane::names::ETCD;
use hostplane_engine::{Component, ComponentName, Desired, Live, Namespace, Patch, kinds};

use crate::components;
use crate::plan::Plan;

/// On the Deployment of an operand that we have stopped: the replicas that it had.
const REPLICAS: &str = "hostplane.dev/stopped-replicas";

/// `Some` from the first restore on, unless that is deleted before it has changed any data.
pub fn restores(namespace: Namespace) -> Option<Told> {
    let told = restoring::to_tell(namespace);
    (told != Told::default() || !restores::all(namespace).is_empty()).then_some(told)
}

pub fn fit(plan: &mut Plan, running: Running, namespace: Namespace) {
    if running != Running::All {
        for component in &mut plan.components {
            // What it mounts may come only with the API server.
            let is_new = component.workload().is_some_and(|id| !namespace.has(id));
            if is_new && component.name != ETCD {
                component.wait_for("the cluster to wake, or its restore to end");
            }
        }
        let writer = hibernation::running_writer(namespace);
        hibernation::stop(&mut plan.components, running, writer);
        for record in &mut plan.records {
            record.awaited_operands = running.why_not_rolled_out();
        }
    }
    let step = |operand| scale(&operand, running, namespace);
    plan.components.push(Component {
        actions: operands(namespace).filter_map(step).collect(),
        ..Component::new(ComponentName("operands"))
    });
}

/// The workloads that have a pod, or may get one.
pub fn running(namespace: Namespace) -> impl Iterator<Item = String> {
    let own = components::names().filter(move |name| pods::runs(namespace, *name));
    let has_pods = |one: &Live<Scale>| one.spec.replicas > 0 || one.status.replicas > 0;
    let others = std::iter::once_with(move || operands(namespace)).flatten();
    let others = others.filter(has_pods).map(|one| one.name().to_owned());
    own.map(|name| name.0.to_owned()).chain(others)
}

/// What the guest's operators run in the namespace. They would not stop it, since they are stopped themselves.
fn operands(namespace: Namespace) -> impl Iterator<Item = Live<Scale>> {
    let mut names = namespace.names(kinds::DEPLOYMENT);
    names.retain(|name| components::names().all(|own| own.0 != name));
    let found = move |name| namespace.get::<Scale>(&kinds::DEPLOYMENT.named(name));
    names.into_iter().filter_map(found).filter(|deployment| {
        let manager = deployment.label(MANAGED_BY.0);
        manager.is_some_and(|manager| manager != MANAGED_BY.1)
            || components::operands().any(|name| name == deployment.name())
    })
}

fn scale(operand: &Live<Scale>, running: Running, namespace: Namespace) -> Option<Desired> {
    let (replicas, before) = (operand.spec.replicas, operand.annotation(REPLICAS));
    let patch = match (running, before) {
        (Running::All, Some(before)) if pods::has_ready_api_server(namespace) => {
            let patch = Patch::new().annotation(REPLICAS, None);
            patch.replicas(before.parse().unwrap_or(1).max(replicas))
        }
        (Running::OnlyEtcd | Running::Nothing, _) if replicas > 0 => {
            let patch = Patch::new().annotation(REPLICAS, replicas.to_string().as_str());
            patch.replicas(0)
        }
        _ => return None,
    };
    Some(Desired::if_present(operand.id()).always(patch))
}
