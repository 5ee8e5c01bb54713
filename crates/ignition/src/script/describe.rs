//! A config as calls of the functions in `stage.sh` and `accounts.sh`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::shell::{Shell, request};
use super::views::{Config, Ignition, Node, Owner, Passwd, Resource, Unit};

const UNITS: &str = "/etc/systemd/system";
const ROOT: &str = "+0";
const PUBLIC: u32 = 0o644;

pub fn describe(shell: &mut Shell, config: &Config) {
    shell.code("describe() {");
    downloads(shell, &config.ignition);
    // Older versions drop the bits above the permissions.
    let bits = if *config.ignition.version >= *"3.4.0" {
        0o7777
    } else {
        0o777
    };
    let storage = &config.storage;
    let mut directories = Vec::from_iter(&storage.directories);
    directories.sort_by_key(|directory| &directory.path);
    for directory in directories {
        node(shell, "directory", directory, bits);
    }
    for file in &storage.files {
        let is_whole = !file.contents.source.is_empty();
        node(shell, if is_whole { "file" } else { "part" }, file, bits);
        let pieces = is_whole.then_some(&file.contents).into_iter();
        for piece in pieces.chain(&file.append) {
            content(shell, piece);
        }
    }
    // The target of a hard link may be a symbolic one.
    for (kind, is_hard) in [("link", false), ("hard", true)] {
        for link in storage.links.iter().filter(|link| link.hard == is_hard) {
            node(shell, kind, link, bits);
        }
    }
    for one in &config.systemd.units {
        unit(shell, one);
    }
    shell.code("}\n\neach_account() {\n:");
    accounts(shell, &config.passwd);
    shell.code("}\n");
}

fn downloads(shell: &mut Shell, ignition: &Ignition) {
    shell.use_proxy(&ignition.proxy);
    let timeouts = [
        ("--speed-time", ignition.timeouts.http_response_headers),
        ("--max-time", ignition.timeouts.http_total),
    ];
    for (option, seconds) in timeouts {
        if let Some(seconds) = seconds {
            shell.code(&format!("DOWNLOAD+=({option} {seconds})"));
        }
    }
    for authority in &ignition.security.tls.certificate_authorities {
        shell.code("authority");
        content(shell, authority);
    }
}

/// A whole file replaces what was there, so all of its attributes are set.
fn node(shell: &mut Shell, kind: &str, node: &Node, bits: u32) {
    let is_whole = kind == "file";
    let owner = |owner: &Owner| match owner.id {
        Some(id) => format!("+{id}"),
        None if is_whole && owner.name.is_empty() => ROOT.into(),
        None => owner.name.clone(),
    };
    // With fewer digits, chmod would keep a directory's set-group-ID bit.
    let mode = node.mode.or(is_whole.then_some(PUBLIC));
    let mode = mode.map(|mode| format!("{:05o}", mode & bits));
    shell.call(
        "node",
        &[
            kind,
            &node.path,
            &mode.unwrap_or_default(),
            &format!("{}:{}", owner(&node.user), owner(&node.group)),
            &node.overwrite.to_string(),
            &node.target,
        ],
    );
}

fn content(shell: &mut Shell, resource: &Resource) {
    let (function, source) = match resource.inline() {
        Some(bytes) => ("inline", BASE64_STANDARD.encode(bytes)),
        None if resource.source.is_empty() => return,
        None => ("remote", request(&resource.source, resource)),
    };
    let hash = resource.verification.hash.to_ascii_lowercase();
    shell.call(function, &[&source, &resource.compression, &hash]);
}

fn unit(shell: &mut Shell, unit: &Unit) {
    let mut put = |kind, name: &str, target: &str, contents: Option<&str>| {
        let place = Node {
            path: format!("{UNITS}/{name}"),
            overwrite: true,
            target: target.into(),
            ..Node::default()
        };
        node(shell, kind, &place, PUBLIC);
        if let Some(contents) = contents {
            shell.call("inline", &[&BASE64_STANDARD.encode(contents), "", ""]);
        }
    };
    let contents = unit.contents.as_deref().filter(|text| !text.is_empty());
    match (unit.mask, contents) {
        (Some(true), _) => put("link", &unit.name, "/dev/null", None),
        (_, Some(_)) => put("file", &unit.name, "", contents),
        (Some(false), None) => put("unmasked", &unit.name, "", None),
        (None, None) => {}
    }
    for drop_in in unit.dropins.iter().filter(|one| one.contents.is_some()) {
        let name = format!("{}.d/{}", unit.name, drop_in.name);
        put("file", &name, "", drop_in.contents.as_deref());
    }
    let state = match (unit.mask, unit.enabled) {
        (Some(true), _) => "masked",
        (_, Some(true)) => "enabled",
        (_, Some(false)) => "disabled",
        (_, None) if contents.is_some() => "kept",
        (_, None) => return,
    };
    shell.call("unit", &[state, &unit.name]);
}

fn accounts(shell: &mut Shell, passwd: &Passwd) {
    let number = |id: Option<u32>| id.map(|id| id.to_string()).unwrap_or_default();
    for group in &passwd.groups {
        let exists = group.should_exist.unwrap_or(true).to_string();
        let gid = group.gid.map(|gid| format!("--gid={gid}"));
        let mut arguments = vec![&*group.name, &exists, &group.password_hash];
        arguments.extend(gid.as_deref());
        arguments.extend(group.system.then_some("--system"));
        shell.call(r#""$1_group""#, &arguments);
    }
    for user in &passwd.users {
        let exists = user.should_exist.unwrap_or(true).to_string();
        let (keys, groups) = (user.ssh_authorized_keys.join("\n"), user.groups.join(","));
        let uid = number(user.uid);
        let mut arguments = vec![
            &*user.name,
            &exists,
            &user.password_hash,
            &keys,
            &uid,
            &user.home_dir,
            &user.primary_group,
            &groups,
            &user.gecos,
            &user.shell,
        ];
        let options = [
            (!user.no_create_home, "--create-home"),
            (user.no_create_home, "--no-create-home"),
            (user.no_log_init, "--no-log-init"),
            (user.no_user_group, "--no-user-group"),
            (user.system, "--system"),
        ];
        arguments.extend(
            options
                .iter()
                .filter(|(is_set, _)| *is_set)
                .map(|one| one.1),
        );
        shell.call(r#""$1_user""#, &arguments);
    }
}
