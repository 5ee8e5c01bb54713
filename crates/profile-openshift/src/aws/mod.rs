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
pub(crate) mod views;
mod worker_group;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use hostplane_aws::Session;
use hostplane_control_plane::Settings;
use hostplane_engine::{Cluster, Controllers, Live, Reconciler, Subject, Watch, kinds};
use hostplane_release::Profile;
use jiff::Timestamp;

use self::pace::{Pace, Revision};
use self::site::control_plane;
pub(crate) use self::views::is_on_aws;
pub(crate) use self::worker_group::holds_up_deletion;
pub(crate) use self::writes::AWS_ERROR;
use crate::Environment;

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
    pace: Pace<Inputs>,
}

/// A change of any of these makes a chore due at once.
#[derive(PartialEq)]
struct Inputs {
    revision: Revision,
    /// The condition that the chore waits for is True.
    may_start: bool,
    is_paused: bool,
    holds_up_deletion: bool,
    kubeconfig: views::SecretEntry,
}

const IDENTITY: &str = "identity";
const KEY: &str = "kms-key";
const WORKER_GROUP: &str = "worker-group";

impl Reconciler for Chores {
    const NAME: &'static str = "aws";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::CONTROL_PLANE)]
    }

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        [IDENTITY, KEY, WORKER_GROUP]
            .map(|chore| Subject::new(changed.namespace(), chore))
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
                != object
                    .view::<hostplane_api::views::ControlPlane>()
                    .release_image()
        });
        if is_for_another && !object.is_being_deleted() {
            return Ok(None);
        }
        let (chore, pause) = (subject.name.as_str(), object.pause(Timestamp::now()));
        let needs = if chore == WORKER_GROUP {
            checks::IDENTITY
        } else {
            checks::API_SERVER
        };
        let inputs = Inputs {
            revision: Revision::of(&object),
            may_start: object.holds(needs),
            is_paused: pause.is_on(),
            holds_up_deletion: holds_up_deletion(&object),
            kubeconfig: object.status.kube_config.clone(),
        };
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
        writes::report(namespace, &object, name, finding).await?;
        Ok(Some(self.pace.note(subject, inputs, went_well)))
    }
}
