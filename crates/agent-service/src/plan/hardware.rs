//! What a machine must have for each role.

use hostplane_api::without_nulls;
use hostplane_engine::to_json;
use serde::Serialize;

#[derive(Default, Serialize)]
struct Requirements {
    version: &'static str,
    match_type: Option<&'static str>,
    master: Option<Machine>,
    arbiter: Option<Machine>,
    worker: Option<Machine>,
    /// The one node of a cluster that has no other.
    sno: Option<Machine>,
    #[serde(rename = "edge-worker")]
    edge_worker: Option<Machine>,
}

#[derive(Default, Serialize)]
struct Machine {
    cpu_cores: u32,
    ram_mib: Option<u32>,
    disk_size_gb: Option<u32>,
    installation_disk_speed_threshold_ms: Option<u32>,
    network_latency_threshold_ms: Option<u32>,
    packet_loss_percentage: Option<u32>,
}

impl Machine {
    fn new(cpu_cores: u32, ram_gib: u32, disk_gb: u32) -> Self {
        Self {
            cpu_cores,
            ram_mib: Some(ram_gib * 1024),
            disk_size_gb: Some(disk_gb),
            installation_disk_speed_threshold_ms: Some(10),
            ..Self::default()
        }
    }

    fn connected(self, latency_ms: u32, loss_percent: u32) -> Self {
        Self {
            network_latency_threshold_ms: Some(latency_ms),
            packet_loss_percentage: Some(loss_percent),
            ..self
        }
    }
}

/// As JSON with sorted keys. The text is hashed, so any change of it restarts the service.
pub fn requirements() -> String {
    let usual = Requirements {
        version: "default",
        match_type: None,
        master: Some(Machine::new(4, 16, 100).connected(100, 0)),
        arbiter: Some(Machine::new(2, 8, 50).connected(1000, 0)),
        worker: Some(Machine::new(2, 8, 100).connected(1000, 10)),
        sno: Some(Machine::new(8, 16, 100)),
        edge_worker: Some(Machine::new(2, 8, 15)),
    };
    let newer = Requirements {
        version: "4.22",
        match_type: Some("min_version"),
        sno: Some(Machine {
            cpu_cores: 4,
            ..Machine::default()
        }),
        ..Requirements::default()
    };
    without_nulls(to_json(&[usual, newer])).to_string()
}
