//! The service, with its database in the same pod.

use hostplane_engine::{Data, Manifest, ObjectId, kinds};
use serde_json::{Value, json};

use super::pod::{Container, server_workload, source};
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
use crate::problem::Reason;

pub const TLS_FOLDER: &str = "/etc/assisted-tls-config";
pub const INGRESS_AUTHORITY_FOLDER: &str = "/etc/assisted-ingress-cert";
const DATABASE_FOLDER: &str = "/var/lib/pgsql/data";
const START_DATABASE: &str = include_str!("start_database.sh");

pub fn plan(context: &Context, configuration: &Data, trust: &Trust, plan: &mut Plan) {
    let (config, settings) = (&context.config, context.settings);
    let containers = vec![service(context), database(context)];
    let mut spec = server_workload(SERVICE, &settings.service_account, settings, containers);
    // Two databases must never share the volume.
    spec["strategy"] = json!({ "type": "Recreate" });
    let hash_of = |id: Option<ObjectId>| {
        id.and_then(|id| context.entries(&id))
            .map(|data| checksum(&data))
    };
    let annotations = &mut spec["template"]["metadata"]["annotations"];
    *annotations = json!({
        agent_install!("config-hash"): checksum(configuration),
        agent_install!("mirror-hash"): hash_of(config.mirror()).unwrap_or_default(),
        agent_install!("user-config-hash"): hash_of(config.user_config()).unwrap_or_default(),
    });
    if settings.is_openshift {
        // A file that is mounted by itself never changes in a running pod.
        let bundle = Data::from([(BUNDLE_ENTRY.into(), trust.bundle.clone().into())]);
        annotations["hostplane.dev/trusted-ca-hash"] = checksum(&bundle).into();
    }

    let needs = plan.present(&[
        configuration::NAME,
        secrets::KEY_PAIR,
        secrets::DATABASE_SECRET,
        trust::INGRESS,
        trust::BUNDLE,
    ]);
    let deployment = Manifest::new(kinds::DEPLOYMENT, SERVICE.name, json!({ "spec": spec }));
    let component = plan.add("service-pod", Reason::DEPLOYMENT, deployment);
    component.needs = needs;
    let missing = config.user_config().filter(|id| context.live(id).is_none());
    if let Some(id) = missing {
        component.wait_for(format!("{id} of annotation {USER_CONFIG} to exist"));
    }
}

fn service(context: &Context) -> Container {
    let (config, settings) = (&context.config, context.settings);
    let mut container = Container::serving(
        SERVICE,
        &settings.images.service,
        settings,
        ["/ready", "/health"],
    );
    container.request("200m", "512Mi");
    // The later one wins.
    let config_maps = [SERVICE.name.to_owned()]
        .into_iter()
        .chain(config.user_config().map(|id| id.name));
    container.set(
        "envFrom",
        config_maps
            .map(|name| json!({ "configMapRef": { "name": name } }))
            .collect(),
    );
    for (variable, key) in [
        ("HOST", "host"),
        ("NAME", "name"),
        ("PASS", "password"),
        ("PORT", "port"),
        ("USER", "user"),
    ] {
        container.secret_variable(
            &format!("DB_{variable}"),
            &config.database_secret(),
            &format!("db.{key}"),
        );
    }
    container.secret_variable("EC_PUBLIC_KEY_PEM", &config.key_pair(), PUBLIC_KEY);
    container.secret_variable("EC_PRIVATE_KEY_PEM", &config.key_pair(), PRIVATE_KEY);
    if config.has_ipxe() {
        container.variable("HTTP_LISTEN_PORT", SERVICE.http_port);
    }

    container.mount(
        "bucket-filesystem",
        "/data",
        source(&config.filesystem_claim()),
    );
    let mut ingress_authority = kinds::SECRET.named(SERVICE.ingress_secret());
    if settings.is_openshift {
        ingress_authority = kinds::CONFIG_MAP.named(INGRESS_AUTHORITY);
        container.mount(
            "tls-certs",
            TLS_FOLDER,
            source(&kinds::SECRET.named(SERVICE.name)),
        );
        trust_bundle(
            &mut container,
            "trusted-ca-certs",
            TRUSTED_BUNDLE,
            "tls-ca-bundle.pem",
        );
    }
    container.mount(
        "ingress-cert",
        INGRESS_AUTHORITY_FOLDER,
        source(&ingress_authority),
    );
    if let Some(mirror) = config.mirror() {
        let file = one_file(&mirror.name, REGISTRIES_ENTRY, REGISTRIES_ENTRY);
        container.mount("mirror-registry-config", "/etc/containers", file);
        if context.text(&mirror, BUNDLE_ENTRY).is_some() {
            trust_bundle(
                &mut container,
                "mirror-registry-ca-bundle",
                &mirror.name,
                "user-registry-ca-bundle.pem",
            );
        }
    }
    container
}

fn trust_bundle(container: &mut Container, volume: &str, config_map: &str, file: &str) {
    let path = format!("/etc/pki/ca-trust/extracted/pem/{file}");
    container.mount(volume, &path, one_file(config_map, BUNDLE_ENTRY, file))["subPath"] =
        file.into();
}

fn one_file(config_map: &str, entry: &str, file: &str) -> Value {
    json!({ "configMap": { "name": config_map, "items": [{ "key": entry, "path": file }] } })
}

fn database(
    Context {
        config, settings, ..
    }: &Context,
) -> Container {
    let mut container = Container::new(DATABASE, &settings.images.database, &[]);
    container.set(
        "ports",
        json!([{ "name": DATABASE, "containerPort": DATABASE_PORT, "protocol": "TCP" }]),
    );
    container.set("command", json!(["/bin/bash", "-c"]));
    container.set("args", json!([START_DATABASE, DATABASE, DATABASE_FOLDER]));
    container.request("100m", "400Mi");
    for (variable, key) in [
        ("DATABASE", "db.name"),
        ("USER", "db.user"),
        ("PASSWORD", "db.password"),
    ] {
        container.secret_variable(
            &format!("POSTGRESQL_{variable}"),
            &config.database_secret(),
            key,
        );
    }
    container.mount(
        "postgresdb",
        DATABASE_FOLDER,
        source(&config.database_claim()),
    );
    container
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
