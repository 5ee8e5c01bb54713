//! `loopback-address`: gives a node the address at which its pods find apiserver-proxy.
//!
//! It takes two requests of rtnetlink, which are too few to pay for a crate that knows them all.

use std::io;
use std::net::IpAddr;

use anyhow::{Context, bail};
use ipnet::IpNet;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketType};

// From the kernel's netlink.h, rtnetlink.h and if_addr.h.
const NLMSG_ERROR: u16 = 2;
const NLMSG_DONE: u16 = 3;
const RTM_NEWADDR: u16 = 20;
const RTM_GETADDR: u16 = 22;
const NLM_F_REQUEST: u16 = 0x1;
const NLM_F_ACK: u16 = 0x4;
const NLM_F_REPLACE: u16 = 0x100;
const NLM_F_DUMP: u16 = 0x300;
const NLM_F_CREATE: u16 = 0x400;
const IFA_ADDRESS: u16 = 1;
const IFA_LOCAL: u16 = 2;
const IFA_F_NODAD: u8 = 0x2;
/// The kernel picks no such address as the source of a packet that leaves the node.
const RT_SCOPE_HOST: u8 = 254;
/// The same in every network namespace.
const LOOPBACK: u32 = 1;

/// The sizes of `nlmsghdr`, `ifaddrmsg` and `rtattr`.
const HEADER: usize = 16;
const ADDRESS_HEADER: usize = 8;
const ATTRIBUTE_HEADER: usize = 4;
const LARGEST_ANSWER: usize = 32 * 1024;

/// Add an address to the loopback device, unless it belongs to a network of this machine
#[derive(clap::Args)]
pub struct Flags {
    /// An IPv4 or IPv6 address
    address: IpAddr,
}

pub fn run(Flags { address }: Flags) -> anyhow::Result<()> {
    let present = ask(RTM_GETADDR, NLM_F_DUMP, &[0; ADDRESS_HEADER]);
    let present = present.context("cannot list the addresses")?;
    let mut networks = present.iter().filter_map(|message| network_of(message));
    // The node would lose sight of whoever has it, and that is often its router.
    if let Some(network) = networks.find(|network| network.contains(&address)) {
        bail!(
            "the advertiseAddress {address} lies in this machine's network {}",
            network.trunc()
        );
    }
    ask(
        RTM_NEWADDR,
        NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE,
        &on_loopback(address),
    )
    .with_context(|| format!("cannot add {address} to the loopback device"))?;
    tracing::info!(%address, "the loopback device has the address");
    Ok(())
}

fn on_loopback(address: IpAddr) -> Vec<u8> {
    let (family, octets) = match address {
        IpAddr::V4(address) => (AddressFamily::INET, address.octets().to_vec()),
        IpAddr::V6(address) => (AddressFamily::INET6, address.octets().to_vec()),
    };
    let prefix = IpNet::from(address).prefix_len();
    [
        &[family.as_raw() as u8, prefix, IFA_F_NODAD, RT_SCOPE_HOST][..],
        &LOOPBACK.to_ne_bytes(),
        &((ATTRIBUTE_HEADER + octets.len()) as u16).to_ne_bytes(),
        &IFA_LOCAL.to_ne_bytes(),
        &octets,
    ]
    .concat()
}

/// `None` for an address of the loopback device.
fn network_of(message: &[u8]) -> Option<IpNet> {
    let (&[_, prefix, _, _, device @ ..], mut rest) =
        message.split_first_chunk::<ADDRESS_HEADER>()?;
    if u32::from_ne_bytes(device) == LOOPBACK {
        return None;
    }
    loop {
        let (length, kind) = (usize::from(u16_at(rest, 0)?), u16_at(rest, 2)?);
        let value = rest.get(ATTRIBUTE_HEADER..length)?;
        if kind == IFA_ADDRESS {
            let v4 = <[u8; 4]>::try_from(value).map(IpAddr::from);
            let address = v4.or_else(|_| <[u8; 16]>::try_from(value).map(IpAddr::from));
            return IpNet::new(address.ok()?, prefix).ok();
        }
        rest = rest.get(length.next_multiple_of(4)..)?;
    }
}

/// Sends the kernel one request, and returns the bodies of the messages before its last word.
fn ask(kind: u16, flags: u16, body: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    let request = [
        &((HEADER + body.len()) as u32).to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        &(NLM_F_REQUEST | flags).to_ne_bytes(),
        // The sequence number and the sender, which a socket with one request has no use for.
        &[0; 8],
        body,
    ];
    net::send(&socket, &request.concat(), SendFlags::empty())?;
    let (mut bodies, mut buffer) = (Vec::new(), vec![0; LARGEST_ANSWER]);
    loop {
        let (count, _) = net::recv(&socket, &mut buffer[..], RecvFlags::empty())?;
        let mut rest = &buffer[..count];
        while !rest.is_empty() {
            let (kind, body) = next_message(&mut rest).ok_or(io::ErrorKind::InvalidData)?;
            if [NLMSG_ERROR, NLMSG_DONE].contains(&kind) {
                return match body
                    .first_chunk()
                    .map_or(0, |code| i32::from_ne_bytes(*code))
                {
                    0 => Ok(bodies),
                    code => Err(io::Error::from_raw_os_error(-code)),
                };
            }
            bodies.push(body.to_vec());
        }
    }
}

fn next_message<'a>(rest: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let length = u32::from_ne_bytes(*rest.first_chunk()?) as usize;
    let message = (u16_at(rest, 4)?, rest.get(HEADER..length)?);
    *rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
    Some(message)
}

fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}
