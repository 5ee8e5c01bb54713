//! Serves Ignition payloads to booting machines.
