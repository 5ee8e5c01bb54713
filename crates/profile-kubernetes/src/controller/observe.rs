//! What the cache says about a control plane's surroundings.

use hostplane_api::FieldError;
use hostplane_api::join;
use hostplane_api::views::{Service, ServiceType};
use hostplane_api::workers::PoolSettings;
use hostplane_control_plane::annotations::exposure::{LOAD_BALANCER, LOAD_BALANCER_CLASS};
use hostplane_control_plane::annotations::{self, ESTABLISHED_KEYS};
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::controller::{hibernation, pods, restoring};
use hostplane_control_plane::oidc::AUTHORITY_ENTRY;
use hostplane_control_plane::{node_ports, sre_metrics};
use hostplane_engine::{Live, Namespace, ObjectId, kinds};

use super::addresses::{allocated_port, balancing_service, endpoint};
use super::{gateway, rotation, servers, spread, storage};
use crate::components::infrastructure::Entrance;
use crate::components::load_balancers::{FRONT, LoadBalancers};
use crate::components::{api_server, etcd, named_certificates};
use crate::config::{Publishing, Reference, Storage};
use crate::ways::{Way, Ways};
use crate::{Config, Observed};

pub fn for_plan(report: &Report, config: &Config) -> Observed {
    let (namespace, status) = (report.namespace, &report.status);
    let text =
        |id: &ObjectId, key| Some(namespace.get::<()>(id)?.entry_text(key).unwrap_or_default());
    let after = |prefix: String, kind| {
        namespace
            .names(kind)
            .iter()
            .filter_map(|name| name.strip_prefix(&prefix).map(String::from))
            .collect()
    };
    let authority = |(_, id): (_, ObjectId)| Some((id.clone(), text(&id, AUTHORITY_ENTRY)?));
    let mut observed = Observed {
        named_certificates: after(named_certificates::COPY.into(), kinds::SECRET),
        oidc_authorities: config.oidc_authorities().filter_map(authority).collect(),
        etcd_release: servers::etcd_release(namespace),
        pools: after(PoolSettings::config_map(""), kinds::CONFIG_MAP),
        pools_with_credentials: after(join::kubeconfig_of(""), kinds::SECRET),
        published_kubeconfig: status.kube_config.as_ref().map(|entry| entry.name.clone()),
        sre_metrics: text(&sre_metrics::config_map(), sre_metrics::ENTRY),
        load_balancers: load_balancers(namespace),
        etcd: storage::state(report),
        zone_spread: spread::of_zones(namespace, config),
        has_autoscalers: config.settings.may_autoscale && namespace.cluster.has(kinds::AUTOSCALER),
        is_upgrading: status
            .version
            .as_ref()
            .is_some_and(|version| *version != config.images.release.version),
        writer: hibernation::running_writer(namespace),
        ways: Ways::of(&report.object),
        for_restore: restoring::running(namespace, &config.annotations),
        ..Default::default()
    };
    observed.may_start_early = observed.for_restore.is_none()
        && !pods::runs(namespace, api_server::NAME)
        && is_etcd_launched(namespace, config, &observed.etcd);
    rotation::observe(report, config, &mut observed);
    let recorded = node_ports::recorded(&report.object);
    for (entrance, publishing) in Entrance::published(config) {
        let found = endpoint(namespace, entrance, publishing, config.gateway().is_some());
        observed
            .endpoints
            .extend(found.map(|endpoint| (entrance, endpoint)));
        let port =
            allocated_port(namespace, entrance).or(recorded.get(&entrance.service().name).copied());
        observed
            .node_ports
            .extend(port.map(|port| (entrance, port)));
    }
    let wanted = Way::wanted(config, &observed);
    if let Some(Ways { told, .. }) = observed
        .ways
        .as_ref()
        .filter(|ways| !ways.told.leads_as(&wanted))
    {
        observed.endpoints.extend(told.endpoints.clone());
    }
    observed
}

fn is_etcd_launched(namespace: Namespace, config: &Config, state: &etcd::State) -> bool {
    // An API server gives up after 20 s. A download takes longer, and so may members that join in turn.
    let has_snapshot = matches!(
        config.storage,
        Storage::Managed {
            snapshot_url: Some(_),
            ..
        }
    );
    let is_slow = state.is_new && (has_snapshot || etcd::size(config) > 1);
    // With an address its name resolves. An earlier lookup would fail, and DNS servers remember that.
    let launched = pods::of(namespace, etcd::NAME).filter(|pod| {
        !pod.is_being_deleted() && pod.holds("Initialized") && !pod.status.pod_ip.is_empty()
    });
    !is_slow && launched.count() == usize::from(etcd::size(config))
}

pub fn unmet_requirements(report: &Report, config: &Config) -> Vec<FieldError> {
    let namespace = report.namespace;
    let missing = config.references().into_iter().filter_map(
        |Reference {
             field,
             object: id,
             entries,
         }| {
            let Some(live) = namespace.get::<()>(&id) else {
                return Some(FieldError::new(field, format!("{id} does not exist")));
            };
            let data = live.data();
            let absent = entries
                .iter()
                .find(|entry| data.get(**entry).is_none_or(Vec::is_empty))?;
            Some(FieldError::new(
                field,
                format!("{id} has no entry {absent}"),
            ))
        },
    );
    let is_managed = matches!(config.storage, Storage::Managed { .. });
    let of_etcd = is_managed
        .then(|| storage::obstacle(report, config))
        .flatten();
    missing
        .chain(of_etcd)
        .chain(hibernation::obstacle(namespace, &config.annotations))
        .chain(rotation::missing_plugin(report, config))
        .chain(Ways::of(&report.object).and_then(|ways| ways.check(config).err()))
        .chain(moved_addresses(report, config))
        .chain(changed_class(namespace, config))
        .chain(gateway::taken_host(namespace, config))
        .collect()
}

fn load_balancers(namespace: Namespace) -> LoadBalancers {
    let ids = Entrance::ALL.map(Entrance::service).into_iter();
    let services = (ids.chain([kinds::SERVICE.named(FRONT)]))
        .filter_map(|id| namespace.get::<Service>(&id))
        .filter(|service| service.spec.exposure == ServiceType::LoadBalancer);
    let class = |service: Live<Service>| {
        (
            service.name().into(),
            service.into_view().spec.load_balancer_class,
        )
    };
    LoadBalancers(services.map(class).collect())
}

/// A load balancer's address is in every kubeconfig and on every worker, and cannot be had back.
fn moved_addresses(report: &Report, config: &Config) -> Option<FieldError> {
    let is_single = balancing_service(report.namespace, Entrance::ApiServer)?.name() == FRONT;
    let wants_single = load_balancers(report.namespace).are_shared(config);
    let has_names = Entrance::published(config).all(|(_, way)| way.hostname().is_some());
    let keeps_one = matches!(config.api_server, Publishing::LoadBalancer { .. });
    let is_in_use = report.object.annotation(ESTABLISHED_KEYS).is_some();
    let problem =
        "the cluster's addresses would change; that takes a loadBalancer.hostname for each service";
    (is_single != wants_single && keeps_one && is_in_use && !has_names)
        .then(|| FieldError::new(annotations::field(LOAD_BALANCER), problem))
}

fn changed_class(namespace: Namespace, config: &Config) -> Option<FieldError> {
    let wanted = config.annotations.exposure.load_balancer_class.as_ref()?;
    let mut present = load_balancers(namespace).0.into_iter();
    let (service, _) = present.find(|(_, class)| class.as_ref() != Some(wanted))?;
    let problem = format!(
        "Service {service} has another class, which cannot change; delete it to get a new load balancer and address"
    );
    Some(FieldError::new(
        annotations::field(LOAD_BALANCER_CLASS),
        problem,
    ))
}
