//! A release: its version, its images, and the programs and templates in them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use hostplane_release::Overrides;
use hostplane_release::registry::{IMAGE_REFERENCES, ImageReferences, Selection};
use semver::Version;

use super::folders::{Work, failure};
use super::images::Images;
use super::inputs::Inputs;

pub const TEMPLATES: &str = "etc/mcc/templates";
const OS_RELEASE: &str = "usr/lib/os-release";
const MAX_REFERENCES_MIB: u64 = 4;
const MAX_PROGRAMS_MIB: u64 = 2048;
const MAX_OS_RELEASE_BYTES: u64 = 64 << 10;
const FOR_RHEL_9: &str = ".rhel9";

/// Before 4.13, machine-config-operator is given each image by a flag: `--NAME-image`, and the tag.
pub const IMAGE_FLAGS: [(&str, &str); 7] = [
    ("machine-config-operator", "machine-config-operator"),
    ("machine-config-oscontent", "machine-os-content"),
    ("infra", "pod"),
    ("keepalived", "keepalived-ipfailover"),
    ("coredns", "coredns"),
    ("haproxy", "haproxy-router"),
    ("baremetal-runtimecfg", "baremetal-runtimecfg"),
];

#[derive(Clone, Copy)]
pub enum Program {
    ConfigApi,
    ConfigOperator,
    Operator,
    Controller,
    Server,
}

impl Program {
    const OF_MACHINE_CONFIG: [Self; 3] = [Self::Operator, Self::Controller, Self::Server];

    /// In `bin/`. For the first three it is also the tag of their image.
    pub fn name(self) -> &'static str {
        match self {
            Self::ConfigApi => "cluster-config-api",
            Self::ConfigOperator => "cluster-config-operator",
            Self::Operator => "machine-config-operator",
            Self::Controller => "machine-config-controller",
            Self::Server => "machine-config-server",
        }
    }

    fn path_in_image(self) -> String {
        format!(
            "usr/bin/{}",
            if matches!(self, Self::ConfigApi) {
                "render"
            } else {
                self.name()
            }
        )
    }
}

pub struct Release {
    /// The name under which it was found.
    pub image: String,
    pub version: Version,
    /// By tag, with the overrides applied.
    pub images: BTreeMap<String, String>,
}

impl Release {
    pub async fn fetch(
        images: &Images,
        inputs: &Inputs,
        overrides: &Overrides,
        work: &Work,
    ) -> anyhow::Result<Self> {
        let name = &inputs.release;
        let selection = Selection {
            files: vec![IMAGE_REFERENCES.into()],
            trees: Vec::new(),
            max_mib: MAX_REFERENCES_MIB,
        };
        let fetched = images
            .fetch(name, &inputs.pull_secret, selection, false)
            .await?;
        ensure!(
            !fetched.files.files().is_empty(),
            "{name} is no OpenShift release: it lacks {IMAGE_REFERENCES}"
        );
        let file = fetched.files.folder().join(IMAGE_REFERENCES);
        work.link(&format!("config/{IMAGE_REFERENCES}"), &file)?;
        let references =
            ImageReferences::parse(&fs::read(file).map_err(failure("read", IMAGE_REFERENCES))?);
        let ImageReferences {
            version,
            mut images,
            ..
        } = references.with_context(|| format!("cannot use {name}"))?;
        images
            .values_mut()
            .for_each(|image| *image = overrides.rewrite_registry(image));
        let version = version
            .parse()
            .with_context(|| format!("the version of {name} is not MAJOR.MINOR.PATCH"))?;
        Ok(Self {
            image: fetched.served_as,
            version,
            images,
        })
    }

    /// Whether it is 4.`minor` or later. A candidate counts as the version that it leads to.
    pub fn is_from(&self, minor: u64) -> bool {
        (self.version.major, self.version.minor) >= (4, minor)
    }

    pub fn renderer(&self) -> Program {
        if self.is_from(15) {
            Program::ConfigApi
        } else {
            Program::ConfigOperator
        }
    }

    /// Sorted.
    pub fn missing_images(&self) -> Vec<&'static str> {
        let mut tags = vec![self.renderer().name()];
        match self.is_from(13) {
            true => tags.push(Program::Operator.name()),
            false => tags.extend(IMAGE_FLAGS.map(|(_, tag)| tag)),
        }
        tags.retain(|tag| !self.images.contains_key(*tag));
        tags.sort_unstable();
        tags
    }

    /// Puts the programs in `bin/`, and the templates in `mcc/`.
    pub async fn install(
        &self,
        images: &Images,
        pull_secret: &[u8],
        work: &Work,
    ) -> anyhow::Result<()> {
        let fetch = async |owner: Program, files, trees| {
            let tag = owner.name();
            let image = self
                .images
                .get(tag)
                .with_context(|| format!("release {} has no image {tag}", self.version))?;
            images
                .fetch(
                    image,
                    pull_secret,
                    Selection {
                        files,
                        trees,
                        max_mib: MAX_PROGRAMS_MIB,
                    },
                    true,
                )
                .await
        };
        let is_on_rhel_9 = major_version(&Path::new("/").join(OS_RELEASE)) == Some(9);
        let mut files = Vec::from(Program::OF_MACHINE_CONFIG.map(Program::path_in_image));
        if is_on_rhel_9 {
            files.extend(
                Program::OF_MACHINE_CONFIG.map(|program| program.path_in_image() + FOR_RHEL_9),
            );
            files.push(OS_RELEASE.into());
        }
        let renderer = self.renderer();
        let machine_config = fetch(Program::Operator, files, vec![TEMPLATES.into()])
            .await?
            .files;
        let render = fetch(renderer, vec![renderer.path_in_image()], Vec::new())
            .await?
            .files;

        let is_rhel_8 = major_version(&machine_config.folder().join(OS_RELEASE)) == Some(8);
        let programs = Program::OF_MACHINE_CONFIG.map(|program| (program, &machine_config));
        for (program, extracted) in programs.into_iter().chain([(renderer, &render)]) {
            let plain = program.path_in_image();
            let preferred = is_rhel_8.then(|| format!("{plain}{FOR_RHEL_9}"));
            let Some(path) = preferred
                .iter()
                .chain([&plain])
                .find(|path| extracted.files().contains_key(*path))
            else {
                bail!(
                    "the images of release {} have no regular file {plain}",
                    self.version
                );
            };
            work.link(
                &format!("bin/{}", program.name()),
                &extracted.folder().join(path),
            )?;
        }
        let mut templates = machine_config
            .files()
            .keys()
            .filter(|path| path.starts_with(TEMPLATES));
        templates.try_for_each(|path| {
            work.link(&format!("mcc/{path}"), &machine_config.folder().join(path))
        })
    }
}

fn major_version(os_release: &Path) -> Option<u32> {
    fs::metadata(os_release)
        .ok()
        .filter(|file| file.len() <= MAX_OS_RELEASE_BYTES)?;
    let text = fs::read_to_string(os_release).ok()?;
    let version = text
        .lines()
        .find_map(|line| line.strip_prefix("VERSION_ID="))?;
    version
        .trim_matches(['"', '\''])
        .split('.')
        .next()?
        .parse()
        .ok()
}
