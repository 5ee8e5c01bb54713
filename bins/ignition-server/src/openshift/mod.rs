//! The payload of an OpenShift release, made by the release's own machine-config programs.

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
