//! What a worker changes in its operating system. A system passes over the files of another.

use std::time::Duration;

use super::files::{PUBLIC, file};
use crate::config::File;

/// What unattended-upgrades asks of logind on Ubuntu and Debian.
const DELAY_FOR_UPGRADES: Duration = Duration::from_secs(30);

pub fn files(has_ipv6_pods: bool) -> [File; 4] {
    [
        (
            "/etc/modules-load.d/kubernetes.conf",
            "br_netfilter\noverlay\n",
        ),
        (
            "/etc/sysctl.d/80-kubernetes.conf",
            &kernel_settings(has_ipv6_pods),
        ),
        // The machines of a pool find an update at about the same time, and would all reboot for it.
        (
            "/etc/zincati/config.d/50-kubernetes.toml",
            "[updates]\nenabled = false\n",
        ),
        // This stops locksmithd. update-engine reboots nothing, and has to mark each boot as good.
        ("/etc/flatcar/update.conf", "REBOOT_STRATEGY=off\n"),
    ]
    .map(|(path, content)| file(path, PUBLIC, content))
}

fn kernel_settings(has_ipv6_pods: bool) -> String {
    let mut switches = vec![
        "net.bridge.bridge-nf-call-ip6tables",
        "net.bridge.bridge-nf-call-iptables",
        "net.ipv4.ip_forward",
    ];
    // Only where it is needed, since the kernel then ignores router advertisements.
    switches.extend(has_ipv6_pods.then_some("net.ipv6.conf.all.forwarding"));
    switches
        .iter()
        .map(|name| format!("{name} = 1\n"))
        .collect()
}

/// Lets the kubelet hold up a shutdown for `period`. The last name wins, and the kubelet's own
/// `99-kubelet.conf` comes before `unattended-upgrades-logind-maxdelay.conf`.
pub fn shutdown_delay(period: Duration) -> Option<File> {
    let seconds = period.max(DELAY_FOR_UPGRADES).as_secs();
    let content = format!("[Login]\nInhibitDelayMaxSec={seconds}\n");
    (!period.is_zero()).then(|| {
        file(
            "/etc/systemd/logind.conf.d/zz-kubelet.conf",
            PUBLIC,
            &content,
        )
    })
}
