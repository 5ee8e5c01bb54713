//! One process for the HostedClusters, control planes and NodePools of every namespace.
