//! A restore without a backup: etcd is rebuilt from the data of one of its members.

use futures::future::join_all;
use hostplane_api::member::{CONTAINER, Survivor};
use hostplane_api::restore::{MemberState, Phase};
use hostplane_backup::members::Job;
use hostplane_engine::{Blocked, Verdict};
use hostplane_runtime::describe;

use crate::phases::{Run, judged, running_members};

pub const HAS_QUORUM: &str = "etcd has a quorum, so there is nothing to recover; a member without data is replaced by itself";

/// Tells in the status what each member has, and which of them is to found the new cluster.
pub async fn choose(run: &mut Run<'_>, members: u64) -> Result<Phase, Blocked> {
    if run.has_quorum().await {
        return Err(Blocked::invalid(HAS_QUORUM));
    }
    run.status.members = survey(run, names(members)).await;
    let Some((founder, _)) = best(&run.status.members, run.spec.member.as_deref()) else {
        let problems =
            run.status.members.iter().filter_map(|member| {
                Some(format!("{}: {}", member.name, member.problem.as_ref()?))
            });
        let which = run
            .spec
            .member
            .as_ref()
            .map_or("no member has data".into(), |name| {
                format!("{name} has no data")
            });
        return Err(Blocked::invalid(format!(
            "{which} to rebuild from, so restore a backup; {}",
            problems.collect::<Vec<_>>().join("; ")
        )));
    };
    run.status.founder = Some(founder.into());
    Ok(Phase::AwaitingUser)
}

/// Writes have stopped by now, but a quorum may have taken more since the user was asked.
pub async fn salvage(run: &Run<'_>) -> Result<Phase, Blocked> {
    if run.has_quorum().await {
        return Err(Blocked::invalid(HAS_QUORUM));
    }
    let (founder, now) = (
        run.founder()?,
        survey(
            run,
            run.status.members.iter().map(|member| member.name.clone()),
        )
        .await,
    );
    let own = best(&now, Some(founder)).map(|(_, data)| data.rank());
    if let Some((other, _)) = best(&now, run.spec.member.as_deref())
        .filter(|(_, data)| own.is_some_and(|own| data.rank() > own))
    {
        return Err(Blocked::invalid(format!(
            "by now {other} has more than {founder}; recover again"
        )));
    }
    let job = Job::Salvage {
        restore: run.spec.number,
    };
    judged(founder, run.members().order(founder, job).await)?;
    run.begin_switch().await
}

/// Each member has told what it has, or why it has nothing.
pub async fn survey_all(run: &Run<'_>, members: u64) -> Result<Vec<MemberState>, Blocked> {
    let answers = ask(run, names(members)).await;
    for (name, answer) in &answers {
        if let Some(error) = answer.as_ref().err().filter(|error| !error.is::<Verdict>()) {
            return Err(Blocked::waiting(format!(
                "{name}, whose data may be sound: {}",
                describe(&**error)
            )));
        }
    }
    Ok(answers.into_iter().map(state).collect())
}

pub async fn any_has_data(run: &Run<'_>) -> bool {
    let answers = ask(run, running_members(run.namespace).into_iter()).await;
    answers.iter().any(|(_, answer)| answer.is_ok())
}

fn names(members: u64) -> impl Iterator<Item = String> {
    (0..members).map(|ordinal| format!("{CONTAINER}-{ordinal}"))
}

async fn survey(run: &Run<'_>, names: impl Iterator<Item = String>) -> Vec<MemberState> {
    ask(run, names).await.into_iter().map(state).collect()
}

async fn ask(
    run: &Run<'_>,
    names: impl Iterator<Item = String>,
) -> Vec<(String, anyhow::Result<Survivor>)> {
    let ask = |name: String| async {
        let answer = run.members().ask(&name, Job::Survey, &[]).await;
        (name, answer)
    };
    join_all(names.map(ask).collect::<Vec<_>>()).await
}

fn state((name, answer): (String, anyhow::Result<Survivor>)) -> MemberState {
    let problem = answer.as_ref().err().map(|error| describe(&**error));
    MemberState {
        name,
        data: answer.ok(),
        problem,
    }
}

pub fn best<'a>(members: &'a [MemberState], only: Option<&str>) -> Option<(&'a str, &'a Survivor)> {
    let candidates = members
        .iter()
        .rev()
        .filter(|member| only.is_none_or(|only| only == member.name));
    candidates
        .filter_map(|member| Some((&*member.name, member.data.as_ref()?)))
        .max_by_key(|(_, data)| data.rank())
}
