//! Ends that stop, start again or get new certificates.

use super::peers::{curl, web_server};
use crate::support::stdout_of;
use crate::support::tunnel::Tunnel;

#[test]
fn curl_gets_through_after_either_end_restarts() {
    let (mut tunnel, web) = (Tunnel::start(), web_server());
    let mut get = curl(&tunnel.pki, tunnel.port(), web);
    assert_eq!(stdout_of(&mut get), "hello");
    tunnel.restart_server();
    assert_eq!(stdout_of(&mut get), "hello");
    tunnel.restart_agent();
    assert_eq!(stdout_of(&mut get), "hello");
}
