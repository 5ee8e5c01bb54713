//! `autoSizingReserved`: only the machine knows its size, so a script sets the reserve as the kubelet starts.

pub const SCRIPT: &str = include_str!("reserve.sh");
pub const PATH: &str = "/opt/bin/reserve-for-system";

pub fn drop_in(kubelet_drop_ins: &str) -> String {
    format!("[Service]\nExecStartPre={PATH} {kubelet_drop_ins}/20-reserved.conf\n")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use serde_json::{Value, json};

    use super::*;

    fn reserved(size: &[&str]) -> Value {
        let output = Command::new("sh")
            .args(["-c", SCRIPT, "reserve", "/dev/stdout"])
            .args(size)
            .output()
            .unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["systemReserved"].take()
    }

    #[test]
    fn the_share_shrinks_as_the_machine_grows() {
        let of = |cpu: &str, memory: &str| json!({ "cpu": cpu, "memory": memory, "ephemeral-storage": "1Gi" });
        assert_eq!(reserved(&["2097152", "1"]), of("60m", "512Mi"));
        assert_eq!(reserved(&["16777216", "4"]), of("96m", "2662Mi"));
        assert_eq!(reserved(&["268435456", "64"]), of("816m", "12164Mi"));
        assert!(super::super::values::check("systemReserved", &reserved(&[])).is_ok());
    }
}
