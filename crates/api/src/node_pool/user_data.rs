//! The user data with which a pool's machines boot.

use std::str::FromStr;

use crate::FieldError;

/// On a pool: the Secret in the control plane's namespace with which a new machine boots.
pub const USER_DATA: &str = "hostplane.dev/user-data";
/// The entry of that Secret that holds the user data.
pub const USER_DATA_ENTRY: &str = "value";
/// The entry that holds the same as an Ignition config, if the pool has another format.
pub const IGNITION_ENTRY: &str = "ignition";
/// On a pool, and on each of its Secrets of user data.
pub const USER_DATA_FORMAT: &str = "hostplane.dev/user-data-format";

/// The Secret beside a pool without Machines that repeats its user data, and has [`USER_DATA`] too. An owner
/// may read nothing in the control plane's namespace.
pub fn user_data_copy(pool: &str) -> String {
    format!("{pool}-user-data")
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UserDataFormat {
    #[default]
    Ignition,
    CloudInit,
    Script,
}

impl UserDataFormat {
    const ALL: [Self; 3] = [Self::Ignition, Self::CloudInit, Self::Script];
    pub const NAMES: [&str; 3] = ["ignition", "cloud-init", "script"];

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// `None` for Ignition, whose objects stay as they were before there were other formats.
    pub fn unless_default(self) -> Option<&'static str> {
        (self != Self::default()).then_some(self.as_str())
    }

    /// From the value of [`USER_DATA_FORMAT`].
    pub fn of(annotation: Option<&str>) -> Result<Self, FieldError> {
        annotation.map_or(Ok(Self::default()), str::parse)
    }

    /// What is wrong with a pool's [`USER_DATA_FORMAT`].
    pub fn fault(problem: &str) -> FieldError {
        FieldError::new(format!("metadata.annotations[{USER_DATA_FORMAT}]"), problem)
    }
}

impl FromStr for UserDataFormat {
    type Err = FieldError;

    fn from_str(name: &str) -> Result<Self, FieldError> {
        let found = Self::ALL.into_iter().find(|format| format.as_str() == name);
        found.ok_or_else(|| Self::fault("expected ignition, cloud-init or script"))
    }
}
