//! The packets, as the rest of the tunnel sees them.

use bytes::Bytes;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};

use super::schema::{self, PacketType, Payload};
use super::{Error, framing};

const MAX_TEXT_BYTES: usize = 512;

/// Chosen by the server, to match an answer to its dial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DialId(pub u64);

/// Chosen by the agent, from 1 on each link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionId(pub u64);

/// Why an agent could not dial, in its own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DialFailure(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packet {
    DialRequest {
        dial: DialId,
        protocol: String,
        address: String,
    },
    DialResponse {
        dial: DialId,
        outcome: Result<ConnectionId, DialFailure>,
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

impl Packet {
    /// With gRPC's framing.
    pub fn encode(&self) -> Bytes {
        let payload = self.payload();
        let packet = schema::Packet {
            r#type: payload.packet_type().into(),
            payload: Some(payload),
        };
        framing::frame(&packet.encode_to_vec(), 0)
    }

    /// Reads a message without its framing, and copies no data. `None` is a type that we do not know.
    pub fn decode(message: Bytes) -> Result<Option<Self>, Error> {
        let packet = schema::Packet::decode(message).map_err(|_| Error::Malformed)?;
        let Ok(packet_type) = PacketType::try_from(packet.r#type) else {
            return Ok(None);
        };
        let payload = packet
            .payload
            .filter(|payload| payload.packet_type() == packet_type);
        Ok(Some(Self::of(
            payload.unwrap_or_else(|| Payload::empty(packet_type)),
        )))
    }

    fn payload(&self) -> Payload {
        let text = |text: &str| Bytes::copy_from_slice(text.as_bytes());
        match self {
            Self::DialRequest {
                dial,
                protocol,
                address,
            } => Payload::DialRequest(schema::DialRequest {
                protocol: text(protocol),
                address: text(address),
                dial: dial.0,
            }),
            Self::DialResponse { dial, outcome } => {
                let (connection, error) = match outcome {
                    Ok(id) => (id.0, Bytes::new()),
                    Err(failure) => (0, text(&failure.0)),
                };
                Payload::DialResponse(schema::DialResponse {
                    error,
                    connection,
                    dial: dial.0,
                })
            }
            Self::DialClosed(dial) => Payload::CloseDial(schema::CloseDial { dial: dial.0 }),
            Self::Data(id, data) => Payload::Data(schema::Data {
                connection: id.0,
                data: data.clone(),
            }),
            Self::CloseRequest(id) => {
                Payload::CloseRequest(schema::CloseRequest { connection: id.0 })
            }
            Self::CloseResponse(id) => {
                Payload::CloseResponse(schema::CloseResponse { connection: id.0 })
            }
            Self::Drain => Payload::Drain(schema::Drain {}),
            Self::Credit(id, bytes) => Payload::Credit(schema::Credit {
                connection: id.0,
                bytes: *bytes,
            }),
            Self::HalfClose(id) => Payload::HalfClose(schema::HalfClose { connection: id.0 }),
        }
    }

    fn of(payload: Payload) -> Self {
        match payload {
            Payload::DialRequest(request) => Self::DialRequest {
                dial: DialId(request.dial),
                protocol: printable(&request.protocol),
                address: printable(&request.address),
            },
            Payload::DialResponse(response) => Self::DialResponse {
                dial: DialId(response.dial),
                outcome: match response.connection {
                    _ if !response.error.is_empty() => Err(DialFailure(printable(&response.error))),
                    0 => Err(DialFailure("the agent named no connection".into())),
                    id => Ok(ConnectionId(id)),
                },
            },
            Payload::CloseDial(close) => Self::DialClosed(DialId(close.dial)),
            Payload::Data(data) => Self::Data(ConnectionId(data.connection), data.data),
            Payload::CloseRequest(close) => Self::CloseRequest(ConnectionId(close.connection)),
            Payload::CloseResponse(close) => Self::CloseResponse(ConnectionId(close.connection)),
            Payload::Drain(_) => Self::Drain,
            Payload::Credit(credit) => Self::Credit(ConnectionId(credit.connection), credit.bytes),
            Payload::HalfClose(close) => Self::HalfClose(ConnectionId(close.connection)),
        }
    }
}

/// All of a [`Packet::Data`] but its `length` bytes of data, which can then follow without a copy.
pub fn data_head(id: ConnectionId, length: usize) -> Bytes {
    let begin_field = |tag, length: usize, message: &mut Vec<u8>| {
        encode_key(tag, WireType::LengthDelimited, message);
        encode_varint(length as u64, message);
    };
    let mut payload = schema::Data {
        connection: id.0,
        data: Bytes::new(),
    }
    .encode_to_vec();
    begin_field(schema::DATA_BYTES_TAG, length, &mut payload);
    let mut head = schema::Packet {
        r#type: PacketType::Data.into(),
        payload: None,
    }
    .encode_to_vec();
    begin_field(schema::DATA_PAYLOAD_TAG, payload.len() + length, &mut head);
    head.append(&mut payload);
    framing::frame(&head, length)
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
                        outcome: Err(DialFailure(text)),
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
        fn a_head_and_its_data_are_the_whole_packet(id in 1..=u64::MAX, data in vec(any::<u8>(), 1..20_000)) {
            let parts = [&data_head(ConnectionId(id), data.len()), &data[..]].concat();
            prop_assert_eq!(Packet::Data(ConnectionId(id), data.into()).encode(), parts);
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
                    outcome: Err(DialFailure("a b".into())),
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
