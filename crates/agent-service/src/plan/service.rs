//! The service, with its database in the same pod.

use hostplane_engine::{Data, ObjectId};
use hostplane_objects::{Container, Volume, Workload};

use super::pod::{server_pod, serving};
use super::secrets::{self, PRIVATE_KEY, PUBLIC_KEY};
use super::trust::{self, Trust};
use super::{Plan, configuration};
use crate::checksum::checksum;
use crate::config::USER_CONFIG;
use crate::context::Context;
use crate::mirror::REGISTRIES_ENTRY;
use crate::names::{
    BUNDLE_ENTRY, DATABASE, DATABASE_PORT, INGRESS_AUTHORITY, SERVICE, TRUSTED_BUNDLE,
    agent_install,
};
use crate::reason::Reason;

pub const TLS_FOLDER: &str = "/etc/assisted-tls-config";
pub const INGRESS_AUTHORITY_FOLDER: &str = "/etc/assisted-ingress-cert";
const DATABASE_FOLDER: &str = "/var/lib/pgsql/data";
const START_DATABASE: &str = include_str!("start_database.sh");

pub fn plan(context: &Context, configuration: &Data, trust: &Trust, plan: &mut Plan) {
    let (config, settings) = (&context.config, context.settings);
    let hash_of = |id: Option<ObjectId>| {
        let entries = id.and_then(|id| context.entries(&id));
        entries.as_ref().map(checksum).unwrap_or_default()
    };
    let pod = server_pod(service(context), &settings.service_account, settings)
        .container(database(context))
        .annotate(agent_install!("config-hash"), &checksum(configuration))
        .annotate(agent_install!("mirror-hash"), &hash_of(config.mirror()))
        .annotate(
            agent_install!("user-config-hash"),
            &hash_of(config.user_config()),
        )
        .when(settings.is_openshift, |pod| {
            // A file that is mounted by itself never changes in a running pod.
            let bundle = Data::from([(BUNDLE_ENTRY.into(), trust.bundle.clone().into())]);
            pod.annotate("hostplane.dev/trusted-ca-hash", &checksum(&bundle))
        });
    // Two databases must never share the volume.
    let deployment = Workload::deployment(SERVICE.name, pod)
        .select("app", SERVICE.name)
        .replicas(1)
        .recreate();

    let needs = plan.present(&[
        configuration::NAME,
        secrets::KEY_PAIR,
        secrets::DATABASE_SECRET,
        trust::INGRESS,
        trust::BUNDLE,
    ]);
    let component = plan.add("service-pod", Reason::DEPLOYMENT, deployment);
    component.needs = needs;
    let missing = config.user_config().filter(|id| context.live(id).is_none());
    if let Some(id) = missing {
        component.wait_for(format!("{id} of annotation {USER_CONFIG} to exist"));
    }
}

fn service(context: &Context) -> Container {
    let (config, settings) = (&context.config, context.settings);
    let (database, keys) = (config.database_secret().name, config.key_pair().name);
    let ingress_authority = match settings.is_openshift {
        true => Volume::config_map(INGRESS_AUTHORITY),
        false => Volume::secret(&SERVICE.ingress_secret()),
    };
    serving(
        SERVICE,
        &settings.images.service,
        settings,
        ["/ready", "/health"],
    )
    .requests("200m", "512Mi")
    // The later one wins.
    .env_from_config_map(SERVICE.name)
    .with(config.user_config(), |container, id| {
        container.env_from_config_map(&id.name)
    })
    .env_secret("DB_HOST", &database, "db.host")
    .env_secret("DB_NAME", &database, "db.name")
    .env_secret("DB_PASS", &database, "db.password")
    .env_secret("DB_PORT", &database, "db.port")
    .env_secret("DB_USER", &database, "db.user")
    .env_secret("EC_PUBLIC_KEY_PEM", &keys, PUBLIC_KEY)
    .env_secret("EC_PRIVATE_KEY_PEM", &keys, PRIVATE_KEY)
    .when(config.has_ipxe(), |container| {
        container.env("HTTP_LISTEN_PORT", SERVICE.http_port)
    })
    .mount(
        Volume::of(&config.filesystem_claim()).named("bucket-filesystem"),
        "/data",
    )
    .when(settings.is_openshift, |container| {
        let container =
            container.mount(Volume::secret(SERVICE.name).named("tls-certs"), TLS_FOLDER);
        trusting(
            container,
            "trusted-ca-certs",
            TRUSTED_BUNDLE,
            "tls-ca-bundle.pem",
        )
    })
    .mount(
        ingress_authority.named("ingress-cert"),
        INGRESS_AUTHORITY_FOLDER,
    )
    .with(config.mirror(), |container, mirror| {
        let file = Volume::of(&mirror).item(REGISTRIES_ENTRY, REGISTRIES_ENTRY);
        container
            .mount(file.named("mirror-registry-config"), "/etc/containers")
            .when(context.text(&mirror, BUNDLE_ENTRY).is_some(), |container| {
                trusting(
                    container,
                    "mirror-registry-ca-bundle",
                    &mirror.name,
                    "user-registry-ca-bundle.pem",
                )
            })
    })
}

fn trusting(container: Container, volume: &str, config_map: &str, file: &str) -> Container {
    let volume = Volume::config_map(config_map)
        .named(volume)
        .item(BUNDLE_ENTRY, file);
    container.mount_part(
        volume,
        file,
        &format!("/etc/pki/ca-trust/extracted/pem/{file}"),
    )
}

fn database(
    Context {
        config, settings, ..
    }: &Context,
) -> Container {
    let secret = config.database_secret().name;
    Container::new(DATABASE, &settings.images.database)
        .port(DATABASE, DATABASE_PORT)
        .command("/bin/bash -c")
        .arg_list([START_DATABASE, DATABASE, DATABASE_FOLDER])
        .requests("100m", "400Mi")
        .env_secret("POSTGRESQL_DATABASE", &secret, "db.name")
        .env_secret("POSTGRESQL_USER", &secret, "db.user")
        .env_secret("POSTGRESQL_PASSWORD", &secret, "db.password")
        .mount(
            Volume::of(&config.database_claim()).named("postgresdb"),
            DATABASE_FOLDER,
        )
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    #[test]
    fn the_data_is_upgraded_only_when_its_version_differs() {
        for (stored, upgrade) in [(None, ""), (Some("16\n"), ""), (Some("15\n"), "hardlink")] {
            let volume = tempfile::tempdir().unwrap();
            if let Some(version) = stored {
                fs::create_dir(volume.path().join("userdata")).unwrap();
                fs::write(volume.path().join("userdata/PG_VERSION"), version).unwrap();
            }
            let script = START_DATABASE.replace("run-postgresql", "/usr/bin/env");
            let mut bash = Command::new("/bin/bash");
            bash.args(["-c", &script, DATABASE])
                .arg(volume.path())
                .env("POSTGRESQL_VERSION", "16");
            let environment = String::from_utf8(bash.output().unwrap().stdout).unwrap();
            assert!(
                environment.contains("POSTGRESQL_VERSION=16"),
                "the server was not started"
            );
            let asked = environment
                .lines()
                .find_map(|line| line.strip_prefix("POSTGRESQL_UPGRADE="));
            assert_eq!(asked.unwrap_or_default(), upgrade);
        }
    }
}
