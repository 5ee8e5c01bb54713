//! The server's side of RFC 1928, without authentication, and for CONNECT only.

use std::io;
use std::net::IpAddr;

use hostplane_net::{Address, AddressError, Host, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const VERSION: u8 = 5;
const NO_AUTHENTICATION: u8 = 0;
const NO_ACCEPTABLE_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Succeeded = 0,
    NetworkUnreachable = 3,
    HostUnreachable = 4,
    ConnectionRefused = 5,
    CommandNotSupported = 7,
    AddressTypeNotSupported = 8,
}

#[derive(Debug, thiserror::Error)]
pub enum BadRequest {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the client does not speak SOCKS5")]
    Version,
    #[error("the client insists on authentication")]
    Method,
    #[error("command {0} is not CONNECT")]
    Command(u8),
    #[error("address type {0} is unknown")]
    AddressType(u8),
    #[error(transparent)]
    Target(#[from] AddressError),
}

/// Reads the greeting and the request, and nothing beyond. A refusal is answered here.
pub async fn accept(client: &mut dyn Stream) -> Result<Address, BadRequest> {
    expect_version(client).await?;
    let is_acceptable = read_counted(client).await?.contains(&NO_AUTHENTICATION);
    client
        .write_all(&[
            VERSION,
            if is_acceptable {
                NO_AUTHENTICATION
            } else {
                NO_ACCEPTABLE_METHOD
            },
        ])
        .await?;
    if !is_acceptable {
        return Err(BadRequest::Method);
    }
    let request = read_request(client).await;
    match &request {
        Err(BadRequest::Command(_)) => reply(client, Reply::CommandNotSupported).await?,
        Err(BadRequest::AddressType(_)) => reply(client, Reply::AddressTypeNotSupported).await?,
        Err(BadRequest::Target(_)) => reply(client, Reply::HostUnreachable).await?,
        _ => {}
    }
    request
}

/// The address that a reply carries is of no use behind a tunnel, so it is always 0.0.0.0:0.
pub async fn reply(client: &mut dyn Stream, reply: Reply) -> io::Result<()> {
    client
        .write_all(&[VERSION, reply as u8, 0, IPV4, 0, 0, 0, 0, 0, 0])
        .await
}

async fn read_request(client: &mut dyn Stream) -> Result<Address, BadRequest> {
    expect_version(client).await?;
    let [command, _reserved, address_type] = read_array(client).await?;
    let host = match address_type {
        IPV4 => Ok(IpAddr::from(read_array::<4>(client).await?).into()),
        IPV6 => Ok(IpAddr::from(read_array::<16>(client).await?).into()),
        NAME => String::from_utf8_lossy(&read_counted(client).await?).parse::<Host>(),
        other => return Err(BadRequest::AddressType(other)),
    };
    match client.read_u16().await? {
        _ if command != CONNECT => Err(BadRequest::Command(command)),
        0 => Err(AddressError::Port.into()),
        port => Ok(host?.at(port)),
    }
}

async fn expect_version(client: &mut dyn Stream) -> Result<(), BadRequest> {
    if client.read_u8().await? == VERSION {
        Ok(())
    } else {
        Err(BadRequest::Version)
    }
}

async fn read_array<const N: usize>(client: &mut dyn Stream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}

async fn read_counted(client: &mut dyn Stream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const GREETING: [u8; 4] = [5, 2, 2, 0];

    /// The outcome, what was left unread, and what was answered.
    fn accepted(input: &[u8]) -> (Result<Address, BadRequest>, &[u8], Vec<u8>) {
        let mut client = tokio::io::join(input, Vec::new());
        let outcome = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(accept(&mut client));
        let (unread, answer) = client.into_inner();
        (outcome, unread, answer)
    }

    fn request(address: &[u8], port: u16) -> Vec<u8> {
        [&GREETING[..], &[5, 1, 0], address, &port.to_be_bytes()].concat()
    }

    fn named(name: &[u8]) -> Vec<u8> {
        [&[NAME, name.len().try_into().unwrap()], name].concat()
    }

    #[test]
    fn each_refusal_has_its_code() {
        assert_eq!(accepted(&[5, 1, 2]).2, [5, 0xff]);
        assert_eq!(accepted(b"GET / HTTP/1.1").2, [0_u8; 0]);
        let code = |input: &[u8]| accepted(input).2[3];
        assert_eq!(
            code(&[&GREETING[..], &[5, 2, 0, 1, 127, 0, 0, 1, 0, 80]].concat()),
            7
        );
        assert_eq!(code(&request(&[9], 80)), 8);
        assert_eq!(code(&request(&named(b"a\r\nHost: b"), 80)), 4);
    }

    proptest! {
        #[test]
        fn a_request_gives_its_target_and_leaves_the_payload(
            ip: IpAddr,
            name in proptest::option::of("[a-z][a-z0-9.-]{0,254}"),
            port in 1_u16..,
            payload: Vec<u8>,
        ) {
            let (address, host) = match (name, ip) {
                (Some(name), _) => (named(name.as_bytes()), name.parse().unwrap()),
                (None, IpAddr::V4(v4)) => ([&[IPV4], &v4.octets()[..]].concat(), Host::from(ip)),
                (None, IpAddr::V6(v6)) => ([&[IPV6], &v6.octets()[..]].concat(), Host::from(ip)),
            };
            let head = request(&address, port);
            let input = [&head[..], &payload].concat();
            let (outcome, unread, answer) = accepted(&input);
            prop_assert_eq!((outcome.unwrap(), unread, &answer[..]), (host.at(port), &payload[..], &[5, 0][..]));
            prop_assert!(accepted(&head[..usize::from(port) % head.len()]).0.is_err());
        }

        #[test]
        fn no_name_can_break_out_of_a_connect_line(name in "(?s)[a-z \r\n\t:@/é\0]{0,5}|.{0,8}") {
            if let (Ok(target), ..) = accepted(&request(&named(name.as_bytes()), 80)) {
                prop_assert!(target.to_string().bytes().all(|byte| byte.is_ascii_graphic() && !b"@/".contains(&byte)));
            }
        }

        #[test]
        fn garbage_gets_at_most_two_answers(bytes in proptest::collection::vec(prop_oneof![0..6_u8, any::<u8>()], 0..24)) {
            let answer = accepted(&[&GREETING[..], &[5], &bytes].concat()).2;
            prop_assert!(matches!(answer[..], [5, 0] | [5, 0, 5, 4 | 7 | 8, 0, 1, 0, 0, 0, 0, 0, 0]));
        }
    }
}
