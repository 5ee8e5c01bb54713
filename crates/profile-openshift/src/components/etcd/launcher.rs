//! A member under `etcd-member`, which does the work of a restore. Its data stays where HyperShift's pods have it.

use hostplane_api::member::LAUNCHER;
use hostplane_control_plane::controller::restores::Told;
use hostplane_control_plane::launcher;
use hostplane_engine::Rollout;
use hostplane_objects::{Container, Probe, Volume};

use super::pod::{self, CA, CLIENT, VOLUME};
use super::{CLAIM, CLIENT_PORT, NAME, PEER_PORT};
use crate::context::Context;
use crate::workload::{self, Workload};

/// etcd has the launcher's usual one.
const HEALTH_PORT: u16 = 2384;
/// More than the launcher gives etcd to stop.
const GRACE_SECONDS: u16 = 75;

pub fn member(cx: &Context, told: &Told) -> Container {
    // Jobs are given these flags as they stand here, so none may refer to a variable.
    let each = |port| pod::url("etcd-{}", cx.namespace, port);
    let flags = [
        ("volume", VOLUME.into()),
        ("client-url", each(CLIENT_PORT)),
        ("peer-url", each(PEER_PORT)),
        ("token", cx.namespace.into()),
        ("health-addr", format!(":{HEALTH_PORT}")),
        ("cert-file", CLIENT.certificate()),
        ("key-file", CLIENT.key()),
        ("ca-file", CA.into()),
    ];
    let restores = told.settings().map(|(flag, _, numbers)| (flag, numbers));
    let flags = flags.into_iter().chain(restores);
    let flags = flags.map(|(flag, value)| format!("--{flag}={value}"));
    let settings = pod::certificates().into_iter().chain(pod::settings(cx));
    // The launcher decides these at each start.
    let settings = settings.filter(|(flag, _)| !["initial-cluster", "data-dir"].contains(flag));
    pod::knowing_itself(pod::server(cx))
        .command_list(launcher::running(flags, NAME))
        .with(settings, |etcd, (flag, value)| etcd.flag(flag, value))
        .env_field("POD_NAME", "metadata.name")
        .mount(Volume::existing(CLAIM), VOLUME)
        // It restarts a frozen etcd itself, and must stay while it waits for data.
        .liveness(Probe::http(HEALTH_PORT, "healthz").timeout(10).failures(6))
}

pub fn complete<'a>(set: Workload<'a>, told: &Told) -> Workload<'a> {
    let installer = Container::new(LAUNCHER, set.cx.own_image())
        .command_list(launcher::installing())
        .mount(workload::temporary(), "/tmp");
    set.init(installer)
        .grace_seconds(GRACE_SECONDS)
        .with(told.settings(), |set, (_, key, numbers)| {
            set.annotate(key, &numbers)
        })
        // A restore leaves one voter, which the others join when they can.
        .when(told.restore.is_some(), |set| {
            set.annotate_object(Rollout::ONE_IS_ENOUGH, "true")
        })
}
