//! The payload of an OpenShift release, made by the release's own machine-config programs.
//!
//! # The pipeline
//!
//! | Step | What happens |
//! |---|---|
//! | Inputs | Secrets `pull-secret` and `bootstrap-kubeconfig`, ConfigMap `machine-config-server`, and `--feature-gate-manifest` are read. `--platform` Azure or OpenStack adds ConfigMap `azure-cloud-config` or `openstack-cloud-config`. |
//! | Guards | It waits until the pull secret, ConfigMap `user-ca-bundle` and the entry `configuration-hash` match the hashes in the token Secret, and `user-ca-bundle-config.yaml` holds the bundle of ConfigMap `trusted-ca-bundle-managed`. An empty hash is not checked. |
//! | Release | `image-references` gives the version and the images. `--registry-overrides` rewrites those images, and not the release's own. |
//! | Programs | Three programs and the templates come from `machine-config-operator`, and the renderer from `cluster-config-api` (before 4.15, `cluster-config-operator`). On a RHEL 9 server, a RHEL 8 image's `.rhel9` builds are preferred. |
//! | Run | The renderer, `machine-config-operator bootstrap` and `machine-config-controller bootstrap` run in turn, with no shell. |
//! | Serve | `machine-config-server bootstrap` runs on two free ports until it has answered `/config/master` with 200. That answer is the payload. |
//!
//! The condition `IgnitionServerValidReleaseInfo` of the HostedControlPlane names the images that the latest attempt's release lacks.
//! Setting it needs `list` on `hostedcontrolplanes` and `patch` on their status. Without those rights the failure is only logged.
//!
//! A failure goes to the token Secret's `message`, with the program's last 8 lines of output, 700 bytes at most. Times, ports, digests,
//! the work folder and the pull secret's passwords are taken out, so that a repeated failure is written once:
//!
//! ```text
//! failed to generate payload: machine-config-operator failed with exit status: 1: bad WORK/mcc at sha256:...
//! ```
//!
//! # On disk
//!
//! The server keeps one folder `hostplane-payloads-*` in `--work-dir`, which only its user can read. It is removed at exit. One that a
//! killed server has left is removed at the next server's first generation.
//!
//! | In it | Holds |
//! |---|---|
//! | `get-payload*` | One generation's files, until it ends |
//! | `cache-*` | The files of one image, by the digest of its manifest. They are checked by SHA-256 at each use, and fetched again if they differ. The 12 images used last are kept. |
//!
//! Each generation reads the manifests again, so it needs the registry even when all files are cached.

mod arguments;
mod child;
mod condition;
mod folders;
mod images;
mod inputs;
mod loopback;
mod output;
mod release;
mod sandbox;
mod serve;
mod slots;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use hostplane_engine::{Data, Namespace};
use hostplane_release::Overrides;
use hostplane_release::registry::{Mirrors, Registry};
use hostplane_runtime::flags::Pairs;

use self::child::Child;
use self::folders::Work;
use self::images::Images;
use self::inputs::{FEATURE_GATE, Inputs};
use self::output::Scrubber;
use self::release::{Program, Release};
use self::serve::Ports;
use self::slots::Slots;
use crate::flags::OpenShiftFlags;

pub struct Settings {
    pub work_dir: PathBuf,
    pub feature_gate_manifest: Option<PathBuf>,
    pub platform: String,
    /// For the images of components, and not for the release's own.
    pub overrides: Overrides,
    pub mirrors: Mirrors,
    pub program_timeout: Duration,
    pub download_timeout: Duration,
}

impl From<&OpenShiftFlags> for Settings {
    fn from(flags: &OpenShiftFlags) -> Self {
        let path = |text: &String| (!text.is_empty()).then(|| PathBuf::from(text));
        Self {
            work_dir: path(&flags.work_dir).unwrap_or_else(std::env::temp_dir),
            feature_gate_manifest: path(&flags.feature_gate_manifest),
            platform: flags.platform.clone(),
            overrides: Overrides {
                registries: Pairs::merge(&flags.registry_overrides),
                ..Overrides::default()
            },
            mirrors: Mirrors::from_environment(),
            program_timeout: flags.program_timeout,
            download_timeout: flags.download_timeout,
        }
    }
}

pub struct Pipeline {
    settings: Settings,
    images: Images,
    slots: Slots,
    ports: Ports,
}

impl Pipeline {
    /// Touches neither disk nor network.
    pub fn new(settings: Settings) -> Self {
        let registry = Registry::new(settings.mirrors.clone());
        let images = Images::new(
            registry,
            settings.work_dir.clone(),
            settings.download_timeout,
        );
        Self {
            settings,
            images,
            slots: Slots::default(),
            ports: Ports::default(),
        }
    }

    /// Dropping the future kills its program and removes its files.
    pub async fn generate(
        &self,
        namespace: Namespace<'_>,
        pool: &str,
        token: &Data,
        config: &str,
    ) -> anyhow::Result<Vec<u8>> {
        let _slot = self.slots.take(pool).await?;
        let inputs = Inputs::read(namespace, token, &self.settings).await?;
        let work = Work::new_in(self.images.home()?)?;

        let release =
            Release::fetch(&self.images, &inputs, &self.settings.overrides, &work).await?;
        condition::report(namespace, &release.missing_images()).await;
        release
            .install(&self.images, &inputs.pull_secret, &work)
            .await?;
        inputs.write(config, &work)?;

        let scrubber = Scrubber::new(work.root(), &inputs.pull_secret);
        let run = async |program: Program, folder: &str, arguments: Vec<String>| {
            let child = Child::start(program, &arguments, &work, folder, scrubber.clone())?;
            child.finish(self.settings.program_timeout).await
        };

        let folder = arguments::render_folder(&release);
        let feature_gate = format!("{folder}/manifests/{FEATURE_GATE}");
        work.make_folders(["input", "output", "manifests"].map(|name| format!("{folder}/{name}")))?;
        work.write(&feature_gate, &inputs.feature_gate)?;
        run(
            release.renderer(),
            folder,
            arguments::render(&release, &work),
        )
        .await?;
        work.copy_into("mcc", &feature_gate)?;

        run(
            Program::Operator,
            "",
            arguments::operator(&release, &work, inputs.has_cloud_config()),
        )
        .await?;
        // The control plane's own pools come last, and replace the operator's.
        let pools = work
            .files_in("config")?
            .into_iter()
            .filter(|file| file.ends_with(".machineconfigpool.yaml"));
        let manifests = work
            .files_in("mco/bootstrap/manifests")
            .context("machine-config-operator made no manifests")?;
        for file in manifests
            .into_iter()
            .chain(pools)
            .chain(["config/image-config.yaml".into()])
        {
            work.copy_into("mcc", &file)?;
        }

        run(
            Program::Controller,
            "",
            arguments::controller(&release, &work),
        )
        .await?;
        serve::payload(
            &release,
            &work,
            &self.ports,
            scrubber.clone(),
            self.settings.program_timeout,
        )
        .await
    }
}
