//! Helm, with none of the developer's settings.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::process::tool;
use super::project_file;

pub fn chart() -> PathBuf {
    project_file("deploy/helm/hostplane")
}

pub struct Helm {
    pub home: TempDir,
    kubeconfig: PathBuf,
}

impl Helm {
    pub fn on(kubeconfig: &Path) -> Self {
        Self {
            home: tempfile::tempdir().unwrap(),
            kubeconfig: kubeconfig.into(),
        }
    }

    /// For the commands that ask no cluster.
    pub fn offline() -> Self {
        Self::on(Path::new("/dev/null"))
    }

    /// `words` are split at spaces, and `CHART` among them stands for ours.
    pub fn command(&self, words: &str) -> Command {
        let mut command = tool("helm");
        command.env_clear().current_dir(&self.home);
        command.env("HOME", self.home.path());
        // The variable would take a colon in the path for the end of it.
        command.arg("--kubeconfig").arg(&self.kubeconfig);
        command.args(words.split(' ').map(|word| match word {
            "CHART" => chart(),
            word => word.into(),
        }));
        command
    }

    /// Into the folder in which the commands run.
    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}
