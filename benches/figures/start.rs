//! A Kubernetes control plane on real pods: from its HostedCluster to its `/readyz`.

use std::time::{Duration, Instant};

use hostplane_engine::object::Fields;
use tokio::time::{sleep, timeout};

use crate::cluster::Cluster;
use crate::support::{DEADLINE, hostplane, stdout_of, wait_for};
use crate::table::{Table, Target, median};

const RUNS: usize = 5;

pub fn measure(table: &mut Table) {
    let local = Cluster::new();
    // Its own cluster, `example`, brings the images to the node.
    local.succeeds(&["up", "--nodes=0"]);
    let example = local
        .kubectl("management", "clusters")
        .get("hostedcluster example");
    let release = format!(
        "--release-image={}",
        example["spec"]["release"]["image"].text()
    );
    let manage = |words: &[&str]| {
        stdout_of(
            hostplane()
                .args(words)
                .arg("--kubeconfig")
                .arg(local.dir.join("management.kubeconfig")),
        )
    };
    let time = |run| {
        std::thread::sleep(Duration::from_secs(5));
        let (name, started) = (format!("run-{run}"), Instant::now());
        manage(&[
            "create",
            "cluster",
            &name,
            &release,
            "--address=10.250.0.1",
            "--no-wait",
        ]);
        let kubeconfig = wait_for("a kubeconfig", || {
            std::thread::sleep(Duration::from_secs(1));
            let printed = local.command(&["kubeconfig", &name]).output().unwrap();
            printed
                .status
                .success()
                .then(|| String::from_utf8(printed.stdout).unwrap())
        });
        hostplane_runtime::block_on(async { timeout(DEADLINE, until_ready(&kubeconfig)).await? })
            .unwrap();
        let time = started.elapsed().as_secs_f64();
        manage(&["hibernate", &name]);
        time
    };
    let times: Vec<_> = (0..RUNS).map(time).collect();
    let longest = times.iter().copied().fold(0.0, f64::max);
    table.row(
        "start: from a HostedCluster to /readyz, median, s",
        median(times),
        None,
        Target::AtMost(12.0),
    );
    table.row("start: the longest of them, s", longest, None, Target::None);
}

/// Through the node port, as a user's client goes.
async fn until_ready(kubeconfig: &str) -> anyhow::Result<()> {
    let client = hostplane_runtime::kube_client::from_yaml(kubeconfig, "bench").await?;
    loop {
        let request = client.request_text(http::Request::get("/readyz").body(Vec::new())?);
        if matches!(
            timeout(Duration::from_millis(500), request).await,
            Ok(Ok(_))
        ) {
            return Ok(());
        }
        sleep(Duration::from_millis(100)).await;
    }
}
