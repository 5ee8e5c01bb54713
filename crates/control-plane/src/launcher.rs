//! How `etcd-member` gets into etcd's container, which may have no C library. Both containers must share `/tmp`.

use hostplane_api::member::LAUNCHER;
use hostplane_runtime::links;

const FOLDER: &str = "/tmp/launcher";

/// The command of an init container in our image.
pub fn installing() -> [String; 4] {
    let operator = links::path(links::CONTROL_PLANE_OPERATOR);
    [&operator, LAUNCHER, "install", FOLDER].map(String::from)
}

/// The command of etcd's container, whose arguments then go to `program`.
pub fn running(flags: impl IntoIterator<Item = String>, program: &str) -> Vec<String> {
    let (loader, own) = (format!("{FOLDER}/ld.so"), format!("{FOLDER}/hostplane"));
    let start = [&loader, "--library-path", FOLDER, &own, LAUNCHER].map(String::from);
    let job = ["run", "--", program].map(String::from);
    start.into_iter().chain(flags).chain(job).collect()
}
