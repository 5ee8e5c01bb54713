use hostplane_api::FieldError;
use hostplane_control_plane::certificates::{SCHEDULER_CLIENT, SCHEDULER_SERVER};
use hostplane_engine::{Component, ComponentName};
use hostplane_release::Image;

use super::server_client::ServerClient;
use crate::workload::{Files, Flags, Requests};
use crate::{Config, Observed};

pub const NAME: ComponentName = ComponentName("kube-scheduler");

pub fn plan(config: &Config, observed: &Observed) -> Result<Component, FieldError> {
    let program = ServerClient {
        name: NAME,
        image: Image::Scheduler,
        port: 10259,
        client: SCHEDULER_CLIENT,
        server: SCHEDULER_SERVER,
        requests: Requests {
            cpu: "10m",
            memory: "48Mi",
        },
        flags: Flags::default(),
        files: Files::default(),
    };
    program.plan(config, observed)
}
