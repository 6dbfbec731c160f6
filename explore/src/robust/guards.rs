//! C wrappers that refuse the values which make calls fail.

use std::collections::BTreeMap;
use std::fmt::Write;

use itertools::Itertools;
use workload::description::Type;
use workload::program::Value;

use super::subject::Choice;
use super::{Cause, Study, Subject};

/// libc's functions of these names take other arguments than the system calls, or must not gain a frame.
const UNLIKE_IN_LIBC: [&str; 3] = ["clone", "vfork", "exit"];

/// A C file of wrappers.
#[derive(Debug)]
pub struct Guards {
    /// Its text.
    pub source: String,
    /// The causes that it does not guard against, each with why.
    pub left_out: Vec<String>,
}

/// What the wrapper of one function is made of.
#[derive(Default)]
struct Wrapper {
    tests: String,
    checks: String,
    refusal: i64,
}

impl Guards {
    /// The wrappers for every cause in these studies. The variants of a call share one.
    pub fn against<'a>(studies: impl IntoIterator<Item = (&'a Subject, &'a Study)>) -> Self {
        let (mut wrappers, mut left_out) = (BTreeMap::<_, Wrapper>::new(), Vec::new());
        let causes = studies
            .into_iter()
            .flat_map(|(subject, study)| study.causes.iter().map(move |cause| (subject, cause)));
        for (number, (subject, cause)) in causes.enumerate() {
            let title = format!("{}({})", subject.signature.name, subject.assignment_label(&cause.values));
            let conditions = match conditions(subject, cause) {
                Ok(conditions) => conditions,
                Err(why) => {
                    left_out.push(format!("{title}: {why}"));
                    continue;
                }
            };
            let wrapper = wrappers.entry(subject.signature.base_name()).or_default();
            wrapper.refusal = subject.refusal;
            for (index, condition) in &conditions {
                let _ = writeln!(
                    wrapper.tests,
                    "static int kv_is_{number}_{index}(long x) {{ return {condition}; }}"
                );
            }
            let all =
                conditions.iter().map(|(index, _)| format!("kv_is_{number}_{index}(a{index})")).join(" && ");
            let (outcome, errno) = (cause.trial.outcome.name(), errno(subject, cause));
            let _ = writeln!(wrapper.checks, "\t/* {title}: {outcome} */\n\tif ({all})\n\t\treturn {errno};");
        }
        let mut source = include_str!("guards.h").to_owned();
        for (name, Wrapper { tests, checks, refusal }) in wrappers {
            let unused = "\t(void)a0, (void)a1, (void)a2, (void)a3, (void)a4, (void)a5;";
            let _ = writeln!(
                source,
                "\n{tests}\nstatic int kv_error_{name}(KV_PARAMETERS)\n{{\n{unused}\n{checks}\treturn 0;\n}}"
            );
            let _ = writeln!(source, "KV_WRAPPER({name}, {refusal})");
        }
        left_out.iter().for_each(|cause| _ = writeln!(source, "\n/* No guard for {cause}. */"));
        Self { source, left_out }
    }
}

/// For each parameter that matters, a C expression in `x`. Constants tell a variant from the others.
fn conditions(subject: &Subject, cause: &Cause) -> Result<Vec<(usize, String)>, String> {
    if UNLIKE_IN_LIBC.contains(&subject.signature.base_name()) {
        return Err("libc's function is not like the system call".into());
    }
    if cause.values.is_empty() {
        return Err("it fails whatever its arguments are".into());
    }
    let constants =
        (0..subject.pools.len()).filter(|&index| subject.pools[index].iter().all(|it| it.name == "constant"));
    let condition = |(index, value): (usize, usize)| {
        let choice = &subject.pools[index][value];
        let lacking = || format!("the value `{}` needs a `guard` in its values file", choice.name);
        Ok((index, recognise(choice, &subject.signature.parameters[index].kind).ok_or_else(lacking)?))
    };
    constants.map(|index| (index, 0)).chain(cause.values.iter().copied()).map(condition).collect()
}

fn recognise(choice: &Choice, kind: &Type) -> Option<String> {
    match (&choice.guard, &choice.value, choice.value.children()) {
        (Some(guard), ..) => Some(format!("({})", guard.trim())),
        // The upper part of a register is undefined for a narrower type.
        (_, Value::Integer(number), _) => {
            let mask = if let Type::Integer(integer) = kind {
                u64::MAX >> (64 - 8 * integer.size.clamp(1, 8))
            } else {
                u64::MAX
            };
            Some(format!("((unsigned long)x & {mask:#x}) == {:#x}", number & mask))
        }
        (_, Value::Pointer { .. }, [Value::Bytes { data, .. }]) if !data.is_empty() => {
            let literal = data.iter().map(|byte| format!("\\{byte:03o}")).join("");
            Some(format!("kv_equals(x, \"{literal}\", {})", data.len()))
        }
        _ => None,
    }
}

/// By the first value that is not the valid one.
fn errno(subject: &Subject, cause: &Cause) -> &'static str {
    let Some(&(index, value)) = cause.values.iter().find(|(_, value)| *value != 0) else { return "EINVAL" };
    match (&subject.signature.parameters[index].kind, &subject.pools[index][value].value) {
        (Type::Pointer(_), Value::Integer(_) | Value::Pointer { offset: Some(_), .. }) => "EFAULT",
        (kind, _) if kind.resource().is_some_and(|resource| resource.is_a("fd")) => "EBADF",
        _ => "EINVAL",
    }
}
