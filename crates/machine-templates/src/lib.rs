//! Cluster API machine templates for each platform.
