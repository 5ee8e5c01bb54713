//! The konnectivity server and agent, between real clients and real sockets.

mod peers;
mod restarts;
