//! `hostplane local`, with real programs and real pods.

mod cluster;
mod errors;
mod host;
mod scenario;

use std::io::Write;

/// Returns from a test that cannot run without root.
macro_rules! needs_root {
    () => {
        if !rustix::process::geteuid().is_root() {
            return $crate::local::skip("it needs root");
        }
    };
}
use needs_root;

fn skip(reason: &str) {
    let thread = std::thread::current();
    let message = format!("SKIPPED {}: {reason}", thread.name().unwrap_or("a test"));
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{message}, and with CI=true that is a failure");
    // Unlike `eprintln!`, this gets past the test harness's capture.
    std::io::stderr().write_all(format!("\n!!!!!!!! {message} !!!!!!!!\n").as_bytes()).unwrap();
}
