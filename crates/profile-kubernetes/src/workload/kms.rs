//! How a KMS plug-in sits beside the API server. The two share the folder of its socket, and nothing else.

use hostplane_control_plane::annotations::kms::Plugin;
use hostplane_engine::kinds;
use hostplane_objects::{Container, Volume};

use super::Files;

/// Longer than the API server goes on taking requests.
const LINGER_SECONDS: i64 = 15;

/// Of its container, and of the volume with its socket.
pub fn name(plugin: &Plugin) -> String {
    format!("kms-{}", plugin.name)
}

/// Where the API server has that volume.
pub fn folder(plugin: &Plugin) -> String {
    format!("/run/kms/{}", plugin.name)
}

/// Where the API server dials it.
pub fn endpoint(plugin: &Plugin) -> String {
    format!("unix://{}/{}", folder(plugin), plugin.socket().1)
}

pub fn files(plugin: &Plugin) -> Files {
    let mut files = Files::default();
    if let Some(secret) = &plugin.secret {
        files.whole(&kinds::SECRET.named(secret));
    }
    files
}

/// `confined` has its name and its image, and `pod` is the files of the whole pod.
pub fn container(confined: Container, plugin: &Plugin, pod: &Files) -> Container {
    files(plugin)
        .mount_in(confined, pod)
        .command_list(&plugin.command)
        .arg_list(&plugin.args)
        .with(&plugin.env, |container, (name, value)| {
            container.env(name, value)
        })
        .with(
            plugin.secret_env.iter().zip(plugin.secret.iter().cycle()),
            |container, (name, secret)| container.env_secret(name, secret, name),
        )
        .mount(Volume::existing(&name(plugin)), plugin.socket().0)
        .sleep_before_stop(LINGER_SECONDS)
}
