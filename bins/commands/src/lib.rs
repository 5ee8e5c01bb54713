//! Commands for people, against a management cluster.
