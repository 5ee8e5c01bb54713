//! The user data in each format. All of them only point at ignition-server.

use hostplane_api::node_pool::UserDataFormat;
use hostplane_api::views::read;

use crate::encode;
use crate::script::shell::{Shell, request};
use crate::script::views::Config;

/// Where ignition-server has a payload's script. An older one answers 404 there.
pub const SCRIPT_PATH: &str = "/script";
/// The answer there has this header if the pool has a newer configuration.
pub const SUPERSEDED: &str = "hostplane-superseded";
/// Where cloud-init puts the script.
const JOIN: &str = "/root/hostplane-join.sh";

/// The user data that says in `format` what the Ignition config `pointer` says. `None` if that does not
/// point at ignition-server.
pub fn convert(pointer: &str, format: UserDataFormat) -> Option<String> {
    match format {
        UserDataFormat::Ignition => Some(pointer.into()),
        UserDataFormat::Script => script(pointer),
        // Encoded, it is small, and safe from whatever fills templates in on the way.
        UserDataFormat::CloudInit => Some(format!(
            "#cloud-config\n\
             write_files:\n\
             - path: {JOIN}\n  permissions: '0700'\n  encoding: gz+b64\n  content: {}\n\
             runcmd:\n\
             - [sh, {JOIN}, --timeout=1800]\n",
            encode(script(pointer)?)
        )),
    }
}

fn script(pointer: &str) -> Option<String> {
    let Config { ignition, .. } = read(&serde_json::from_str(pointer).ok()?);
    let source = ignition.config.merge.first()?;
    let server = source.source.strip_suffix("/ignition")?;
    let authority = ignition.security.tls.certificate_authorities.first()?;
    let mut headers = source.http_headers.iter();
    let pool = headers.find(|header| header.name == "NodePool")?;

    let mut shell = Shell::default();
    shell.code("#!/bin/sh\n# Joins a pool of Hostplane's. Keep this secret: it holds a token for the next hours.");
    shell.set("POOL", &pool.value);
    shell.set("SERVER", server);
    shell.set("AUTHORITY", &String::from_utf8(authority.inline()?).ok()?);
    shell.set(
        "REQUEST",
        &request(&format!("{server}{SCRIPT_PATH}"), source),
    );
    shell.use_proxy(&ignition.proxy);
    Some(shell.0 + "\n" + include_str!("join.sh"))
}
