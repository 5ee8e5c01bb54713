//! The names under which pods start the binary.

/// Where the image keeps the binary and its links.
pub const DIRECTORY: &str = "/usr/bin";

pub const AVAILABILITY_PROBER: &str = "availability-prober";
pub const CONTROL_PLANE_OPERATOR: &str = "control-plane-operator";

pub const NAMES: &[&str] = &[AVAILABILITY_PROBER, CONTROL_PLANE_OPERATOR];
