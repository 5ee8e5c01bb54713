//! What a cluster on AWS needs in its own account.
//!
//! These reconcilers run beside the control plane's and talk to it only through the status, so no call
//! to AWS delays a pass over the control plane. Each pass begins by looking at what AWS has, and so
//! goes on from wherever an earlier one was cut off.

mod checks;
pub(crate) mod endpoints;
mod groups;
mod pace;
mod site;
mod worker_group;

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::control_plane::PlatformKind;
use hostplane_aws::Session;
use hostplane_control_plane::Settings;

use hostplane_control_plane::controller::report as status;
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{
    Cluster, Controllers, Kind, Namespace, Pause, Reconciler, Subject, Watch, finalizer, kinds,
    patch,
};
use hostplane_release::Profile;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::pace::Pace;
pub(crate) use self::worker_group::holds_up_deletion;
use crate::Environment;

/// The reason of a condition that a call to AWS has spoiled.
pub(crate) const AWS_ERROR: &str = "AWSError";
const WRITE_ATTEMPTS: u8 = 4;

/// Adds nothing unless the process has credentials.
pub fn add(
    controllers: &mut Controllers,
    profile: Profile,
    settings: &Settings,
    environment: &Environment,
) {
    let Some(variables) = &environment.aws else {
        return;
    };
    let session = Arc::new(Session::new(variables.clone()));
    // They outlive their control plane, and a namespace without one has the other profile.
    controllers.add(endpoints::EndpointServices::new(session.clone()));
    if profile == Profile::OpenShift {
        let only_release_image = settings.only_release_image.clone();
        controllers.add(Chores {
            session,
            only_release_image,
            pace: Pace::default(),
        });
    }
}

/// Each chore is a subject, so that none waits for another.
struct Chores {
    session: Arc<Session>,
    only_release_image: Option<String>,
    pace: Pace,
}

const IDENTITY: &str = "identity";
const KEY: &str = "kms-key";
const WORKER_GROUP: &str = "worker-group";

impl Reconciler for Chores {
    const NAME: &'static str = "aws";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::CONTROL_PLANE)]
    }

    fn affected(&self, _: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let object = changed.json();
        [IDENTITY, KEY, WORKER_GROUP]
            .map(|chore| Subject::new(object.namespace(), chore))
            .into()
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let namespace = cluster.namespace(&subject.namespace);
        let Some(object) = control_plane(namespace) else {
            return Ok(None);
        };
        let is_for_another = self.only_release_image.as_deref().is_some_and(|image| {
            image
                != hostplane_api::views::read::<hostplane_api::views::ControlPlane>(&object)
                    .release_image()
        });
        if is_for_another && !object.is_being_deleted() {
            return Ok(None);
        }
        let (chore, pause) = (subject.name.as_str(), Pause::of(&object, Timestamp::now()));
        let needs = if chore == WORKER_GROUP {
            checks::IDENTITY
        } else {
            checks::API_SERVER
        };
        let inputs = json!([
            edition(&object),
            holds(&object, needs),
            pause.is_on(),
            holds_up_deletion(&object),
            object["status"]["kubeConfig"],
        ]);
        if let Some(rest) = self.pace.rest(subject, &inputs) {
            return Ok(Some(rest));
        }
        let outcome = match chore {
            IDENTITY => Some((
                checks::IDENTITY,
                checks::identity(&self.session, &object).await,
            )),
            KEY if object.is_being_deleted() => None,
            KEY => Some((
                checks::KEY,
                checks::key(&self.session, namespace, &object).await,
            )),
            _ => worker_group::advance(&self.session, namespace, &object, &pause).await?,
        };
        let Some((name, finding)) = outcome else {
            return Ok(pause.remaining());
        };
        let went_well = finding.holds();
        report(namespace, &object, name, finding).await?;
        Ok(Some(self.pace.note(subject, inputs, went_well)))
    }
}

/// The one that has the namespace, if it is on AWS. Its finalizer gives us the time to clean up.
fn control_plane(namespace: Namespace) -> Option<Value> {
    let admitted = namespace
        .list(kinds::CONTROL_PLANE)
        .into_iter()
        .find(finalizer::is_on);
    admitted.filter(|object| object["spec"]["platform"]["type"] == json!(PlatformKind::Aws))
}

/// It changes with the spec, and not with the status.
fn edition(object: &Value) -> Value {
    json!([
        object.uid(),
        object["metadata"]["generation"],
        object.is_being_deleted()
    ])
}

fn holds(object: &Value, condition: &str) -> bool {
    object
        .condition(condition)
        .is_some_and(|condition| condition["status"] == "True")
}

fn trouble(message: String) -> Finding {
    tracing::warn!("{message}");
    Finding::new(false, AWS_ERROR, message)
}

async fn report(
    namespace: Namespace<'_>,
    read: &Value,
    name: &str,
    finding: Finding,
) -> anyhow::Result<()> {
    let live = namespace.get_typed::<()>(&kinds::CONTROL_PLANE.named(read.name()));
    let Some(live) = live.filter(|live| live.uid() == read.uid()) else {
        return Ok(());
    };
    let mut report = status::open(namespace, live)?;
    report.set(name, finding);
    match status::write(report).await {
        Err(error)
            if !error
                .downcast_ref()
                .is_some_and(hostplane_engine::RequestError::is_not_found) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}

/// Patches an object that others have had time to write while we talked to AWS. `wanted` is asked
/// anew after each conflict, and holds either the status or other fields.
async fn update(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    read: &Value,
    wanted: &(dyn Fn(&Value) -> Value + Sync),
) -> anyhow::Result<()> {
    let id = kind.named(read.name());
    let (mut live, mut attempts) = (namespace.get(&id), 1..WRITE_ATTEMPTS);
    loop {
        let Some(object) = live.filter(|live| live.uid() == read.uid()) else {
            anyhow::bail!("{id} is gone")
        };
        let Some(patch) = patch::needed(&wanted(&object), &object) else {
            return Ok(());
        };
        let subresource = if patch["status"].is_null() {
            ""
        } else {
            "/status"
        };
        match namespace.merge(kind, &object, subresource, patch).await {
            Err(error) if error.is_conflict() && attempts.next().is_some() => {
                live = namespace.fetch(&id).await?
            }
            outcome => return Ok(outcome.map(drop)?),
        }
    }
}
