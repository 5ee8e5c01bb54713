use std::io::Write;

/// Returns from a test that cannot run without root.
macro_rules! needs_root {
    () => {
        if !rustix::process::geteuid().is_root() {
            return $crate::support::root::skip("it needs root");
        }
    };
}
pub(crate) use needs_root;

pub fn skip(reason: &str) {
    say_skipped(reason);
    assert!(
        std::env::var("CI").as_deref() != Ok("true"),
        "{reason}, and with CI=true that is a failure"
    );
}

/// For a test whose programs no package has, so that CI may lack them too.
pub fn say_skipped(reason: &str) {
    let thread = std::thread::current();
    let message = format!("SKIPPED {}: {reason}", thread.name().unwrap_or("a test"));
    // Unlike `eprintln!`, this gets past the test harness's capture.
    std::io::stderr()
        .write_all(format!("\n!!!!!!!! {message} !!!!!!!!\n").as_bytes())
        .unwrap();
}
