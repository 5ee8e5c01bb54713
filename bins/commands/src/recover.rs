//! `hostplane recover`.

use anyhow::Context;
use hostplane_api::restore::{MemberState, Status};

use crate::options::Options;
use crate::output::{self, confirm, tell};
use crate::progress::Deadline;
use crate::restoring::{Restoring, check_can_begin};
use crate::upkeep::NamedCluster;

/// Rebuild an etcd that has lost its quorum, from the most advanced of its surviving volumes
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Rebuild from this member's data [default: the most advanced]
    #[arg(long, value_name = "NAME", value_parser = ["etcd-0", "etcd-1", "etcd-2"])]
    member: Option<String>,
    #[command(flatten)]
    deadline: Deadline,
    #[command(flatten)]
    options: Options,
}

pub fn run(
    Flags {
        name,
        yes,
        member,
        deadline,
        options,
    }: Flags,
) -> anyhow::Result<()> {
    crate::execute(async {
        let (management, waiting) = (options.connect().await?, deadline.into());
        let (cluster, hosted) = NamedCluster::find_kubernetes(&management, &name).await?;
        check_can_begin(&hosted)?;
        let mut recovery = Restoring::create(cluster, None, member).await?;
        recovery.await_turn(&waiting).await?;

        let founder = recovery
            .status
            .founder
            .clone()
            .context("the operator has chosen no member")?;
        output::print(&survey(&recovery.status, &founder))?;
        let warning = format!(
            "rebuilds the etcd of cluster {name} from {founder}, and keeps the old data on each volume"
        );
        if let Err(refusal) = if yes {
            Ok(())
        } else {
            confirm(&warning, &name)
        } {
            return recovery.cancel().await.and(Err(refusal));
        }
        recovery.proceed().await?;
        recovery.await_end(&waiting).await?;
        recovery.check_success()?;
        cluster.wait_until_available(&waiting).await?;
        tell(&format!("Cluster {name} serves the data of {founder}."));
        Ok(())
    })
}

/// What each member has, and what may be lost.
fn survey(status: &Status, founder: &str) -> String {
    let row = |MemberState {
                   name,
                   data,
                   problem,
               }: &MemberState| match data {
        Some(data) => {
            let (position, state) = (
                format!("{} of term {}", data.index, data.term),
                data.flaw.as_deref().unwrap_or("sound"),
            );
            vec![
                name.clone(),
                position,
                data.written_at.to_string(),
                state.into(),
            ]
        }
        None => vec![
            name.clone(),
            "-".into(),
            "-".into(),
            problem.clone().unwrap_or_default(),
        ],
    };
    let heading = ["MEMBER", "LAST ENTRY", "WRITTEN", "DATA"]
        .map(String::from)
        .to_vec();
    let table = output::table(
        &[heading]
            .into_iter()
            .chain(status.members.iter().map(row))
            .collect::<Vec<_>>(),
    );
    format!("{table}{}\n", output::line(&risk(&status.members, founder)))
}

fn risk(members: &[MemberState], founder: &str) -> String {
    let of = |member: &MemberState| member.data.clone();
    let Some(chosen) = members
        .iter()
        .find(|member| member.name == founder)
        .and_then(of)
    else {
        return String::new();
    };
    // A write is acknowledged once a majority has it, so any majority of logs has them all.
    let covered = members
        .iter()
        .filter_map(of)
        .filter(|data| data.term > 0 && (data.term, data.index) <= (chosen.term, chosen.index));
    let loss = match covered.count() > members.len() / 2 {
        true => format!("{founder} has every acknowledged write."),
        false => format!(
            "Writes that were acknowledged without {founder} are lost. That can only be those from about {} on, when it took its last.",
            chosen.written_at
        ),
    };
    let flaw = chosen.flaw.map(|flaw| {
        format!(" Its data is flawed, and stays so: {flaw}. A backup may be the better choice.")
    });
    loss + &flaw.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use hostplane_api::member::Survivor;

    use super::*;

    #[test]
    fn no_write_is_said_to_be_safe_unless_a_majority_of_logs_shows_it() {
        let told = |indices: [Option<u64>; 3]| {
            let data = |index| Survivor {
                term: 2,
                index,
                revision: index,
                written_at: Default::default(),
                flaw: None,
            };
            let member = |(ordinal, index): (usize, Option<u64>)| MemberState {
                name: format!("etcd-{ordinal}"),
                data: index.map(data),
                problem: None,
            };
            risk(
                &indices
                    .into_iter()
                    .enumerate()
                    .map(member)
                    .collect::<Vec<_>>(),
                "etcd-0",
            )
            .contains("has every")
        };
        assert!(told([Some(9), Some(8), None]));
        assert!(!told([Some(9), None, None]) && !told([Some(8), Some(9), None]));
    }
}
