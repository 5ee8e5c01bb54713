//! Takes etcd to the version that it is to have, by the steps that its data needs.
//!
//! The members' template is all the state there is. It moves one step, and only while every member
//! runs it, so it is never further ahead of the data than etcd can bridge. The step's trial then
//! asks the members themselves, and waits for their cluster version.

use hostplane_api::member::LAUNCHER;
use hostplane_api::upkeep::ETCD_UP_TO_DATE;
use hostplane_control_plane::annotations::IMAGE_OVERRIDES;
use hostplane_control_plane::controller::hibernation::Running;
use hostplane_control_plane::controller::pods;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::names;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Component, Namespace, Rollout, kinds};
use hostplane_release::Image;
use hostplane_release::etcd::Version;

use super::servers;
use super::trial::{self, Setback};
use crate::components::{api_server, etcd};
use crate::config::Storage;
use crate::{Config, Observed};

pub struct Upgrade {
    /// The image in the members' template.
    present: String,
    /// The release's image, or the override.
    goal: String,
    state: State,
    is_rolled_out: bool,
}

enum State {
    /// The members have the image at which they are to stay.
    Arrived,
    Step(String),
    /// This step is next, once the cluster is fit for it.
    Waiting(String),
    /// This step's trial is getting nowhere, so the cluster goes on without it.
    SetAside(String, Setback),
    Refused(Refusal),
}

/// Why no step leads to the goal.
enum Refusal {
    Older,
    NeedsPatch(Version),
    NeedsMinor(u32),
}

impl Upgrade {
    /// `None` unless there is a managed etcd already. `config` still has the goal.
    pub fn observe(namespace: Namespace, config: &Config, observed: &Observed) -> Option<Self> {
        let is_managed = matches!(config.storage, Storage::Managed { .. });
        let goal = config.images.get(Image::Etcd).filter(|_| is_managed)?;
        let present = match &observed.etcd_release {
            Some((image, _)) => image.clone(),
            None => {
                let file = namespace.get::<()>(&kinds::CONFIG_MAP.named(LAUNCHER))?;
                file.annotation(etcd::INTERIM_IMAGE)?.into()
            }
        };
        let members = namespace.get::<()>(&names::etcd_members());
        let rollout = members.map(|members| Rollout::of(&members));
        let is_rolled_out = rollout.is_some_and(|all| all.wanted > 0 && all.is_complete());
        // Only then can a step be tried first, and no restore has data of the present version staged.
        let is_fit = || {
            is_rolled_out
                && observed.for_restore.is_none()
                && observed.running(config) == Running::All
                && pods::has_ready_api_server(namespace)
        };
        let state = match next_image(&present, &goal, config) {
            Ok(next) if next == present => State::Arrived,
            Ok(next) if is_fit() || is_repair(&present, &next, namespace, config) => {
                State::Step(next)
            }
            Ok(next) => State::Waiting(next),
            Err(why) => State::Refused(why),
        };
        Some(Self {
            present,
            goal,
            state,
            is_rolled_out,
        })
    }

    /// The one to plan with.
    pub fn image(&self) -> &str {
        match &self.state {
            State::Step(next) => next,
            _ => &self.present,
        }
    }

    pub fn interim_image(&self) -> Option<String> {
        Some(self.image().to_owned()).filter(|image| *image != self.goal)
    }

    /// Sets the step aside if its trial is getting nowhere, since all else would wait behind etcd.
    /// Returns whether it did.
    pub fn set_aside_if_stuck(&mut self, namespace: Namespace, plan: &[Component]) -> bool {
        let State::Step(next) = &self.state else {
            return false;
        };
        let Some(setback) = trial::setback(namespace, plan) else {
            return false;
        };
        self.state = State::SetAside(next.clone(), setback);
        true
    }

    /// The pod of a trial that was set aside. Its kubelet goes on trying to pull the image.
    pub fn spared_trial(&self) -> Option<&str> {
        match &self.state {
            State::SetAside(_, setback) => Some(&setback.pod),
            _ => None,
        }
    }

    /// An API server that serves moves to its next minor version, from which no way leads back, only after etcd's last step.
    pub fn precede_api_server(
        &self,
        namespace: Namespace,
        config: &Config,
        plan: &mut [Component],
    ) {
        let is_held = !matches!(self.state, State::Arrived | State::Refused(_))
            && servers::api_server_minor(namespace).is_some_and(|old| old < config.images.minor)
            && pods::has_ready_api_server(namespace);
        let server = plan.iter_mut().find(|one| one.name == api_server::NAME);
        if let Some(server) = server.filter(|_| is_held) {
            server.wait_for(format!("etcd: {}", self.finding().message));
        }
    }

    /// What is still to come, unless that takes somebody's help.
    pub fn unfinished(&self) -> Option<String> {
        matches!(self.state, State::Step(_) | State::Waiting(_)).then(|| self.finding().message)
    }

    /// A control plane has the condition only once its etcd has had to move.
    pub fn report(&self, report: &mut Report) {
        let is_known = report.find(ETCD_UP_TO_DATE).is_some();
        let finding = match self.state {
            State::Arrived if !is_known => return,
            State::Arrived if !self.is_rolled_out && !report.holds(ETCD_UP_TO_DATE) => {
                let message = format!("not every member runs {} yet", self.present);
                Finding::new(false, "EtcdUpgrading", message)
            }
            _ => self.finding(),
        };
        report.set(ETCD_UP_TO_DATE, finding);
    }

    fn finding(&self) -> Finding {
        let Self { present, goal, .. } = self;
        let (reason, message) = match &self.state {
            State::Arrived if present == goal => return Finding::as_expected(""),
            State::Arrived => {
                return Finding::as_expected(format!(
                    "it stays at {present}, since its data cannot go back to {goal}"
                ));
            }
            State::Step(next) => ("EtcdUpgrading", format!("moving from {present} to {next}")),
            State::Waiting(next) => (
                "EtcdUpgrading",
                format!("{next} follows once every member runs {present} and the cluster serves"),
            ),
            State::SetAside(
                next,
                Setback {
                    lacks_image: true,
                    why,
                    ..
                },
            ) => (
                "EtcdImageMissing",
                format!("it stays at {present} until {next} can be pulled: {why}"),
            ),
            State::SetAside(next, Setback { pod, why, .. }) => (
                "EtcdTrialFailed",
                format!(
                    "it stays at {present}, after the trial of {next} and its flags in pod {pod}: {why}; delete that pod to try again"
                ),
            ),
            State::Refused(refusal) => {
                let first =
                    |what| format!("before {goal}, name an image of {what} in {IMAGE_OVERRIDES}");
                let why = match refusal {
                    Refusal::Older => format!("its data cannot go back to {goal}"),
                    Refusal::NeedsPatch(floor) => first(format!("{floor} or a later patch")),
                    Refusal::NeedsMinor(minor) => first(format!("3.{minor}")),
                };
                (
                    "EtcdVersionRefused",
                    format!("it stays at {present}: {why}"),
                )
            }
        };
        Finding::new(false, reason, message)
    }
}

/// Where a tag tells no version, the trial alone judges. An override gets no steps from the release:
/// whoever names an image may not want any other to run.
fn next_image(present: &str, goal: &str, config: &Config) -> Result<String, Refusal> {
    let Some((from, to)) = Version::of_image(present).zip(Version::of_image(goal)) else {
        return Ok(goal.into());
    };
    if from.leads_to(to) {
        return Ok(goal.into());
    }
    let images = &config.images;
    match from.step_towards(to) {
        Some(step) if !images.is_overridden(Image::Etcd) => {
            let image = images.kubernetes.etcd_image(step);
            Ok(config.settings.overrides.rewrite_registry(&image))
        }
        _ if to < from && !images.is_overridden(Image::Etcd) => Ok(present.into()),
        _ if to < from => Err(Refusal::Older),
        _ if from < from.floor() => Err(Refusal::NeedsPatch(from.floor())),
        _ => Err(Refusal::NeedsMinor(from.minor + 1)),
    }
}

/// Whether a change that takes no new minor version may be what gets the members running.
fn is_repair(present: &str, next: &str, namespace: Namespace, config: &Config) -> bool {
    let (from, to) = (Version::of_image(present), Version::of_image(next));
    let is_same_minor = from.zip(to).is_none_or(|(from, to)| from.minor == to.minor);
    is_same_minor
        && (from == to
            || config.images.is_overridden(Image::Etcd)
            || pods::of(namespace, etcd::NAME).any(|pod| trial::lacks_image(&pod)))
}
