//! The programs that change a kubelet's files on its node, and then have systemd restart it.

mod dbus;
pub mod pull_secret;
pub mod rekey;
mod systemd;
