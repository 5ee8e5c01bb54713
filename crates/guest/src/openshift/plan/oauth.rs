//! The first administrator, the clients of the OAuth server, and how to trust it.

use hostplane_api::hypershift;
use hostplane_engine::{Desired, Patch};
use hostplane_objects::rbac::{group, rule_for_names};
use serde::Serialize;

use super::copies::bundle;
use super::desired::{DesiredExt, files, ours};
use super::input::Guest;
use super::output::{Location, Plan};
use super::rbac::{READ, grant};
use crate::kinds;
use crate::names::{MANAGED_NAMESPACE, SYSTEM_NAMESPACE};

const ADMINISTRATOR: &str = "kubeadmin";
const TRUST: &str = "oauth-serving-cert";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Client {
    grant_method: &'static str,
    respond_with_challenges: Option<bool>,
}

#[derive(Serialize)]
struct ClientSecret<'a> {
    secret: &'a str,
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    administrator(guest, plan);
    if !guest.has_oauth() {
        return Ok(());
    }
    let server = guest.facts.oauth.url();
    let secret = Patch::of(&ClientSecret {
        secret: &guest.facts.new_client_secret,
    });
    plan.add(
        client(
            "browser",
            &[&format!("{server}/oauth/token/display")],
            false,
        )
        .defaults(secret),
    );
    plan.add(client(
        "challenging",
        &[&format!("{server}/oauth/token/implicit")],
        true,
    ));
    plan.add(client(
        "cli",
        &["http://127.0.0.1/callback", "http://[::1]/callback"],
        false,
    ));

    let reading = vec![rule_for_names(("", "configmaps", READ), &[TRUST])];
    let name = "system:openshift:oauth-servercert-trust";
    for desired in grant(
        MANAGED_NAMESPACE,
        name,
        group("system:authenticated"),
        reading,
    ) {
        plan.add_in(MANAGED_NAMESPACE, desired);
    }
    let source = guest.source(&kinds::CONFIG_MAP.named("oauth-master-ca-bundle"))?;
    let authorities = source.entry_text("ca.crt").unwrap_or_default();
    plan.add_in(
        MANAGED_NAMESPACE,
        bundle(TRUST, &authorities, "apiserver-auth"),
    );
    Ok(())
}

fn administrator(guest: &Guest, plan: &mut Plan) {
    let Some(hash) = guest
        .facts
        .kubeadmin_hash
        .as_deref()
        .filter(|_| guest.has_oauth())
    else {
        return plan.add_in(
            SYSTEM_NAMESPACE,
            Desired::absent(kinds::SECRET.named(ADMINISTRATOR)),
        );
    };
    plan.add_in(
        SYSTEM_NAMESPACE,
        files(
            kinds::SECRET,
            ADMINISTRATOR,
            &[(ADMINISTRATOR, hash.as_bytes())],
        ),
    );
    // The OAuth server looks for that Secret only at its start, and this annotation restarts it.
    let password = Desired::if_present(kinds::SECRET.named("kubeadmin-password"));
    plan.add_at(
        Location::Management,
        guest.namespace,
        password.annotation(hypershift!("kubeadmin-secret-hash"), hash),
    );
}

fn client(name: &str, redirects: &[&str], has_challenges: bool) -> Desired {
    let fields = Client {
        grant_method: "auto",
        respond_with_challenges: has_challenges.then_some(true),
    };
    ours(kinds::OAUTH_CLIENT, &format!("openshift-{name}-client"))
        .always(Patch::of(&fields))
        .exactly("redirectURIs", redirects)
}
