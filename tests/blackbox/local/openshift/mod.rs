//! OpenShift's own programs, as pods of the control planes that we plan.

mod clients;
mod release;
mod site;
mod under_hostplane;
mod under_hypershift;

use self::site::Site;
use crate::support::{needs_root, programs};

#[test]
fn hypershift_runs_a_cluster_on_our_image_takes_it_back_and_hands_it_over() {
    needs_root!();
    if let Some(folder) = programs::folder() {
        under_hypershift::run(&Site::start(&folder), &folder);
    }
}

#[test]
fn a_cluster_is_backed_up_hibernated_and_restored() {
    needs_root!();
    if let Some(folder) = programs::folder() {
        under_hostplane::run(&Site::start(&folder));
    }
}
