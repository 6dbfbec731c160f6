//! Shrinks a program for as long as some property of it still holds.

use workload::Program;
use workload::description::{Buffer, Content, Integer, Meaning, Type};
use workload::program::{Call, Value};

use crate::edit::{Site, change_value, drop_unused_variables, each_value};

/// How far to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Try once to remove each call but the last.
    Calls,
    /// Remove calls and simplify arguments, until nothing more can go.
    Thorough,
}

/// Proposes smaller programs, one at a time, so that many minimisations can share a batch.
#[derive(Clone)]
pub struct Minimiser {
    best: Program,
    effort: Effort,
    stage: Stage,
    /// The current pass has made the program smaller, so another pass is worth trying.
    has_shrunk: bool,
}

#[derive(Clone, Copy)]
enum Stage {
    /// Removing `size` calls that end at `end`.
    Remove {
        size: usize,
        end: usize,
    },
    /// Trying this one of the simplifications of this call.
    Simplify {
        call: usize,
        attempt: usize,
    },
    Done,
}

/// The smallest program that it finds of which `holds` is true. That must be true of `program`.
pub fn minimise<E>(
    program: Program,
    mut holds: impl FnMut(&Program) -> Result<bool, E>,
) -> Result<Program, E> {
    let mut minimiser = Minimiser::new(program, Effort::Thorough);
    while let Some(candidate) = minimiser.candidate() {
        if holds(&candidate)? { minimiser.accept(candidate) } else { minimiser.reject() }
    }
    Ok(minimiser.finish())
}

impl Minimiser {
    /// Starts from a program of which the property holds.
    pub fn new(program: Program, effort: Effort) -> Self {
        let mut minimiser = Self { best: program, effort, stage: Stage::Done, has_shrunk: false };
        minimiser.stage = minimiser.removal(minimiser.removable() / 2);
        minimiser
    }

    /// The next program to try, whose result goes to [`Self::accept`] or [`Self::reject`]. There is none at the end.
    pub fn candidate(&mut self) -> Option<Program> {
        loop {
            let calls = self.best.calls();
            let edited = match self.stage {
                Stage::Done => return None,
                Stage::Remove { size: 1, end: 0 } if self.effort == Effort::Calls => Err(Stage::Done),
                Stage::Remove { size: 1, end: 0 } => Err(Stage::Simplify { call: 0, attempt: 0 }),
                // Blocks of two or three save few runs.
                Stage::Remove { size, end: 0 } => Err(self.removal(if size < 8 { 1 } else { size / 2 })),
                Stage::Remove { size, end } => {
                    Ok([&calls[..end.saturating_sub(size)], &calls[end..]].concat())
                }
                Stage::Simplify { call, attempt } if call < calls.len() => {
                    match simpler(&calls[call]).into_iter().nth(attempt) {
                        Some(simpler) => Ok([&calls[..call], &[simpler], &calls[call + 1..]].concat()),
                        None => Err(Stage::Simplify { call: call + 1, attempt: 0 }),
                    }
                }
                Stage::Simplify { .. } if std::mem::take(&mut self.has_shrunk) => Err(self.removal(1)),
                Stage::Simplify { .. } => Err(Stage::Done),
            };
            match edited.map(tidy) {
                Ok(Some(program)) => return Some(program),
                Ok(None) => self.reject(),
                Err(next) => self.stage = next,
            }
        }
    }

    /// The property holds of the candidate.
    pub fn accept(&mut self, candidate: Program) {
        (self.best, self.has_shrunk) = (candidate, true);
        if let Stage::Remove { .. } = self.stage {
            self.reject();
        }
    }

    /// The property does not hold of the candidate.
    pub fn reject(&mut self) {
        match &mut self.stage {
            Stage::Remove { size, end } => *end = end.saturating_sub(*size),
            Stage::Simplify { attempt, .. } => *attempt += 1,
            Stage::Done => {}
        }
    }

    /// The smallest program so far.
    pub fn finish(self) -> Program {
        tidy(self.best.calls().to_vec()).unwrap_or(self.best)
    }

    fn removable(&self) -> usize {
        self.best.calls().len().saturating_sub(usize::from(self.effort == Effort::Calls))
    }

    fn removal(&self, size: usize) -> Stage {
        Stage::Remove { size: size.max(1), end: self.removable() }
    }
}

fn tidy(mut calls: Vec<Call>) -> Option<Program> {
    drop_unused_variables(&mut calls);
    Program::new(calls).ok().filter(|program| !program.calls().is_empty())
}

/// Every variant of the call with one thing simplified. Each step makes the call strictly simpler, so
/// minimisation always ends.
fn simpler(call: &Call) -> Vec<Call> {
    let mut calls = Vec::from_iter(call.is_async.then(|| Call { is_async: false, ..call.clone() }));
    let mut index = 0;
    each_value(call, &mut |site, value| {
        for replacement in simpler_values(site, value) {
            let mut call = call.clone();
            change_value(&mut call, index, |_, value| *value = replacement.clone());
            calls.push(call);
        }
        index += 1;
    });
    calls
}

fn simpler_values(site: Site<'_>, value: &Value) -> Vec<Value> {
    match (site.kind, value) {
        (Type::Integer(Integer { meaning: Meaning::Flags(_), .. }), &Value::Integer(flags)) => {
            let bits = (0..u64::BITS).map(|bit| 1 << bit).filter(|bit| flags & bit != 0);
            let none = (flags.count_ones() > 1).then_some(0);
            none.into_iter().chain(bits.map(|bit| flags & !bit)).map(Value::Integer).collect()
        }
        (Type::Integer(Integer { meaning: Meaning::Plain, .. }), Value::Integer(1..)) => {
            vec![Value::Integer(0)]
        }
        (Type::Integer(Integer { meaning: Meaning::Length(_), .. }), Value::Integer(_)) => vec![Value::Auto],
        (Type::Integer(_), Value::Use { .. }) if site.parameter.ends_with("dirfd") => {
            vec![Value::Integer(linux_raw_sys::general::AT_FDCWD as u64)]
        }
        (Type::Pointer(pointer), Value::Pointer { .. }) if pointer.optional => vec![Value::Integer(0)],
        (Type::Buffer(Buffer { content: Content::Filename, .. }), Value::Bytes { data, zeros: 0 }) => {
            data.strip_suffix(b"\0").map(shallower).unwrap_or_default()
        }
        (_, Value::Array(elements)) => {
            let without = |index: usize| Value::Array([&elements[..index], &elements[index + 1..]].concat());
            (0..elements.len().min(16)).map(without).collect()
        }
        _ => Vec::new(),
    }
}

/// Variants of a path with fewer components, so that the calls which made the directories on it can be
/// removed.
fn shallower(path: &[u8]) -> Vec<Value> {
    let names: Vec<_> = path.split(|&byte| byte == b'/').collect();
    if names.len() == 1 {
        return Vec::new();
    }
    let without = |index: usize| Value::string([&names[..index], &names[index + 1..]].concat().join(&b'/'));
    // The last component alone may name a file that exists, so an unused name is tried too.
    [Value::string("new")].into_iter().chain((0..(names.len() - 1).min(16)).map(without)).collect()
}

#[cfg(test)]
mod tests {
    use workload::Descriptions;

    use super::*;

    fn parse(text: &str) -> Program {
        Program::parse(Descriptions::builtin(), text).unwrap()
    }

    #[test]
    fn only_the_calls_and_flags_that_matter_remain() {
        let noise = "r9 = dup(0x0)\nclose(r9)\n".repeat(10);
        let program = parse(&format!(
            "{noise}r5 = open(&AUTO='f\\x00', 0x2c2, 0x1ff) (async)\n{noise}fchmod(r5, 0x800)\n{noise}"
        ));
        let minimal = minimise(program, |program| {
            let calls = program.calls();
            let open = calls.iter().find(
                |call| matches!(call.arguments[..], [_, Value::Integer(flags), _] if flags & 0x40 != 0),
            );
            let descriptor = open.and_then(|open| open.result).map(Value::variable);
            Ok::<_, ()>(calls.iter().any(|call| {
                call.signature.name == "fchmod" && Some(&call.arguments[0]) == descriptor.as_ref()
            }))
        });
        assert_eq!(minimal.unwrap().to_string(), "r0 = open(&AUTO='f\\x00', 0x40, 0x0)\nfchmod(r0, 0x0)\n");
    }

    #[test]
    fn a_directory_goes_if_the_path_through_it_can_be_shorter() {
        let program =
            parse("mkdir(&AUTO='a\\x00', 0x0)\nmkdir(&AUTO='a/b\\x00', 0x0)\ncreat(&AUTO='a/b/a\\x00', 0x0)");
        let minimal = minimise(program, |program| {
            let text = program.to_string();
            let reaches = |directory: &str| {
                !text.contains(&format!("'{directory}/"))
                    || text.contains(&format!("mkdir(&AUTO='{directory}\\x00'"))
            };
            Ok::<_, ()>(text.contains("creat") && reaches("a") && reaches("a/b"))
        });
        assert_eq!(minimal.unwrap().to_string(), "creat(&AUTO='new\\x00', 0x0)\n");
    }

    #[test]
    fn the_quick_pass_keeps_the_last_call_and_every_argument() {
        let mut minimiser =
            Minimiser::new(parse("r0 = dup(0x0)\numask(0x7)\nfchmod(r0, 0x7)"), Effort::Calls);
        while let Some(candidate) = minimiser.candidate() {
            minimiser.accept(candidate);
        }
        assert_eq!(minimiser.finish().to_string(), "fchmod(0xffffffffffffffff, 0x7)\n");
    }
}
