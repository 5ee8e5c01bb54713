//! Objects that a user gives as text. They may be of any kind, so no cache holds them.

mod client;
mod object;
mod reader;

pub use self::client::AnyKind;
pub use self::object::{Address, Given};
pub use self::reader::{MAX_MIB, Reader};
