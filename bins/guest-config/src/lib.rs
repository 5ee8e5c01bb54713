//! hosted-cluster-config-operator: what a hosted cluster needs inside.
