//! The ways in which a guest's kernel fails.

use std::time::Duration;

use vm::{Finished, GuestEnding};

const HANG: &str = "the guest hangs";

/// An oops, a `WARN`, a panic, a hang, or a reset with no message.
pub struct Fault {
    /// What a repeat of it has in common with it.
    pub title: String,
    /// What the console showed.
    pub text: String,
    /// The last note before it.
    pub after_note: Option<u64>,
}

impl Fault {
    /// The faults of a guest, in order. One that ran out of time has hung if it began no batch for `silence`.
    pub fn all_of(finished: &Finished, silence: Duration) -> Vec<Self> {
        let incidents = finished.incidents().into_iter();
        let mut faults: Vec<_> = incidents
            .map(|one| Self { title: one.title, text: one.text, after_note: one.after_note })
            .collect();
        let last = finished.notes.last();
        // A kernel that has reported a fault in its last batch has said why it ended.
        let is_explained = faults.last().is_some_and(|fault| fault.after_note >= last);
        let title = match finished.ending {
            _ if last.is_none() || is_explained => return faults,
            GuestEnding::Stopped => "the guest stops without a report",
            GuestEnding::Silent(_) => HANG,
            GuestEnding::TimedOut(_) if finished.since_note > silence => HANG,
            // The last batch took as long as the sandbox gives a killed case to end.
            GuestEnding::Exited(1..)
                if finished.was_stuck && finished.since_note > workload::sandbox::SHORTEST_LAST_WAIT =>
            {
                HANG
            }
            GuestEnding::TimedOut(_) | GuestEnding::Exited(_) | GuestEnding::Killed => return faults,
        };
        let text = format!("{finished}; its console ends:\n{}", finished.last_words());
        faults.push(Self { title: title.into(), text, after_note: last });
        faults
    }
}
