//! The packets, and their field numbers.

use bytes::Bytes;

use super::protobuf::{Reader, Writer};
use super::{Error, framing};

const MAX_TEXT_BYTES: usize = 512;

/// Chosen by the server, to match an answer to its dial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DialId(pub u64);

/// Chosen by the agent, from 1 on each link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packet {
    DialRequest {
        dial: DialId,
        protocol: String,
        address: String,
    },
    DialResponse {
        dial: DialId,
        outcome: Result<ConnectionId, String>,
    },
    /// The sender has given up on a dial.
    DialClosed(DialId),
    Data(ConnectionId, Bytes),
    /// The server is done with a connection.
    CloseRequest(ConnectionId),
    /// The agent is done with a connection, asked or not.
    CloseResponse(ConnectionId),
    /// The agent is about to stop.
    Drain,
    /// Ours: the sender has room for this many more bytes.
    Credit(ConnectionId, u64),
    /// Ours: the sender has no more data, and still takes some.
    HalfClose(ConnectionId),
}

/// A packet's type, and the field that holds its payload.
#[derive(Clone, Copy)]
struct Kind {
    number: u64,
    field: u64,
}

const TYPE_FIELD: u64 = 1;
const DIAL_REQUEST: Kind = Kind {
    number: 0,
    field: 2,
};
const DIAL_RESPONSE: Kind = Kind {
    number: 1,
    field: 3,
};
const CLOSE_REQUEST: Kind = Kind {
    number: 2,
    field: 5,
};
const CLOSE_RESPONSE: Kind = Kind {
    number: 3,
    field: 6,
};
const DATA: Kind = Kind {
    number: 4,
    field: 4,
};
const DIAL_CLOSED: Kind = Kind {
    number: 5,
    field: 7,
};
const DRAIN: Kind = Kind {
    number: 6,
    field: 8,
};
// Far from the numbers that upstream will take next.
const CREDIT: Kind = Kind {
    number: 1000,
    field: 1000,
};
const HALF_CLOSE: Kind = Kind {
    number: 1001,
    field: 1001,
};

impl Packet {
    /// With gRPC's framing.
    pub fn encode(&self) -> Bytes {
        let new = Writer::default();
        let (kind, payload) = match self {
            Self::DialRequest {
                dial,
                protocol,
                address,
            } => (
                DIAL_REQUEST,
                new.bytes(1, protocol.as_bytes())
                    .bytes(2, address.as_bytes())
                    .integer(3, dial.0),
            ),
            Self::DialResponse {
                dial,
                outcome: Ok(id),
            } => (DIAL_RESPONSE, new.integer(2, id.0).integer(3, dial.0)),
            Self::DialResponse {
                dial,
                outcome: Err(error),
            } => (
                DIAL_RESPONSE,
                new.bytes(1, error.as_bytes()).integer(3, dial.0),
            ),
            Self::DialClosed(dial) => (DIAL_CLOSED, new.integer(1, dial.0)),
            Self::Data(id, data) => {
                return [&data_head(*id, data.len()), &data[..]].concat().into();
            }
            Self::CloseRequest(id) => (CLOSE_REQUEST, new.integer(1, id.0)),
            Self::CloseResponse(id) => (CLOSE_RESPONSE, new.integer(2, id.0)),
            Self::Drain => (DRAIN, new),
            Self::Credit(id, count) => (CREDIT, new.integer(1, id.0).integer(2, *count)),
            Self::HalfClose(id) => (HALF_CLOSE, new.integer(1, id.0)),
        };
        wrap(kind, &payload, 0)
    }

    /// Reads a message without its framing. `None` is a type that we do not know.
    pub fn decode(message: Bytes) -> Result<Option<Self>, Error> {
        let message = Reader(message);
        let number = message.integer(TYPE_FIELD)?;
        let payload =
            |kind: Kind| (kind.number == number).then(|| message.bytes(kind.field).map(Reader));
        let text = |payload: &Reader, field| payload.bytes(field).map(|bytes| printable(&bytes));

        Ok(Some(if let Some(payload) = payload(DATA).transpose()? {
            Self::Data(ConnectionId(payload.integer(1)?), payload.bytes(3)?)
        } else if let Some(payload) = payload(DIAL_REQUEST).transpose()? {
            let dial = DialId(payload.integer(3)?);
            Self::DialRequest {
                dial,
                protocol: text(&payload, 1)?,
                address: text(&payload, 2)?,
            }
        } else if let Some(payload) = payload(DIAL_RESPONSE).transpose()? {
            let outcome = match (text(&payload, 1)?, payload.integer(2)?) {
                (error, _) if !error.is_empty() => Err(error),
                (_, 0) => Err("the agent named no connection".to_owned()),
                (_, id) => Ok(ConnectionId(id)),
            };
            Self::DialResponse {
                dial: DialId(payload.integer(3)?),
                outcome,
            }
        } else if let Some(payload) = payload(DIAL_CLOSED).transpose()? {
            Self::DialClosed(DialId(payload.integer(1)?))
        } else if let Some(payload) = payload(CLOSE_REQUEST).transpose()? {
            Self::CloseRequest(ConnectionId(payload.integer(1)?))
        } else if let Some(payload) = payload(CLOSE_RESPONSE).transpose()? {
            Self::CloseResponse(ConnectionId(payload.integer(2)?))
        } else if let Some(payload) = payload(CREDIT).transpose()? {
            Self::Credit(ConnectionId(payload.integer(1)?), payload.integer(2)?)
        } else if let Some(payload) = payload(HALF_CLOSE).transpose()? {
            Self::HalfClose(ConnectionId(payload.integer(1)?))
        } else if number == DRAIN.number {
            Self::Drain
        } else {
            return Ok(None);
        }))
    }
}

/// All of a [`Packet::Data`] but its `length` bytes of data, which can then follow without a copy.
pub fn data_head(id: ConnectionId, length: usize) -> Bytes {
    wrap(
        DATA,
        &Writer::default()
            .integer(1, id.0)
            .bytes_begun(3, &[], length),
        length,
    )
}

fn wrap(kind: Kind, payload: &Writer, missing: usize) -> Bytes {
    let packet = Writer::default().integer(TYPE_FIELD, kind.number);
    framing::frame(
        &packet.bytes_begun(kind.field, &payload.0, missing).0,
        missing,
    )
}

/// A peer's text, made fit for a log or an HTTP answer.
pub(super) fn printable(text: &[u8]) -> String {
    String::from_utf8_lossy(&text[..text.len().min(MAX_TEXT_BYTES)]).replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn packets() -> impl Strategy<Value = [Packet; 10]> {
        (
            1..=u64::MAX,
            any::<u64>(),
            "[ -~]{1,200}",
            vec(any::<u8>(), 0..20_000),
        )
            .prop_map(|(id, number, text, data)| {
                let (id, dial) = (ConnectionId(id), DialId(number));
                [
                    Packet::DialRequest {
                        dial,
                        protocol: "tcp".into(),
                        address: text.clone(),
                    },
                    Packet::DialResponse {
                        dial,
                        outcome: Ok(id),
                    },
                    Packet::DialResponse {
                        dial,
                        outcome: Err(text),
                    },
                    Packet::DialClosed(dial),
                    Packet::Data(id, data.into()),
                    Packet::CloseRequest(id),
                    Packet::CloseResponse(id),
                    Packet::Drain,
                    Packet::Credit(id, number),
                    Packet::HalfClose(id),
                ]
            })
    }

    proptest! {
        #[test]
        fn a_packet_is_read_as_it_was_written(packets in packets()) {
            for packet in packets {
                let message = framing::Deframer::default().next(&mut packet.encode()).unwrap().unwrap();
                prop_assert_eq!(Packet::decode(message), Ok(Some(packet)));
            }
        }

        #[test]
        fn damage_causes_no_panic(packets in packets(), at in 0..24usize, byte: u8, length in 0..64usize) {
            for packet in packets {
                let mut message = packet.encode()[5..].to_vec();
                let at = at % message.len();
                message[at] = byte;
                let _ = Packet::decode(message.clone().into());
                message.truncate(length);
                let _ = Packet::decode(message.into());
            }
        }
    }

    /// Worked out from the field numbers, so that writer and reader cannot be wrong together.
    #[test]
    fn the_bytes_are_those_of_the_schema() {
        let (id, dial) = (ConnectionId(7), DialId(300));
        let request = Packet::DialRequest {
            dial,
            protocol: "tcp".into(),
            address: "a:1".into(),
        };
        let cases: [(&[u8], _); 8] = [
            (b"\x12\x0d\x0a\x03tcp\x12\x03a:1\x18\xac\x02", request),
            (
                b"\x08\x01\x1a\x05\x10\x07\x18\xac\x02",
                Packet::DialResponse {
                    dial,
                    outcome: Ok(id),
                },
            ),
            (
                b"\x08\x01\x1a\x08\x0a\x03a\nb\x18\xac\x02",
                Packet::DialResponse {
                    dial,
                    outcome: Err("a b".into()),
                },
            ),
            (b"\x08\x02\x2a\x02\x08\x07", Packet::CloseRequest(id)),
            (
                b"\x08\x03\x32\x05\x0a\x01x\x10\x07",
                Packet::CloseResponse(id),
            ),
            (
                b"\x08\x04\x22\x06\x08\x07\x1a\x02hi",
                Packet::Data(id, "hi".into()),
            ),
            (b"\x08\x05\x3a\x03\x08\xac\x02", Packet::DialClosed(dial)),
            (b"\x08\x06\x42\x00\x7d1234\x7912345678", Packet::Drain),
        ];
        for (bytes, packet) in cases {
            assert_eq!(Packet::decode(Bytes::from_static(bytes)), Ok(Some(packet)));
        }
        assert_eq!(Packet::decode(Bytes::from_static(b"\x08\x07")), Ok(None));
    }
}
