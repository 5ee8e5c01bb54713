//! The test speaks for hosted-cluster-config-operator.

use hostplane_api::succession::{Answers, Handover, Move, Stage};
use hostplane_api::upkeep::rotated;
use hostplane_engine::kinds::CONFIG_MAP;
use serde_json::json;

use super::hosted::{Hosted, WORKLOADS};
use super::wait_for;

impl Hosted {
    /// Rolls the pods out until the guest is asked for this stage of a move, and says that it is taken.
    #[track_caller]
    pub fn take_stage(&self, stage: Stage) -> Move {
        let asked = wait_for(&format!("the stage {stage:?}"), || {
            WORKLOADS
                .iter()
                .for_each(|(kind, name)| _ = self.report_ready(kind, name));
            let told = self.get(CONFIG_MAP, rotated::CONFIG_MAP)?;
            let asked = Handover::read(told["data"][Handover::ENTRY].as_str()).addresses;
            asked.filter(|asked| asked.part.stage == stage)
        });
        let answers = json!({ "addresses": { "number": asked.part.number, "stage": stage } });
        let patch =
            json!({ "metadata": { "annotations": { Answers::ANNOTATION: answers.to_string() } } });
        self.patch(CONFIG_MAP, rotated::CONFIG_MAP, &patch);
        asked
    }

    #[track_caller]
    pub fn finish_move(&self) {
        self.take_stage(Stage::Following);
        self.take_stage(Stage::Dropping);
    }
}
