use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::bail;
use hostplane_engine::Blocked;

use super::{print_line, require_root};
use crate::hosted::HostedCluster;
use crate::images::Images;
use crate::kubectl::Kubectl;
use crate::node::Node;
use crate::progress::{Progress, or_waiting};
use crate::state_dir::StateDir;
use crate::tools::{self, Tool, Tools};
use crate::workers::{UserData, Way, Worker};
use crate::{example, files, images, logs, management, mirror, network, operator};

// Several times what a slow machine needs: they are there to end a wait that is hopeless.
const PROGRAM_LIMIT: Duration = Duration::from_mins(2);
const HOSTED_CLUSTER_LIMIT: Duration = Duration::from_mins(5);

/// Every step can be repeated, so on a running cluster this only brings it up to date.
pub fn up(
    path: &Path,
    workers: u8,
    releases: &[PathBuf],
    keep_on_failure: bool,
) -> anyhow::Result<()> {
    let tools = match (require_root("up"), Tools::find()) {
        (Err(root), Err(programs)) => bail!("{root}\nAlso, {programs}"),
        (root, tools) => root.and(tools)?,
    };
    let releases = releases
        .iter()
        .map(|folder| tools.with_release_in(folder))
        .collect::<Result<Vec<_>, _>>()?;
    if workers > 0 {
        tools::machine()?;
    }
    files::use_standard_umask();
    let dir = StateDir::create_locked(path)?;
    let startup = Startup {
        dir: &dir,
        node: Node::new(&dir, management::NAME),
        kubectl: Kubectl::new(&dir, management::NAME)?,
        progress: Progress::start()?,
        tools: &tools,
        releases: &releases,
        keep_on_failure,
    };
    let was_running = startup.node.runs()?;

    let images = startup.run(was_running, workers).or_else(|error| {
        let keep = (was_running || keep_on_failure) && startup.node.runs().unwrap_or(true);
        let left = if keep {
            "The management cluster is still running; `hostplane local down` stops it.".to_owned()
        } else if let Err(error) = Node::stop_all(&dir) {
            format!("Stopping failed too, so run `hostplane local down`: {error:#}")
        } else {
            "Nothing is left running.".to_owned()
        };
        bail!(
            "{error:#}\n{left} Data and logs are in {}.",
            dir.path().display()
        )
    })?;

    let outer = quoted(&dir.kubeconfig(management::NAME));
    print_line(&format!(
        "Both clusters are ready. To use one:\n  export KUBECONFIG={}\n  export KUBECONFIG={outer}\nkubectl is {}\n\
         To run a pod:\n  kubectl create deployment web --image {}\n\
         To make a further cluster:\n  hostplane create cluster NAME --kubeconfig {outer} --release-image {} --address {} --cni none",
        quoted(&dir.kubeconfig(example::NAME)),
        quoted(tools.path(tools::KUBECTL)?),
        images::demo(),
        images.api_server,
        network::MANAGEMENT,
    ))
}

struct Startup<'a> {
    dir: &'a StateDir,
    node: Node<'a>,
    /// For the management cluster.
    kubectl: Kubectl,
    progress: Progress,
    tools: &'a Tools,
    /// The tools again, with the programs of each further release.
    releases: &'a [Tools],
    keep_on_failure: bool,
}

impl<'a> Startup<'a> {
    fn run(&self, was_running: bool, workers: u8) -> anyhow::Result<Images> {
        let Self {
            dir,
            kubectl,
            progress,
            tools,
            ..
        } = self;
        progress.say("Building images from the local binaries");
        let mut releases = Vec::new();
        for release in [*tools].into_iter().chain(self.releases) {
            let api_server = releases.push_mut(images::build_release(dir, release)?);
            mirror::fill(dir, release, &api_server.tag)?;
        }
        let images = images::build(dir, tools, &releases)?;

        if was_running {
            progress.say("The management cluster is already running");
        } else {
            progress.say("Starting the management cluster");
            // A crash or a power cut leaves cgroups and files behind, and workers without their link.
            Node::stop_all(dir)?;
            management::start(dir, tools, &example::published()?)?;
        }
        management::write_kubeconfig(dir, example::NAMESPACE)?;
        self.wait_for_program("its API server", tools::API_SERVER, || kubectl.ping())?;
        if !was_running {
            operator::free_leases(kubectl)?;
        }
        management::furnish(dir, kubectl)?;
        self.wait_for_program("its node", tools::KUBELET, || {
            management::node_is_ready(kubectl)
        })?;

        progress.say("Installing the operator");
        operator::install(dir, kubectl, &images)?;
        example::create(kubectl, &images)?;
        let hosted = Kubectl::new(dir, example::NAME)?;
        self.wait_for_example(&hosted)?;
        self.bring_up_workers(&hosted, workers.into())?;
        progress.say("Ready");
        Ok(images)
    }

    fn wait_for_example(&self, hosted: &Kubectl) -> anyhow::Result<()> {
        let Self { dir, kubectl, .. } = self;
        self.wait_for_cluster("the hosted cluster", || {
            let cluster = example::find(kubectl)?;
            cluster.is_available()?;
            operator::is_rolled_out(kubectl)?;
            // After a restart the status is still that of the last run, so ask the cluster itself.
            let kubeconfig = cluster.kubeconfig_at(&dir.server(example::NAME)?)?;
            dir.write_kubeconfig(example::NAME, &kubeconfig)?;
            hosted.ping()?;
            example::is_rolled_out(kubectl)
        })
    }

    /// Waits only for the example's: a fault in a user's own cluster must not fail `up`.
    fn bring_up_workers(&self, hosted: &Kubectl, wanted: usize) -> anyhow::Result<()> {
        let example = example::find(&self.kubectl)?;
        let mut workers = self.restart_workers()?;
        workers.retain(|worker| *worker.cluster() == example.id);
        let known = workers.len();

        let joined = self
            .add_workers(&example, &mut workers, wanted)
            .and_then(|()| {
                workers
                    .iter()
                    .try_for_each(|worker| worker.wait_until_ready(hosted, &self.progress))
            });
        if joined.is_err() && !self.keep_on_failure {
            // The credential of one that has not joined may have run out by the next `up`.
            for worker in &workers[known..] {
                if let Err(error) = worker
                    .remove(self.tools)
                    .and_then(|()| worker.deregister(&self.kubectl))
                {
                    self.progress
                        .say(&format!("Cannot remove {}: {error:#}", worker.name()));
                }
            }
        }
        joined?;
        if workers.is_empty() {
            return Ok(());
        }
        let check = || example::add_ons_run(&self.kubectl, hosted);
        self.wait("the add-ons", HOSTED_CLUSTER_LIMIT, check, || {
            hosted.diagnosis("kube-system")
        })
    }

    /// Starts the workers of earlier runs, and returns them.
    fn restart_workers(&self) -> anyhow::Result<Vec<Worker<'a>>> {
        let mut started = Vec::new();
        for worker in Worker::all(self.dir)? {
            if !worker.node.is_provisioned() {
                self.progress.say(&format!(
                    "Removing {}, on which {} never finished",
                    worker.name(),
                    worker.way()
                ));
                worker.remove(self.tools)?;
            } else if let Some(cluster) = HostedCluster::with_id(&self.kubectl, worker.cluster())? {
                worker.start(self.tools, &cluster)?;
                started.push(worker);
            } else {
                self.progress.say(&format!(
                    "Passing over {}: {}",
                    worker.name(),
                    worker.orphaned()
                ));
            }
        }
        Ok(started)
    }

    fn add_workers(
        &self,
        example: &HostedCluster,
        workers: &mut Vec<Worker<'a>>,
        wanted: usize,
    ) -> anyhow::Result<()> {
        let user_data = || UserData::of(example, Some(example::NAME), Way::default());
        if workers.len() < wanted {
            self.wait_for_cluster("the pool's user data", || Ok(user_data().map(drop)?))?;
        }
        while workers.len() < wanted {
            workers
                .push_mut(Worker::create(self.dir, &example.id, &user_data()?)?)
                .start(self.tools, example)?;
        }
        Ok(())
    }

    fn wait_for_cluster(
        &self,
        what: &str,
        check: impl Fn() -> Result<(), Blocked>,
    ) -> anyhow::Result<()> {
        self.wait(what, HOSTED_CLUSTER_LIMIT, check, || {
            example::diagnosis(&self.kubectl)
        })
    }

    fn wait_for_program(
        &self,
        what: &str,
        program: Tool,
        check: impl Fn() -> Result<(), Blocked>,
    ) -> anyhow::Result<()> {
        self.wait(what, PROGRAM_LIMIT, check, || {
            logs::tail(&self.node.log(program.name()))
        })
    }

    /// A check that fails is tried again, but a broken node ends the wait at once.
    fn wait(
        &self,
        what: &str,
        limit: Duration,
        check: impl Fn() -> Result<(), Blocked>,
        diagnosis: impl Fn() -> String,
    ) -> anyhow::Result<()> {
        let check = || {
            self.node.check()?;
            or_waiting(check())
        };
        self.progress.wait_for(what, limit, check, diagnosis)
    }
}

/// A path as a shell needs it.
fn quoted(path: &Path) -> String {
    hostplane_runtime::shell::word(&path.to_string_lossy())
}
