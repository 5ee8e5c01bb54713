//! Programs and registries that hang or fail.

use super::*;

/// The first hung program, and its own child.
fn hung_processes(site: &Site) -> Vec<String> {
    wait_for("a program to hang", || {
        let mut files = folders(site, "get-payload")
            .into_iter()
            .flat_map(|work| fs::read_to_string(work.join("tmp/pids")));
        let pids = files.find(|pids| pids.ends_with('\n'))?;
        Some(pids.lines().take(2).map(String::from).collect())
    })
}

fn is_running(pid: &String) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_hung_program_holds_up_no_other_pool_and_ends_with_the_server() {
    let site = site();
    let mut server = site.start_with(command(&site).arg("--program-timeout=1h"));
    let hung = site.add_token("hung", &CURRENT.image, "machine-config-server: hang", &[]);
    let processes = hung_processes(&site);

    let tokens =
        ["a", "b", "c"].map(|pool| (pool, site.add_token(pool, &CURRENT.image, pool, &[])));
    for (pool, token) in tokens {
        assert_eq!(
            file_in(&validated(&server.payload(&token)), "/mcc/custom.yaml"),
            pool
        );
    }
    assert!(processes.iter().all(is_running));
    assert_eq!(server.fetch(&hung).0, 511);

    assert!(server.process.end(Signal::TERM).success());
    wait_until("the programs to end", || !processes.iter().any(is_running));
    assert_eq!(folders(&site, ""), [] as [PathBuf; 0]);
}

#[test]
fn a_program_or_a_registry_that_hangs_is_given_up() {
    let (site, silent) = (site(), TcpListener::bind("127.0.0.1:0").unwrap());
    // On a slow machine a good step may miss these too. The next attempt follows.
    let _server =
        site.start_with(command(&site).args(["--program-timeout=2s", "--download-timeout=3s"]));
    site.add_token("hung", &CURRENT.image, "cluster-config-api: hang", &[]);
    site.add_token(
        "refusing",
        &CURRENT.image,
        "machine-config-server: refuse",
        &[],
    );
    site.add_token(
        "silent",
        &format!("{}/release:1", silent.local_addr().unwrap()),
        "",
        &[],
    );
    site.failure("hung", "cluster-config-api did not end within 2s: stuck");
    let processes = hung_processes(&site);
    wait_until("the programs to end", || !processes.iter().any(is_running));
    site.failure(
        "refusing",
        "machine-config-server served no payload within 2s, after answering 500",
    );
    site.failure("silent", "/release:1: it takes longer than 3s");
}

#[test]
fn a_failure_names_its_cause_and_no_layer_writes_outside() {
    let site = site();
    let _server = site.start_with(command(&site).arg("--program-timeout=1h"));
    let check = |pool: &str, image: &str, config: &str, cause: &str| {
        site.add_token(pool, image, config, &[]);
        let message = site.failure(pool, cause);
        site.delete(kinds::SECRET, site.secret(pool).unwrap().name());
        message
    };
    let message = check(
        "fail",
        &CURRENT.image,
        "machine-config-operator: fail",
        "operator failed with exit status: 1",
    );
    assert!(
        message.ends_with("more than a pipe holds | bad WORK/mcc at sha256:..."),
        "{message}"
    );
    check(
        "leave",
        &CURRENT.image,
        "machine-config-server: leave",
        "machine-config-server ended early",
    );

    let outside = tempfile::tempdir().unwrap();
    let out = outside.path().to_str().unwrap();
    let with_image = |change: &dyn Fn(&mut Image)| {
        let mut release = release("4.21.0");
        change(release.components.get_mut(MACHINE_CONFIG).unwrap());
        REGISTRY.push_release(&release).image
    };
    let climbing =
        Layer::default().file(&format!("etc/mcc/templates/{}{out}/x", "../".repeat(8)), "");
    check(
        "dots",
        &with_image(&|image| image.layers.push(climbing.clone())),
        "",
        "a path with `..`",
    );
    let links = Layer::default()
        .link(EntryType::Symlink, "etc/mcc/templates/out", out)
        .file("etc/mcc/templates/out/x", "")
        .link(
            EntryType::Symlink,
            "usr/bin/machine-config-server",
            &format!("{out}/x"),
        );
    let cause = "no regular file usr/bin/machine-config-server";
    check(
        "links",
        &with_image(&|image| image.layers.push(links.clone())),
        "",
        cause,
    );
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    check(
        "foreign",
        &with_image(&|image| image.architectures = vec!["s390x"]),
        "",
        "it is built for s390x",
    );
    wait_until("the work folders to go", || {
        folders(&site, "get-payload").is_empty()
    });
}

#[test]
fn what_is_no_ignition_config_is_not_served() {
    let site = site();
    let server = site.start_with(&mut command(&site));
    let token = site.add_token("a", &CURRENT.image, "machine-config-server: garble", &[]);
    site.failure("a", "the outcome is no Ignition config");
    assert_eq!(
        server.fetch(&token),
        (500, "Invalid ignition payload\n".into())
    );
}
