//! The konnectivity server and agent, between real clients and real sockets.

mod api_server;
mod bad_input;
mod peers;
mod restarts;
mod routing;
mod streams;
