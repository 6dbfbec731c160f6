//! Decides what each new guest is to run, so as to find, confirm and minimise a program with few boots.
//!
//! A guest runs programs until one repeats the fault. So a boot is spent on each program that does, and on hardly any
//! that does not.

use std::iter;

use anyhow::Result;
use explore::FindingStatus;
use explore::minimise::{Effort, Minimiser};
use workload::Program;

/// The most smaller programs that one guest is given.
const CANDIDATES_PER_BOOT: usize = 256;

/// A fault may come some time after its cause. So many programs are tried alone, from the one that was running back.
const TRIED_ALONE: usize = 3;

/// What came of running programs one at a time in a new guest.
#[derive(Clone, Copy, Debug)]
pub enum TrialOutcome {
    /// The fault came while the program of this index ran.
    Repeated(usize),
    /// So many ran without it, and at least one did. If that is not all, something else ended the guest.
    Passed(usize),
    /// None ran.
    Broken,
}

/// The program that a fault is blamed on. It is confirmed if it has caused the fault alone, in a new guest.
#[derive(Clone, Debug)]
pub struct Culprit {
    /// The index of the suspect that it is, or was made from.
    pub suspect: usize,
    pub program: Program,
    pub status: FindingStatus,
}

/// Calls `run` at most `boots` times, and `save` with each better result.
pub fn hunt(
    suspects: &[Program],
    boots: u32,
    run: impl FnMut(&[Program]) -> Result<TrialOutcome>,
    mut save: impl FnMut(&Culprit) -> Result<()>,
) -> Result<Option<Culprit>> {
    let mut guests = Guests { run, boots };
    let (seen, is_alone) = match guests.search(suspects)? {
        Search::Found { index, is_alone } => (index, is_alone),
        _ if suspects.len() == 1 => (0, false),
        Search::Nowhere | Search::Unfinished => return Ok(None),
    };
    let blame = |suspect: usize, status| Culprit { suspect, program: suspects[suspect].clone(), status };
    let mut confirmed = is_alone.then_some(seen);
    if !is_alone {
        save(&blame(seen, FindingStatus::Unconfirmed))?;
        for index in (0..=seen).rev().take(TRIED_ALONE) {
            if guests.confirm(&suspects[index])? {
                confirmed = Some(index);
                break;
            }
        }
    }
    let Some(index) = confirmed else { return Ok(Some(blame(seen, FindingStatus::Unconfirmed))) };
    let culprit = blame(index, FindingStatus::Confirmed);
    save(&culprit)?;
    let culprit = guests.minimise(culprit, &mut save)?;
    save(&culprit).map(|()| Some(culprit))
}

enum Search {
    /// The program of this index repeated the fault. It `is_alone` if no other ran before it in its guest.
    Found {
        index: usize,
        is_alone: bool,
    },
    Nowhere,
    Unfinished,
}

struct Guests<F> {
    run: F,
    /// How many may still be booted.
    boots: u32,
}

impl<F: FnMut(&[Program]) -> Result<TrialOutcome>> Guests<F> {
    /// Looks for the first of `programs` that repeats the fault.
    fn search(&mut self, programs: &[Program]) -> Result<Search> {
        let mut passed = 0;
        while passed < programs.len() {
            let Some(left) = self.boots.checked_sub(1) else { return Ok(Search::Unfinished) };
            self.boots = left;
            match (self.run)(&programs[passed..])? {
                TrialOutcome::Repeated(at) => {
                    return Ok(Search::Found { index: passed + at, is_alone: at == 0 });
                }
                TrialOutcome::Passed(count) => passed += count,
                TrialOutcome::Broken => return Ok(Search::Unfinished),
            }
        }
        Ok(Search::Nowhere)
    }

    fn confirm(&mut self, program: &Program) -> Result<bool> {
        Ok(matches!(self.search(std::slice::from_ref(program))?, Search::Found { .. }))
    }

    /// Gives each guest the candidates that the minimiser would propose if it rejected them all.
    fn minimise(
        &mut self,
        mut culprit: Culprit,
        save: &mut impl FnMut(&Culprit) -> Result<()>,
    ) -> Result<Culprit> {
        let mut minimiser = Minimiser::new(culprit.program.clone(), Effort::Thorough);
        // A program that failed after others may have needed them, so a boot is kept to try the last one alone.
        let kept = self.boots.min(1);
        self.boots -= kept;
        let mut unconfirmed = None;
        let is_minimal = loop {
            let candidates: Vec<_> = rejecting(&mut minimiser.clone()).take(CANDIDATES_PER_BOOT).collect();
            match self.search(&candidates)? {
                _ if candidates.is_empty() => break true,
                Search::Unfinished => break false,
                Search::Nowhere => rejecting(&mut minimiser).take(candidates.len()).for_each(drop),
                Search::Found { index, is_alone } => {
                    rejecting(&mut minimiser).take(index).for_each(drop);
                    let smaller = minimiser.candidate().expect("its copy proposed one here");
                    minimiser.accept(smaller.clone());
                    if is_alone {
                        (culprit.program, unconfirmed) = (smaller, None);
                        save(&culprit)?;
                    } else {
                        unconfirmed = Some(smaller);
                    }
                }
            }
        };
        self.boots += kept;
        match unconfirmed {
            Some(smaller) if self.confirm(&smaller)? => culprit.program = smaller,
            Some(_) => return Ok(culprit),
            None => {}
        }
        Ok(Culprit { status: if is_minimal { FindingStatus::Minimal } else { culprit.status }, ..culprit })
    }
}

/// The minimiser's candidates, each of which is rejected as it is taken.
fn rejecting(minimiser: &mut Minimiser) -> impl Iterator<Item = Program> {
    iter::from_fn(|| minimiser.candidate().inspect(|_| minimiser.reject()))
}

#[cfg(test)]
mod tests {
    use workload::Descriptions;

    use super::*;

    const INNOCENT: &str = "umask(0x1)";
    const GUILTY: &str = "umask(0x2)\nr0 = dup(0x0)\numask(0x3)\numask(0x4)\nfchdir(r0)\numask(0x5)";

    /// Hunts in simulated guests. `kernel` gets the texts of the programs that a guest has run so far, and says what
    /// becomes of it. Returns the culprit's text and status, and the number of boots.
    fn hunt_in(
        suspects: &[&str],
        budget: u32,
        kernel: impl Fn(&[String]) -> Option<TrialOutcome>,
    ) -> (Option<(String, FindingStatus)>, u32) {
        let parse = |text: &&str| Program::parse(Descriptions::builtin(), text).unwrap();
        let mut boots = 0;
        let run = |programs: &[Program]| {
            boots += 1;
            let texts: Vec<_> = programs.iter().map(Program::to_string).collect();
            Ok((1..=texts.len())
                .find_map(|ran| kernel(&texts[..ran]))
                .unwrap_or(TrialOutcome::Passed(texts.len())))
        };
        let mut saved = None;
        let save = |culprit: &Culprit| {
            saved = Some((culprit.program.to_string(), culprit.status));
            Ok(())
        };
        let found = hunt(&suspects.iter().map(parse).collect::<Vec<_>>(), budget, run, save).unwrap();
        assert_eq!(found.map(|culprit| (culprit.program.to_string(), culprit.status)), saved);
        assert!(boots <= budget);
        (saved, boots)
    }

    fn crash_if(ran: &[String], condition: bool) -> Option<TrialOutcome> {
        condition.then_some(TrialOutcome::Repeated(ran.len() - 1))
    }

    fn at_once(ran: &[String]) -> Option<TrialOutcome> {
        crash_if(ran, ran[ran.len() - 1].contains("fchdir(r0)"))
    }

    fn calls(found: Option<(String, FindingStatus)>) -> (Vec<String>, FindingStatus) {
        let (text, status) = found.unwrap();
        (text.lines().map(|line| line.split('(').next().unwrap().into()).collect(), status)
    }

    #[test]
    fn one_program_of_a_full_batch_is_found_and_minimised_in_few_boots() {
        let (found, boots) =
            hunt_in(&[&[INNOCENT; 200][..], &[GUILTY], &[INNOCENT; 55]].concat(), 40, at_once);
        assert_eq!(calls(found), (vec!["r0 = dup".into(), "fchdir".into()], FindingStatus::Minimal));
        assert!(boots <= 8, "{boots}");
    }

    #[test]
    fn the_status_says_how_far_the_budget_went() {
        let status = |budget| hunt_in(&[INNOCENT, GUILTY], budget, at_once).0.map(|(_, status)| status);
        let (unconfirmed, confirmed) = (Some(FindingStatus::Unconfirmed), Some(FindingStatus::Confirmed));
        assert_eq!([0, 1, 2, 5].map(status), [None, unconfirmed, confirmed, confirmed]);
    }

    #[test]
    fn the_search_goes_on_past_a_program_that_ends_its_guest_in_another_way() {
        let kernel = |ran: &[String]| {
            at_once(ran)
                .or(ran[ran.len() - 1].contains("umask(0x1)").then_some(TrialOutcome::Passed(ran.len())))
        };
        assert_eq!(calls(hunt_in(&[INNOCENT, INNOCENT, GUILTY], 40, kernel).0).1, FindingStatus::Minimal);
    }

    #[test]
    fn a_fault_that_needs_two_programs_is_not_confirmed() {
        let kernel = |ran: &[String]| at_once(ran).filter(|_| ran[0].contains("umask(0x1)"));
        let (text, status) = hunt_in(&[INNOCENT, GUILTY], 40, kernel).0.unwrap();
        assert_eq!((text.trim_end(), status), (GUILTY, FindingStatus::Unconfirmed));
    }

    #[test]
    fn a_smaller_program_that_fails_only_after_others_is_not_kept() {
        let kernel = |ran: &[String]| crash_if(ran, ran.len() > 1 || ran[0].trim_end() == GUILTY);
        let (text, status) = hunt_in(&[GUILTY], 40, kernel).0.unwrap();
        assert_eq!((text.trim_end(), status), (GUILTY, FindingStatus::Confirmed));
    }

    #[test]
    fn no_program_of_several_is_blamed_for_a_fault_that_does_not_come_again() {
        assert_eq!(hunt_in(&[INNOCENT, GUILTY], 40, |_| None), (None, 1));
    }
}
