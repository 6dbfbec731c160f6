//! The rules that a filesystem keeps for part of itself, and the model does not hold.

use model::{Errno, File, Kind};
use trace::{Environment, Subject};

use super::{Occasion, TraceTranslator};
use crate::ModelTraceConsumer;

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Whether a filesystem's own rule for one of these files gives the errno that a call failed with.
    pub(crate) fn is_restricted(&mut self, on: &Occasion<'_>, files: &[File]) -> bool {
        files.iter().any(|&file| {
            let machine = self.machine();
            let subject = match (self.entities.filesystem_type(machine, file), machine.inode(file).kind) {
                (Some("btrfs"), Ok(Kind::Directory | Kind::Regular)) if on.failed_with(Errno::EROFS) => {
                    Subject::ReadOnlySubvolume
                }
                (Some("xfs" | "ext4" | "f2fs"), Ok(Kind::Directory)) if on.failed_with(Errno::EXDEV) => {
                    Subject::Project
                }
                _ => return false,
            };
            self.ask_again(on, subject, file, None).is_some()
        })
    }
}
