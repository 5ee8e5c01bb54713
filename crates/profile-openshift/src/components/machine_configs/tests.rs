use hostplane_engine::object::Fields;

use super::*;
use crate::objects::secret;
use crate::plan::Plan;
use crate::testing::{Example, script};
use hostplane_engine::Blocked;

const SSH: &str = "ignition-config-worker-ssh";

fn with_key(key: &str) -> Example {
    Example::new(json!({ "sshKey": { "name": "ssh-key" } }))
        .with(secret("ssh-key", &[("id_rsa.pub", key)]))
}

fn text(example: &Example, name: &str) -> String {
    example
        .plan_prerequisite(&PREREQUISITES[0])
        .unwrap()
        .body(kinds::CONFIG_MAP, name)["data"]["config"]
        .text()
        .into()
}

#[test]
fn long_text_is_quoted_and_folded_as_go_does_it() {
    let start = "k".repeat(80);
    for (end, expected) in [
        (" a b", "K\n  a b"),
        (" a\n", "|\n  K a"),
        (" a\n\nb", "|-\n  K a\n\n  b"),
        (" a: it's", "'K\n  a: it''s'"),
        ("  a\r\n", "\"K\n  \\ a\\r\\n\""),
    ] {
        let written = go_yaml::to_string(&json!({ "list": [format!("{start}{end}")] })).unwrap();
        assert_eq!(
            written.replace(&start, "K"),
            format!("list:\n- {expected}\n")
        );
    }
}

#[test]
fn a_core_config_keeps_its_bytes_until_its_meaning_changes() {
    // As a Go of before 1.24 wrote it.
    let theirs = text(&with_key("ssh-rsa A"), SSH)
        .replace("metadata:\n", "metadata:\n  creationTimestamp: null\n");
    let after = |key| {
        let example = with_key(key).with(config_map(SSH, &[("config", &theirs)]));
        let plan = Plan::new(&example.config().unwrap(), None, &[]);
        let mut parts = Parts::new(SERVER);
        parts.objects.extend(
            plan.components
                .into_iter()
                .flat_map(|component| component.objects),
        );
        parts.body(kinds::CONFIG_MAP, SSH)["data"]["config"].clone()
    };
    assert_eq!(after("ssh-rsa A"), theirs);
    assert_eq!(after("ssh-rsa B"), text(&with_key("ssh-rsa B"), SSH));
}

#[test]
fn without_its_key_no_core_config_is_planned() {
    let example = with_key("").with(secret("ssh-key", &[]));
    let error = example.plan_prerequisite(&PREREQUISITES[0]).err().unwrap();
    assert_eq!(
        format!("{error:#}"),
        "spec.sshKey: Secret ssh-key has no entry id_rsa.pub"
    );

    let parts = example
        .annotated(hypershift!("disable-ignition-server"), "true")
        .plan_prerequisite(&PREREQUISITES[0])
        .unwrap();
    assert!(parts.objects.is_empty() && parts.unwanted.is_empty());
}

#[test]
fn the_mirrors_config_comes_and_goes_with_the_sources() {
    let sources = json!([{ "source": "*.images.test", "mirrors": ["mirror.test:5000/a"] }]);
    let written = text(
        &Example::new(json!({ "imageContentSources": sources })),
        MIRRORS,
    );
    assert!(
        written.ends_with(
            "  - mirrors:\n    - mirror.test:5000/a\n    source: '*.images.test'\nstatus: {}\n"
        ),
        "{written}"
    );

    let parts = Example::new(json!({}))
        .plan_prerequisite(&PREREQUISITES[0])
        .unwrap();
    assert_eq!(
        (parts.objects.len(), parts.unwanted),
        (2, vec![kinds::CONFIG_MAP.named(MIRRORS)])
    );
}

#[test]
fn the_servers_files_wait_for_the_authorities_and_carry_the_users_bundle() {
    let example = Example::new(json!({})).published();
    assert!(
        example
            .plan_prerequisite(&PREREQUISITES[1])
            .err()
            .unwrap()
            .downcast_ref()
            .is_some_and(Blocked::is_waiting)
    );

    let example = example
        .with(secret(
            "root-ca",
            &[("ca.crt", "root"), ("ca.key", "private")],
        ))
        .with(config_map("kubelet-client-ca", &[("ca.crt", "kubelet")]))
        .with(config_map(
            "trusted-ca-bundle-managed",
            &[("ca-bundle.crt", "one\n\ntwo\n")],
        ));
    let parts = example.plan_prerequisite(&PREREQUISITES[1]).unwrap();
    let files = &parts.body(kinds::CONFIG_MAP, SERVER.0)["data"];
    assert_eq!(
        [&files["root-ca.crt"], &files["signer-ca.crt"]],
        ["root", "kubelet"]
    );
    let bundle = yaml::documents(files["user-ca-bundle-config.yaml"].text()).unwrap();
    assert_eq!(bundle[0]["data"]["ca-bundle.crt"], "one\n\ntwo\n");
}

mod with_tools {
    use super::*;

    #[test]
    fn the_ssh_key_arrives_unchanged_in_a_valid_ignition_config() {
        let long = format!("ssh-rsa {}", "A".repeat(90));
        let ends = [
            " a@b",
            " a@b\n",
            " a\nssh-rsa B\n\n",
            " a  b\r\n",
            " it's: #1 ",
            " a \nb",
            " \"é\" \u{1f511}\t\\",
        ];
        for key in ends
            .map(|end| format!("{long}{end}"))
            .into_iter()
            .chain(["", "0x1f", " a\n"].map(Into::into))
        {
            let document = yaml::documents(&text(&with_key(&key), SSH))
                .unwrap()
                .remove(0);
            let ignition = &document["spec"]["config"];
            assert_eq!(
                ignition["passwd"]["users"][0]["sshAuthorizedKeys"][0].text(),
                key
            );
            let sandbox = script(&[]);
            sandbox.write("config.ign", &ignition.to_string());
            let output = sandbox.run("ignition-validate config.ign", &[]);
            assert!(
                output.status.success() && output.stdout.is_empty(),
                "{output:?}"
            );
        }
    }
}
