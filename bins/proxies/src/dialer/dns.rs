//! One lookup by DNS over TCP.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_net::Stream;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

pub const PORT: u16 = 53;
/// Some servers hang up after one answer, or drop questions for IPv6.
const SECOND_ANSWER: Duration = Duration::from_secs(1);

/// The addresses of `name`, IPv4 first. An error means that the server did not work; a name that
/// it cannot resolve has no addresses.
pub async fn lookup(server: &mut dyn Stream, name: &str) -> anyhow::Result<Vec<IpAddr>> {
    let Ok(name) = Name::new(name.trim_end_matches('.')) else {
        return Ok(Vec::new());
    };

    let mut questions = Vec::new();
    for (id, kind) in (1..).zip([TYPE::A, TYPE::AAAA]) {
        let mut query = Packet::new_query(id);
        query.set_flags(PacketFlag::RECURSION_DESIRED);
        query.questions.push(Question::new(
            name.clone(),
            kind.into(),
            CLASS::IN.into(),
            false,
        ));
        let bytes = query.build_bytes_vec()?;
        questions.extend(
            u16::try_from(bytes.len())?
                .to_be_bytes()
                .into_iter()
                .chain(bytes),
        );
    }
    server.write_all(&questions).await?;
    server.flush().await?;

    let mut addresses = read_answer(server).await?;
    if addresses.is_empty() {
        addresses = read_answer(server).await?;
    } else if let Ok(Ok(more)) = timeout(SECOND_ANSWER, read_answer(server)).await {
        addresses.extend(more);
    }
    addresses.sort_by_key(IpAddr::is_ipv6);
    Ok(addresses)
}

async fn read_answer(server: &mut dyn Stream) -> anyhow::Result<Vec<IpAddr>> {
    let mut bytes = vec![0; server.read_u16().await?.into()];
    server.read_exact(&mut bytes).await?;
    let answer = Packet::parse(&bytes).context("the answer is not DNS")?;
    ensure!(
        answer.has_flags(PacketFlag::RESPONSE),
        "the answer is not DNS"
    );
    // A server lists the records that an alias leads to along with it.
    let addresses = answer
        .answers
        .iter()
        .filter_map(|record| match &record.rdata {
            RData::A(a) => Some(Ipv4Addr::from(a.address).into()),
            RData::AAAA(aaaa) => Some(Ipv6Addr::from(aaaa.address).into()),
            _ => None,
        });
    Ok(addresses
        .filter(|_| answer.rcode() == RCODE::NoError)
        .collect())
}
