//! One cluster from `up` to `down --purge`. A start is too slow to repeat, so the steps share it.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::chaos::{self, Patient, faults, publishing, recoveries, restores, upkeep};
use super::cluster::{Cluster, Kubectl, names_in};
use super::host::{self, Footprint};
use super::{helm, import, machines, node_ports, settings, workers, workloads};
use crate::support::{assert_contains, error_of, needs_root};

const NAMESPACE: &str = "clusters-example";
const SECRET_VALUE: &str = "known-only-to-the-api-server";

#[test]
fn a_hosted_cluster_lives_from_up_to_purge() {
    needs_root!();
    let untouched = host::settings();
    let cluster = Cluster::new();
    let (management, hosted) = (
        cluster.kubectl("management", NAMESPACE),
        cluster.kubectl("example", "default"),
    );

    assert_contains(cluster.succeeds(&["up"]), "Both clusters are ready");
    assert!(workers::is_ready(&hosted, "worker-1"));
    status_shows_both_clusters_and_the_worker(&cluster);
    node_ports::dials_that_were_refused_fail_no_later_one(&cluster);
    workloads::a_deployment_runs_on_the_worker(&hosted);
    workers::a_pools_label_taint_and_file_reach_its_workers(&cluster, &hosted);

    // Meanwhile their bootstrap credential runs out.
    machines::each_runs_its_pods_under_systemd(&cluster, &hosted);
    machines::pods_reach_each_other(&hosted);
    machines::a_second_run_of_the_script_restarts_nothing(&cluster);
    workloads::a_pod_reaches_the_api_with_its_service_account(&hosted);
    workloads::logs_and_port_forward_work(&hosted);
    workloads::the_api_server_has_no_direct_way_to_the_worker(&cluster, &hosted);
    workloads::a_webhooks_url_is_dialled_by_a_worker(&management, &hosted);
    workers::a_worker_runs_the_kubelet_that_it_downloaded_and_sees_no_key_of_the_host(&cluster);
    workers::a_failed_add_node_says_why_and_leaves_nothing(&cluster);
    a_hosted_secret_is_encrypted_on_the_volume(&cluster, &management, &hosted);
    no_image_has_a_shell(&management);
    no_node_has_a_way_out(&cluster);
    assert_eq!(host::settings(), untouched);
    // Before the restart, which would have ignition-server build every payload anew.
    workers::a_node_joins_after_the_first_credential_has_expired(&cluster, &hosted);
    workers::remove_node_leaves_nothing(&cluster, &hosted, "worker-5");

    a_second_up_restarts_nothing(&cluster, &management);
    down_and_up_keep_data_keys_and_workers(&cluster, &management, &hosted);
    machines::leaving_ends_every_pod(&cluster);
    for name in ["worker-3", "worker-4"] {
        cluster.succeeds(&["remove-node", name]);
    }

    let (issuer, patch) = settings::prepare(&cluster);
    let three = Patient::create_with(&cluster, "three", &chaos::release(&cluster), true, &patch);
    a_second_cluster_has_its_own_worker_and_the_same_pod_network(&three, &hosted);
    settings::the_api_server_follows_the_spec(&three, &issuer);
    settings::a_worker_pulls_through_a_mirror(&three, "worker-3");
    settings::a_node_without_a_pod_network_is_shown_with_that_cause(&three, "worker-3");
    three_members_lose_no_write(&three);
    deleting_a_cluster_leaves_no_namespace_and_keeps_its_backups(&three);
    a_leaked_kubeconfig_is_revoked(&cluster);
    publishing::all_traffic_passes_through_one_load_balancer(&cluster);
    let example = Patient::named(&cluster, "example");
    upkeep::a_mistyped_flag_stops_no_member(&example);
    upkeep::it_grows_and_may_share_a_node_in_one_edit(&example);
    import::a_kubeadm_cluster_keeps_its_data_and_its_clients(&cluster);
    helm::the_chart_comes_and_goes_and_restarts_no_pod_of_a_cluster(&example);

    let footprint = Footprint::of(&cluster);
    cluster.succeeds(&["down", "--purge"]);
    footprint.assert_gone();
    assert!(!cluster.dir.exists());
    assert_eq!(host::settings(), untouched);
}

fn status_shows_both_clusters_and_the_worker(cluster: &Cluster) {
    let status = cluster.succeeds(&["status"]);
    let worker = "Worker worker-1 of clusters/example, pool example: ready";
    for part in [
        worker,
        "Cluster management: ready",
        "Cluster example: ready",
        "https://127.0.0.1:",
        "kubelet",
    ] {
        assert_contains(&status, part);
    }
}

fn a_hosted_secret_is_encrypted_on_the_volume(
    cluster: &Cluster,
    management: &Kubectl,
    hosted: &Kubectl,
) {
    hosted.run(&format!(
        "create secret generic sealed --from-literal=value={SECRET_VALUE}"
    ));
    hosted.run("create configmap open --from-literal=value=stored-in-the-clear");

    let claim = management.get("persistentvolumeclaim data-etcd-0");
    let volume = cluster
        .dir
        .join("volumes")
        .join(claim["spec"]["volumeName"].as_str().unwrap());
    let holds = |pattern: &str| {
        let mut grep = Command::new("grep");
        grep.env("LC_ALL", "C").args([
            "--quiet",
            "--recursive",
            "--null-data",
            "--perl-regexp",
            pattern,
        ]);
        grep.arg(&volume).status().unwrap().success()
    };
    assert!(holds("stored-in-the-clear"), "this is not etcd's volume");
    assert!(holds(
        "(?s)/secrets/default/sealed.{1,32}k8s:enc:aescbc:v1:"
    ));
    assert!(!holds(SECRET_VALUE));
}

fn no_image_has_a_shell(management: &Kubectl) {
    let pods = management.list("pods");
    assert!(pods.len() >= 6, "six components should run");
    for pod in pods {
        let name = pod["metadata"]["name"].as_str().unwrap();
        for (shell, complaint) in [
            ("sh", "executable file not found"),
            ("/bin/sh", "no such file"),
        ] {
            assert_contains(
                error_of(&mut management.command(&format!("exec {name} -- {shell}"))),
                complaint,
            );
        }
    }
}

fn no_node_has_a_way_out(cluster: &Cluster) {
    // The host has no new interface, so every veth ends in a pod or in another node.
    for (node, pid) in cluster.pids() {
        for link in host::links_of(pid)
            .iter()
            .filter(|link| !link.starts_with("veth"))
        {
            let known = ["lo", "nodes", "hosted1", "eth0"];
            assert!(
                known.contains(&link.as_str()) || link.starts_with("worker"),
                "{node} has {link}"
            );
        }
    }
}

fn a_second_up_restarts_nothing(cluster: &Cluster, management: &Kubectl) {
    let state = || {
        let workloads =
            "get deployments,statefulsets --output=jsonpath={.items[*].metadata.generation}";
        (
            cluster.pids(),
            management.run(workloads),
            management.run("get pods --output=name"),
        )
    };
    let before = state();
    cluster.succeeds(&["up"]);
    assert_eq!(state(), before);
}

fn down_and_up_keep_data_keys_and_workers(
    cluster: &Cluster,
    management: &Kubectl,
    hosted: &Kubectl,
) {
    let key_record = || {
        management.get("hostedcontrolplane example")["metadata"]["annotations"]["hostplane.dev/keys"].clone()
    };
    let (keys, record) = (private_files(cluster), key_record());
    let server = |kubectl: &Kubectl| {
        kubectl.run("config view --output=jsonpath={.clusters[0].cluster.server}")
    };
    let servers = (server(management), server(hosted));
    let identities = || machines::WORKERS.map(|(name, _)| workers::identity(cluster, hosted, name));
    let (joined, boots) = (identities(), machines::boot_ids(hosted));

    let footprint = Footprint::of(cluster);
    cluster.succeeds(&["down"]);
    footprint.assert_gone();
    cluster.fails(&["status"], "is stopped");

    let (authority, aside) = (
        cluster.dir.join("pki/ca.key"),
        cluster.scratch.path().join("ca.key"),
    );
    fs::rename(&authority, &aside).unwrap();
    cluster.fails(&["up"], "ca.key is missing");
    fs::rename(&aside, &authority).unwrap();

    let _squatter = TcpListener::bind(servers.1.trim_start_matches("https://")).unwrap();
    cluster.succeeds(&["up"]);
    assert_eq!(server(management), servers.0, "a free port is used again");
    assert_ne!(
        server(hosted),
        servers.1,
        "a port that is taken is replaced"
    );
    assert!(private_files(cluster) == keys, "a key was made again");
    assert!(record.is_string() && key_record() == record);
    let stored = hosted.run("get secret sealed --output=go-template={{.data.value|base64decode}}");
    assert_eq!(stored, SECRET_VALUE);
    assert!(identities() == joined, "a worker was provisioned again");
    machines::each_is_back_after_a_reboot(hosted, &boots);
}

/// The content of `pki/`, after checking that it and the kubeconfigs are closed to others.
fn private_files(cluster: &Cluster) -> BTreeMap<String, Vec<u8>> {
    let keys: Vec<_> = names_in(&cluster.dir.join("pki"))
        .iter()
        .map(|name| format!("pki/{name}"))
        .collect();
    for name in keys
        .iter()
        .map(String::as_str)
        .chain(["management.kubeconfig", "example.kubeconfig"])
    {
        assert_eq!(
            fs::metadata(cluster.dir.join(name))
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600,
            "{name}"
        );
    }
    keys.into_iter()
        .map(|name| (name.clone(), fs::read(cluster.dir.join(name)).unwrap()))
        .collect()
}

/// A few of the events of `make chaos`. How long the API is away is not judged here.
fn three_members_lose_no_write(three: &Patient) {
    let tolls = [
        upkeep::every_member_is_defragmented(three),
        faults::the_etcd_leader_is_killed(three),
        faults::a_volume_is_wiped(three),
        restores::it_is_restored_under_a_running_worker(three, "worker-3"),
        recoveries::a_restore_is_undone(three),
        recoveries::two_volumes_are_lost(three),
    ];
    assert!(tolls.iter().all(|toll| toll.lost == 0), "{tolls:?}");
    upkeep::a_dump_holds_no_secret(three);
}

fn a_leaked_kubeconfig_is_revoked(cluster: &Cluster) {
    let example = Patient::named(cluster, "example");
    example.fetch_kubeconfig();
    upkeep::a_rotated_out_admin_is_refused(&example);
}

fn a_second_cluster_has_its_own_worker_and_the_same_pod_network(
    patient: &Patient,
    example: &Kubectl,
) {
    let (cluster, three) = (patient.local, &patient.hosted);
    workers::wait_for_user_data(&cluster.kubectl("management", "clusters"), "three");
    let user_data = || patient.manage("user-data NAME");
    let revoked = user_data();
    patient.manage("rotate NAME join");
    assert_ne!(user_data(), revoked);
    cluster.succeeds(&["add-node", "three"]);

    assert_eq!(three.run("get nodes --output=name"), "node/worker-3\n");
    assert_eq!(
        three.get("node worker-3")["spec"]["podCIDR"],
        example.get("node worker-1")["spec"]["podCIDR"]
    );
    workloads::start_pod(three, "client", "worker-3");
    workloads::a_pod_reaches_the_api_with_its_service_account(three);
    workloads::the_service_answers_by_name(example, "far");

    let elsewhere = "get --raw=/readyz --server=https://10.250.0.1:6443";
    assert_contains(error_of(&mut three.command(elsewhere)), "Not a node port");
}

fn deleting_a_cluster_leaves_no_namespace_and_keeps_its_backups(three: &Patient) {
    let (cluster, clusters) = (three.local, &three.clusters);
    three.manage("delete cluster NAME --yes");
    clusters.eventually("lost the schedule", || clusters.list("cronjobs").is_empty());
    clusters.run("get secret/three-backup-key persistentvolumeclaim/backups");
    let left = clusters.run("get namespaces,hostedclusters,nodepools --output=name");
    assert!(
        left.contains("namespace/clusters-example") && !left.contains("three"),
        "{left}"
    );

    assert_contains(cluster.succeeds(&["status"]), "its cluster was deleted");
    cluster.succeeds(&["remove-node", "worker-3"]);
    assert!(!host::links_of(cluster.pid("management")).contains(&"hosted2".to_owned()));
}
