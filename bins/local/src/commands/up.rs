use std::path::Path;
use std::time::Duration;

use anyhow::bail;

use super::{print_line, require_root};
use crate::kubectl::Kubectl;
use crate::node::Node;
use crate::progress::{Check, Progress};
use crate::state_dir::StateDir;
use crate::tools::{self, Tool, Tools};
use crate::{example, images, logs, management};

// Several times what a slow machine needs: they are there to end a wait that is hopeless.
const PROGRAM_LIMIT: Duration = Duration::from_mins(2);
const HOSTED_CLUSTER_LIMIT: Duration = Duration::from_mins(5);

/// Every step can be repeated, so on a running cluster this only brings it up to date.
pub fn up(path: &Path, keep_on_failure: bool) -> anyhow::Result<()> {
    let tools = match (require_root("up"), Tools::find()) {
        (Err(root), Err(programs)) => bail!("{root}\nAlso, {programs}"),
        (root, tools) => root.and(tools)?,
    };
    // Modes are set on purpose here, and a stricter mask would lock pods' users out of their files.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let dir = StateDir::create_locked(path)?;
    let startup = Startup {
        dir: &dir,
        node: Node::new(&dir, management::NAME),
        kubectl: Kubectl::new(&dir, management::NAME)?,
        progress: Progress::start()?,
    };
    let was_running = startup.node.runs()?;

    if let Err(error) = startup.run(&tools, was_running) {
        let keep = (was_running || keep_on_failure) && startup.node.runs().unwrap_or(true);
        let left = if keep {
            "The management cluster is still running; `hostplane local down` stops it.".to_owned()
        } else if let Err(error) = startup.node.stop() {
            format!("Stopping failed too, so run `hostplane local down`: {error:#}")
        } else {
            "Nothing is left running.".to_owned()
        };
        bail!("{error:#}\n{left} Data and logs are in {}.", dir.path().display());
    }

    print_line(&format!(
        "Both clusters are ready. To use one:\n  export KUBECONFIG={}\n  export KUBECONFIG={}\nkubectl is {}",
        quoted(&dir.kubeconfig(example::NAME)),
        quoted(&dir.kubeconfig(management::NAME)),
        quoted(tools.path(tools::KUBECTL)?),
    ))
}

struct Startup<'a> {
    dir: &'a StateDir,
    node: Node<'a>,
    /// For the management cluster.
    kubectl: Kubectl,
    progress: Progress,
}

impl Startup<'_> {
    fn run(&self, tools: &Tools, is_running: bool) -> anyhow::Result<()> {
        let Self { dir, node, kubectl, progress } = self;
        progress.say("Building images from the local binaries");
        let images = images::build(dir, tools, management::REGISTRY)?;

        if is_running {
            progress.say("The management cluster is already running");
        } else {
            progress.say("Starting the management cluster");
            // A crash or a power cut leaves cgroups and files behind.
            node.stop()?;
            management::start(dir, tools, &images.sandbox.to_string(), &example::published()?)?;
        }
        management::write_kubeconfig(dir)?;
        self.wait_for_program("its API server", tools::API_SERVER, || Ok(kubectl.ping()))?;
        if !is_running {
            example::free_operator_leases(kubectl)?;
        }
        management::furnish(dir, kubectl)?;
        self.wait_for_program("its node", tools::KUBELET, || management::node_is_ready(kubectl))?;

        progress.say("Installing the operator");
        example::install_operator(dir, kubectl, &images)?;
        example::create(kubectl, &images)?;
        self.wait_for_example()?;
        progress.say("Ready");
        Ok(())
    }

    fn wait_for_example(&self) -> anyhow::Result<()> {
        let hosted = Kubectl::new(self.dir, example::NAME)?;
        let check = || {
            example::is_available(&self.kubectl)?.and_then(|| {
                // After a restart the status is still that of the last run, so ask the cluster itself.
                example::write_kubeconfig(self.dir, &self.kubectl)?;
                hosted.ping().and_then(|| example::is_rolled_out(&self.kubectl))
            })
        };
        self.wait("the hosted cluster", HOSTED_CLUSTER_LIMIT, check, || example::diagnosis(&self.kubectl))
    }

    fn wait_for_program(
        &self,
        what: &str,
        program: Tool,
        check: impl Fn() -> anyhow::Result<Check>,
    ) -> anyhow::Result<()> {
        self.wait(what, PROGRAM_LIMIT, check, || logs::tail(&self.node.log(program.name())))
    }

    /// A check that fails is tried again, but a broken node ends the wait at once.
    fn wait(
        &self,
        what: &str,
        limit: Duration,
        check: impl Fn() -> anyhow::Result<Check>,
        diagnosis: impl Fn() -> String,
    ) -> anyhow::Result<()> {
        let check = || self.node.check().map(|()| Check::or_waiting(check()));
        self.progress.wait_for(what, limit, check, diagnosis)
    }
}

/// A path as a shell needs it.
fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    if text.chars().all(|character| character.is_alphanumeric() || "/._-".contains(character)) {
        return text;
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
