//! The NodePool controller.
