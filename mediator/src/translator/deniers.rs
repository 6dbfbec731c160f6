//! Those who may deny a call that the model allows.

use model::{Errno, File, Outcome, Reason};
use trace::{Answer, Environment, Subject};

use super::{Occasion, TraceTranslator};
use crate::ModelTraceConsumer;

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Who denied a call on these files, if it was denied and its task is watched. Nobody can excuse a grant.
    pub(crate) fn denied_by_other(&mut self, on: &Occasion<'_>, _files: &[File]) -> Option<Reason> {
        let own_rules = self.machine().task(on.proc).confined;
        let is_confined = match on.outcome {
            // Landlock refuses to move a file to where it would have more rights.
            Outcome::Failed(Errno::EXDEV) => own_rules,
            Outcome::Failed(Errno::EACCES | Errno::EPERM) => {
                own_rules || self.ask_plainly(on, Subject::Confinement) == Some(Answer::Confined)
            }
            _ => false,
        };
        is_confined.then_some(Reason::SecurityModule)
    }
}
