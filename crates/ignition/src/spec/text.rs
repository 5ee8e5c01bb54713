//! Rules for single strings. Where Ignition's parsers are lenient by accident, these are not.

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

type Checked = Result<(), &'static str>;

const UNIT_TYPES: [&str; 11] = [
    "automount",
    "device",
    "mount",
    "path",
    "scope",
    "service",
    "slice",
    "socket",
    "swap",
    "target",
    "timer",
];
const MEDIA_TYPES: [&str; 7] = [
    "application",
    "audio",
    "image",
    "message",
    "multipart",
    "text",
    "video",
];
/// Ignition's parser of units stops at a longer one.
const MAX_UNIT_LINE: usize = 2046;

fn demand(holds: bool, problem: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(problem) }
}

fn consists_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn not_empty(text: &str) -> Checked {
    demand(!text.is_empty(), "cannot be empty")
}

pub fn name(text: &str) -> Checked {
    not_empty(text)?;
    demand(
        !text.contains(|c: char| c == '/' || c.is_control()),
        "cannot hold a slash or a control character",
    )
}

pub fn path(text: &str) -> Checked {
    let rest = text.strip_prefix('/').ok_or("expected an absolute path")?;
    demand(!text.contains('\0'), "cannot hold a NUL")?;
    demand(
        text.len() <= 1024 && rest.split('/').count() <= 32,
        "expected at most 1024 bytes and 32 levels",
    )?;
    let is_shortest =
        rest.is_empty() || rest.split('/').all(|part| !matches!(part, "" | "." | ".."));
    demand(
        is_shortest,
        "expected a path without ., .., // or a closing slash",
    )
}

pub fn compression(text: &str) -> Checked {
    demand(matches!(text, "" | "gzip"), "expected gzip")
}

pub fn hash(text: &str) -> Checked {
    let fits = |(prefix, digits)| {
        text.strip_prefix(prefix)
            .is_some_and(|sum| is_hex(sum, digits))
    };
    demand(
        [("sha256-", 64), ("sha512-", 128)].into_iter().any(fits),
        "expected sha256-HEX or sha512-HEX",
    )
}

pub fn guid(text: &str) -> Checked {
    let is_guid =
        text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && is_hex(&text.replace('-', ""), 32);
    demand(text.is_empty() || is_guid, "expected a GUID")
}

pub fn partition_label(text: &str) -> Checked {
    demand(
        text.len() <= 36 && !text.contains(':'),
        "expected at most 36 bytes and no colon",
    )
}

pub fn source(text: &str) -> Checked {
    match text.split_once(':') {
        Some(("data", rest)) => data_url(rest),
        Some(("http" | "https" | "tftp" | "s3" | "gs", _)) => remote_url(text),
        _ => Err("expected a data, http, https, tftp, s3 or gs URL"),
    }
}

pub fn web_url(text: &str) -> Checked {
    demand(
        text.starts_with("http:") || text.starts_with("https:"),
        "expected an http or https URL",
    )?;
    remote_url(text)
}

fn escaped(text: &str) -> Checked {
    let is_plain = text.is_empty() || consists_of(text, "-._~:/?@[]!$&'()*+,;=%");
    demand(
        is_plain,
        "a URL must have spaces, # and the like percent-encoded",
    )?;
    let is_escape = |rest: &str| rest.get(..2).is_some_and(|digits| is_hex(digits, 2));
    demand(
        text.split('%').skip(1).all(is_escape),
        "a % in a URL must be followed by two hex digits",
    )
}

fn remote_url(text: &str) -> Checked {
    escaped(text)?;
    let authority = text
        .split_once("://")
        .and_then(|(_, rest)| rest.split(['/', '?']).next())
        .unwrap_or_default();
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let is_plain = consists_of(host, "-._:[]") && !user.contains(['[', ']']);
    let url = Url::parse(text)
        .ok()
        .filter(|_| is_plain)
        .ok_or("expected a URL with a host")?;
    let lacks_version = url
        .query_pairs()
        .any(|(key, value)| key == "versionId" && value.is_empty());
    demand(
        url.scheme() != "s3" || !lacks_version,
        "versionId cannot be empty",
    )
}

/// What follows `data:`.
fn data_url(text: &str) -> Checked {
    let (header, data) = text
        .split_once(',')
        .ok_or("a data URL needs a comma before its content")?;
    let (header, is_base64) = header
        .strip_suffix(";base64")
        .map_or((header, false), |rest| (rest, true));
    let mut parts = header.split(';');
    let is_type = |text: &str| {
        let halves = text.split_once('/');
        text.is_empty()
            || halves
                .is_some_and(|(main, sub)| MEDIA_TYPES.contains(&main) && consists_of(sub, "-.+"))
    };
    let is_parameter = |text: &str| {
        text.split_once('=')
            .is_some_and(|(key, value)| consists_of(key, "-") && consists_of(value, "-._"))
    };
    let is_sound = parts.next().is_some_and(is_type) && parts.all(is_parameter);
    demand(
        !data.contains(['[', ']']),
        "a data URL must have brackets percent-encoded",
    )?;
    demand(
        is_sound,
        "expected data:[TYPE/SUBTYPE][;KEY=VALUE][;base64],CONTENT",
    )?;
    if is_base64 {
        demand(
            BASE64_STANDARD.decode(data).is_ok(),
            "the content is not base64",
        )
    } else {
        escaped(data)
    }
}

pub fn unit_name(text: &str) -> Checked {
    let is_unit = |(stem, suffix)| consists_of(stem, ":-_.\\@") && UNIT_TYPES.contains(&suffix);
    let is_valid = text.len() <= 255 && text.rsplit_once('.').is_some_and(is_unit);
    demand(
        is_valid,
        "expected the name of a systemd unit, such as example.service",
    )
}

pub fn drop_in_name(text: &str) -> Checked {
    name(text)?;
    demand(text.ends_with(".conf"), "must end in .conf")
}

pub fn unit(contents: &str) -> Checked {
    let (mut is_in_section, mut is_continued) = (false, false);
    for whole in contents.lines() {
        demand(
            whole.len() <= MAX_UNIT_LINE,
            "a line is longer than 2046 bytes",
        )?;
        let line = whole.trim();
        if std::mem::replace(&mut is_continued, whole.ends_with('\\')) || line.is_empty() {
            continue;
        }
        if let Some(rest) = line.strip_prefix('[') {
            let is_closed = rest
                .split_once(']')
                .is_some_and(|(_, after)| after.is_empty());
            demand(
                is_closed,
                "a line that begins a section must be [NAME] and nothing else",
            )?;
            is_in_section = true;
        } else if !line.starts_with(['#', ';']) {
            let is_setting = line
                .split_once('=')
                .is_some_and(|(key, _)| !key.contains('\r'));
            demand(
                is_in_section && is_setting,
                "a line is neither a comment nor KEY=VALUE within a section",
            )?;
        }
    }
    Ok(())
}
