//! The protobuf messages, with the fields that we use.
//!
//! Texts are declared as bytes, so that a peer's error that is not UTF-8 does not end the link.

use bytes::Bytes;
use prost::{Enumeration, Message, Oneof};

/// The field numbers that [`super::data_head`] writes by hand.
pub const DATA_PAYLOAD_TAG: u32 = 4;
pub const DATA_BYTES_TAG: u32 = 3;

#[derive(Message)]
pub struct Packet {
    #[prost(enumeration = "PacketType", tag = "1")]
    pub r#type: i32,
    #[prost(oneof = "Payload", tags = "2, 3, 4, 5, 6, 7, 8, 1000, 1001")]
    pub payload: Option<Payload>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum PacketType {
    DialRequest = 0,
    DialResponse = 1,
    CloseRequest = 2,
    CloseResponse = 3,
    Data = 4,
    CloseDial = 5,
    Drain = 6,
    // Ours are far from the numbers that upstream will take next.
    Credit = 1000,
    HalfClose = 1001,
}

#[derive(Oneof)]
pub enum Payload {
    #[prost(message, tag = "2")]
    DialRequest(DialRequest),
    #[prost(message, tag = "3")]
    DialResponse(DialResponse),
    #[prost(message, tag = "4")]
    Data(Data),
    #[prost(message, tag = "5")]
    CloseRequest(CloseRequest),
    #[prost(message, tag = "6")]
    CloseResponse(CloseResponse),
    #[prost(message, tag = "7")]
    CloseDial(CloseDial),
    #[prost(message, tag = "8")]
    Drain(Drain),
    #[prost(message, tag = "1000")]
    Credit(Credit),
    #[prost(message, tag = "1001")]
    HalfClose(HalfClose),
}

impl Payload {
    pub fn packet_type(&self) -> PacketType {
        match self {
            Self::DialRequest(_) => PacketType::DialRequest,
            Self::DialResponse(_) => PacketType::DialResponse,
            Self::Data(_) => PacketType::Data,
            Self::CloseRequest(_) => PacketType::CloseRequest,
            Self::CloseResponse(_) => PacketType::CloseResponse,
            Self::CloseDial(_) => PacketType::CloseDial,
            Self::Drain(_) => PacketType::Drain,
            Self::Credit(_) => PacketType::Credit,
            Self::HalfClose(_) => PacketType::HalfClose,
        }
    }

    /// What a packet of this type holds if its payload is missing. As in proto3, every field is zero.
    pub fn empty(packet_type: PacketType) -> Self {
        match packet_type {
            PacketType::DialRequest => Self::DialRequest(DialRequest::default()),
            PacketType::DialResponse => Self::DialResponse(DialResponse::default()),
            PacketType::Data => Self::Data(Data::default()),
            PacketType::CloseRequest => Self::CloseRequest(CloseRequest::default()),
            PacketType::CloseResponse => Self::CloseResponse(CloseResponse::default()),
            PacketType::CloseDial => Self::CloseDial(CloseDial::default()),
            PacketType::Drain => Self::Drain(Drain::default()),
            PacketType::Credit => Self::Credit(Credit::default()),
            PacketType::HalfClose => Self::HalfClose(HalfClose::default()),
        }
    }
}

#[derive(Message)]
pub struct DialRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub protocol: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub address: Bytes,
    #[prost(uint64, tag = "3")]
    pub dial: u64,
}

#[derive(Message)]
pub struct DialResponse {
    #[prost(bytes = "bytes", tag = "1")]
    pub error: Bytes,
    #[prost(uint64, tag = "2")]
    pub connection: u64,
    #[prost(uint64, tag = "3")]
    pub dial: u64,
}

#[derive(Message)]
pub struct Data {
    #[prost(uint64, tag = "1")]
    pub connection: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub data: Bytes,
}

#[derive(Message)]
pub struct CloseRequest {
    #[prost(uint64, tag = "1")]
    pub connection: u64,
}

#[derive(Message)]
pub struct CloseResponse {
    #[prost(uint64, tag = "2")]
    pub connection: u64,
}

#[derive(Message)]
pub struct CloseDial {
    #[prost(uint64, tag = "1")]
    pub dial: u64,
}

#[derive(Message)]
pub struct Drain {}

#[derive(Message)]
pub struct Credit {
    #[prost(uint64, tag = "1")]
    pub connection: u64,
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
}

#[derive(Message)]
pub struct HalfClose {
    #[prost(uint64, tag = "1")]
    pub connection: u64,
}
