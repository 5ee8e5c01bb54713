//! As much of the protobuf encoding as the packets need: integers and byte strings.

use bytes::{Buf, Bytes};

use super::Error;

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

/// Writes a message.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn integer(self, field: u64, value: u64) -> Self {
        self.varint(field << 3 | VARINT).varint(value)
    }

    pub fn bytes(self, field: u64, value: &[u8]) -> Self {
        self.bytes_begun(field, value, 0)
    }

    /// A field whose last `missing` bytes the caller sends after the message.
    pub fn bytes_begun(self, field: u64, start: &[u8], missing: usize) -> Self {
        let mut writer = self
            .varint(field << 3 | DELIMITED)
            .varint((start.len() + missing) as u64);
        writer.0.extend_from_slice(start);
        writer
    }

    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }
}

/// Reads a message. As in proto3, a missing field is zero or empty, and the last of a repeated one
/// counts.
pub struct Reader(pub Bytes);

enum Value {
    Integer(u64),
    Bytes(Bytes),
}

impl Reader {
    pub fn integer(&self, field: u64) -> Result<u64, Error> {
        match self.find(field)? {
            Some(Value::Integer(value)) => Ok(value),
            Some(Value::Bytes(_)) => Err(Error::Malformed),
            None => Ok(0),
        }
    }

    pub fn bytes(&self, field: u64) -> Result<Bytes, Error> {
        match self.find(field)? {
            Some(Value::Bytes(value)) => Ok(value),
            Some(Value::Integer(_)) => Err(Error::Malformed),
            None => Ok(Bytes::new()),
        }
    }

    fn find(&self, field: u64) -> Result<Option<Value>, Error> {
        let mut rest = &self.0[..];
        let mut found = None;
        while !rest.is_empty() {
            let key = varint(&mut rest)?;
            let value = match key & 7 {
                VARINT => Value::Integer(varint(&mut rest)?),
                kind => {
                    let length = match kind {
                        DELIMITED => {
                            usize::try_from(varint(&mut rest)?).map_err(|_| Error::Malformed)?
                        }
                        FIXED_64 => 8,
                        FIXED_32 => 4,
                        _ => return Err(Error::Malformed),
                    };
                    Value::Bytes(
                        self.0
                            .slice_ref(rest.split_off(..length).ok_or(Error::Malformed)?),
                    )
                }
            };
            if key >> 3 == field {
                found = Some(value);
            }
        }
        Ok(found)
    }
}

fn varint(rest: &mut &[u8]) -> Result<u64, Error> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = rest.try_get_u8().map_err(|_| Error::Malformed)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Error::Malformed)
}
