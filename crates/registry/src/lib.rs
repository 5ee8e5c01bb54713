//! Reading images and release payloads from a registry.
