//! Tries what a filesystem offers, with a short program for each feature.

use mediator::Violation;
use model::{Errno, Feature, Kind, Support};
use trace::{CallResult, Case, Output, Stat};
use workload::{Descriptions, Program};

use crate::{RunError, RunnableCase, Runner};

/// A program in three parts. In its text, `'text'` points to that string.
struct Trial {
    /// If one of these calls fails, the trial tells nothing.
    prepare: &'static [&'static str],
    /// If one of these does, the feature is refused.
    attempt: &'static [&'static str],
    /// These show whether it had its effect. Each must succeed, unless a comment names an errno.
    check: &'static [&'static str],
    /// What a `stat` among those must report.
    shows: fn(&Stat) -> bool,
}

const FILE: &[&str] = &["r0 = creat('f', 0644)", "close(r0)"];
const LOOK: &[&str] = &["lstat('f', &AUTO)"];

fn trial(feature: Feature) -> Trial {
    let (prepare, attempt, check): (&[_], &[_], &[_]) = match feature {
        Feature::Owners => (FILE, &["chown('f', 1234, 2345)"], LOOK),
        Feature::Modes => (FILE, &["chmod('f', 0751)"], LOOK),
        Feature::Permissions => {
            (&["mkdir('d', 0755)", "setuid(54321)"], &[], &["chown('d', 54321, -1) # EPERM"])
        }
        Feature::HardLinks => (FILE, &["link('f', 'g')"], &["lstat('g', &AUTO)"]),
        Feature::Symlinks => (&[], &["symlink('target', 'f')"], &["readlink('f', &AUTO=\"\"/64, AUTO)"]),
        Feature::SpecialFiles => (&[], &["mknod('f', S_IFIFO|0644, 0)"], LOOK),
        Feature::UserXattrs => {
            (FILE, &["setxattr('f', 'user.a', 'value', 5, 0)"], &["getxattr('f', 'user.a', 0x0, 0)"])
        }
        Feature::RootXattrs => {
            (FILE, &["setxattr('f', 'trusted.a', 'value', 5, 0)"], &["getxattr('f', 'trusted.a', 0x0, 0)"])
        }
        // The list gives everyone read access, but for user 1002.
        Feature::Acls => (
            FILE,
            &["setxattr('f', 'system.posix_acl_access', &AUTO=\"0200000001000600ffffffff02000000ea030000\
               04000400ffffffff10000400ffffffff20000400ffffffff\", 44, 0)"],
            &["setuid(1002)", "open('f', O_RDONLY, 0) # EACCES"],
        ),
        Feature::Case => (FILE, &[], &["lstat('F', &AUTO) # ENOENT"]),
        Feature::Locks => (
            &[
                "r0 = creat('f', 0644)",
                "close(r0)",
                "r1 = open('f', O_RDONLY, 0)",
                "r2 = open('f', O_RDONLY, 0)",
            ],
            &["flock(r1, LOCK_EX|LOCK_NB)"],
            &["flock(r2, LOCK_EX|LOCK_NB) # EAGAIN"],
        ),
        Feature::Fallocate => {
            (&["r0 = creat('f', 0644)"], &["fallocate(r0, 0, 0, 4096)"], &["fstat(r0, &AUTO)"])
        }
        Feature::Rewrites => (
            &["r0 = creat('f', 0644)", "write(r0, 'first', 5)", "close(r0)"],
            &["r1 = open('f', O_WRONLY, 0)", "pwrite64(r1, 'x', 1, 2)"],
            &[],
        ),
    };
    let shows: fn(&Stat) -> bool = match feature {
        Feature::Owners => |stat| (stat.attributes.uid, stat.attributes.gid) == (1234, 2345),
        Feature::Modes => |stat| stat.attributes.mode & 0o7777 == 0o751,
        Feature::SpecialFiles => |stat| Kind::of_mode(stat.attributes.mode) == Some(Kind::Fifo),
        Feature::Fallocate => |stat| stat.size == 4096,
        _ => |_| true,
    };
    Trial { prepare, attempt, check, shows }
}

/// For owners and modes, a program after which `stat` shows the values of the trial although nothing has changed them. A
/// filesystem on which it does has the feature, and a fault in `chown` or `chmod`.
fn creation(feature: Feature) -> Option<&'static [&'static str]> {
    match feature {
        Feature::Owners => Some(&[
            "umask(0)",
            "mkdir('d', 0777)",
            "setgid(2345)",
            "setuid(1234)",
            "mkdir('d/e', 0755)",
            "lstat('d/e', &AUTO)",
        ]),
        Feature::Modes => Some(&["umask(0)", "creat('f', 0751)", "lstat('f', &AUTO)"]),
        _ => None,
    }
}

/// The name of a feature's trial, as a case.
pub fn case_name(feature: Feature) -> String {
    format!("feature/{}", feature.name())
}

/// The program that tries a feature.
pub fn program(feature: Feature) -> Program {
    let Trial { prepare, attempt, check, .. } = trial(feature);
    parse(&[prepare, attempt, check].concat())
}

fn parse(calls: &[&str]) -> Program {
    let text = crate::suite::text_of(calls);
    Program::parse(Descriptions::builtin(), &text)
        .unwrap_or_else(|error| unreachable!("a test parses each: {error}"))
}

/// What the trials have shown.
#[derive(Default)]
pub struct Calibration {
    /// What the filesystem does with each feature whose trial went the same way twice.
    pub features: Vec<(Feature, Support)>,
    /// The trial that the filesystem did not survive, if any.
    pub death: Option<(Case, Violation)>,
}

/// Runs the trials. They are in no trace and in no summary.
pub fn calibrate(runner: &mut Runner) -> Result<Calibration, RunError> {
    let programs: Vec<_> =
        Feature::ALL.iter().flat_map(|&feature| [(); 2].map(|()| (feature, program(feature)))).collect();
    let runnable = |(feature, program): &(_, Program)| RunnableCase::new(case_name(*feature), program);
    let creations: Vec<_> =
        Feature::ALL.iter().filter_map(|&feature| Some((feature, parse(creation(feature)?)))).collect();
    let cases: Vec<_> = programs.iter().chain(&creations).map(runnable).collect();
    let mut reports = vec![None; cases.len()];
    let ran = runner.briefly(|runner| {
        runner.run_watching(&cases, &mut (), |at, step| {
            let call = step.judgement().and_then(|judgement| judgement.call).filter(|_| at.call.is_some());
            if let Some(Output::Stat(stat)) = call.map(|(operation, _)| &operation.output) {
                reports[at.case] = Some(*stat);
            }
        })
    })?;
    let death = runner.take_incidents().pop().filter(|_| runner.has_stopped());
    let is_given = |feature: Feature| {
        let mut made = creations.iter().zip(&reports[programs.len()..]);
        made.any(|((one, _), report)| *one == feature && report.as_ref().is_some_and(trial(feature).shows))
    };
    let results: Vec<_> = (programs.iter().zip(&ran).zip(&reports))
        .map(|(((feature, program), case), report)| {
            let tried = support(*feature, program, case, *report)?;
            Some((*feature, if is_given(*feature) { Support::Offered } else { tried }))
        })
        .collect();
    Ok(Calibration {
        features: results.chunks_exact(2).filter_map(|pair| pair[0].filter(|_| pair[0] == pair[1])).collect(),
        death: death.map(|(index, violation)| (ran[index].clone(), violation)),
    })
}

fn support(feature: Feature, program: &Program, case: &Case, report: Option<Stat>) -> Option<Support> {
    let Trial { prepare, attempt, shows, .. } = trial(feature);
    let checked = prepare.len() + attempt.len();
    let mut has_effect = report.as_ref().is_none_or(shows);
    for (index, (call, made)) in program.calls().iter().zip(&case.calls).enumerate() {
        let errno = match made.result {
            CallResult::Returned(_) => None,
            CallResult::Failed(errno) => Some(Errno(errno as u16)),
            _ => return None,
        };
        match errno {
            Some(errno)
                if index < prepare.len()
                    || errno.is_resource_error()
                    || mediator::is_disconnection(errno) =>
            {
                return None;
            }
            Some(errno) if index < checked => {
                return Some(if feature.is_refused_by(errno) {
                    Support::Absent
                } else {
                    Support::Broken(errno)
                });
            }
            _ => has_effect &= errno.is_some() == call.expected_error().is_some(),
        }
    }
    Some(if has_effect { Support::Offered } else { Support::Ignored })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_trial_parses_to_as_many_calls_as_it_lists() {
        for &feature in Feature::ALL {
            let Trial { prepare, attempt, check, .. } = trial(feature);
            assert!(creation(feature).is_none_or(|calls| parse(calls).calls().len() == calls.len()));
            assert_eq!(program(feature).calls().len(), prepare.len() + attempt.len() + check.len());
        }
    }
}
