//! The images of add-ons that no package has. Each is made if its program is among the tools.

use anyhow::Context;
use hostplane_release::Image;
use hostplane_runtime::libraries;

use super::layer::{self, Layer};
use super::{Builder, ROOT, Reference, path_of};
use crate::{files, tools};

const IPTABLES: &str = "iptables";
/// iptables acts by the name under which it is called.
const IPTABLES_LINKS: [&str; 5] = [
    "iptables-restore",
    "iptables-save",
    "ip6tables",
    "ip6tables-restore",
    "ip6tables-save",
];

impl Builder<'_> {
    /// Under the names that these releases ask for.
    pub(super) fn add_ons(&self, releases: &[Reference]) -> anyhow::Result<()> {
        for (tool, image, user) in [
            (tools::FLANNELD, Image::Flannel, ROOT),
            (tools::METRICS_SERVER, Image::MetricsServer, layer::USER),
        ] {
            let Ok(program) = tool.find() else { continue };
            let mut layer = Layer::with_program(&program, &path_of(tool))?;
            if tool == tools::FLANNELD {
                add_iptables(&mut layer).context("flanneld needs iptables")?;
            }
            let layer = self.store.add_layer(&layer)?;
            for release in releases {
                let tag = release.tag_of(image)?;
                self.store
                    .publish(image.name(), &tag, &[&layer], &[&path_of(tool)], user)?;
            }
        }
        Ok(())
    }
}

fn add_iptables(layer: &mut Layer) -> anyhow::Result<()> {
    let program = tools::IPTABLES.find()?;
    let in_image = |name| format!("{}/{name}", super::COMPONENT_FOLDER);
    layer.add_program(&program, &in_image(IPTABLES))?;
    for name in IPTABLES_LINKS {
        layer.link(&in_image(name), IPTABLES);
    }
    // It loads each kind of match and target from a folder beside its library.
    let mut libraries = libraries::needed_by(&program)?
        .into_iter()
        .flat_map(|needs| needs.libraries);
    let (_, library) = libraries
        .find(|(name, _)| name.starts_with("libxtables"))
        .context("it has no libxtables")?;
    let folder = library.canonicalize()?.with_file_name("xtables");
    for name in files::list(&folder)? {
        layer.add_file(folder.join(name));
    }
    Ok(())
}
