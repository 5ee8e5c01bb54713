//! The shared files `config` and `credentials`.

use std::collections::BTreeMap;
use std::path::Path;

use super::read;
use crate::Variables;
use crate::settings::SettingError;

pub type Profile = BTreeMap<String, String>;
pub type Profiles = BTreeMap<String, Profile>;

/// A file that a variable names must be there: else a lost mount would leave us with the node's role.
pub fn load(variables: &Variables) -> Result<Profiles, SettingError> {
    let mut profiles = Profiles::new();
    for (variable, file) in [
        ("AWS_CONFIG_FILE", "config"),
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
    ] {
        let usual = variables
            .get("HOME")
            .map(|home| format!("{home}/.aws/{file}"));
        if let Some(path) = variables
            .get(variable)
            .or(usual.as_deref().filter(|path| Path::new(path).exists()))
        {
            add(&mut profiles, &read(path)?).map_err(|line| SettingError::Malformed {
                path: path.into(),
                line,
            })?;
        }
    }
    Ok(profiles)
}

/// Later settings win. The error is a line's number, since its text may be secret.
fn add(profiles: &mut Profiles, text: &str) -> Result<(), usize> {
    let (mut section, mut is_nested) = (None, false);
    for (number, raw) in (1_usize..).zip(text.lines()) {
        let line = [" #", " ;"]
            .iter()
            .fold(raw, |line, mark| line.split(mark).next().unwrap_or(line))
            .trim();
        if line.is_empty()
            || line.starts_with(['#', ';'])
            || is_nested && raw.starts_with([' ', '\t'])
        {
            continue;
        }
        if let Some(name) = line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            let name = name.trim().trim_start_matches("profile ").trim();
            (section, is_nested) = (Some(profiles.entry(name.into()).or_default()), false);
            continue;
        }
        let ((key, value), profile) = line.split_once('=').zip(section.as_mut()).ok_or(number)?;
        // Settings for one service follow such a key, indented.
        is_nested = value.is_empty();
        if !is_nested {
            profile.insert(
                key.trim().to_lowercase(),
                value.trim().trim_matches('"').into(),
            );
        }
    }
    Ok(())
}
