//! `etcd-member` with the real etcd, as processes on loopback. `local` has it in pods.

mod damage;
mod repair;
mod restore;
mod rig;
