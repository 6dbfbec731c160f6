//! The tracers. Each follows only the workload and its children, and writes to a file in memory.

use std::fmt;

use super::lab::{KVERDICT, OUTPUT, workload};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    /// kverdict record
    Record,
    /// kverdict check, live
    Check,
    /// kverdict check --scope, live, which judges contents too
    #[value(skip)]
    CheckScope,
    /// Two probes that only return, which is the least that any eBPF tracer costs
    EmptyProbes,
    /// strace -f, on the same core as the work, which is its best case
    Strace,
    /// perf record -e 'raw_syscalls:*'
    PerfRecord,
    /// perf trace
    PerfTrace,
    /// bpftrace, printing each call's number, raw arguments and result
    Bpftrace,
}

/// The workload is known by its name, which holds in a pid namespace too.
const BPFTRACE_SCRIPT: &str = r#"
tracepoint:sched:sched_process_exec /comm == "WORKLOAD"/ { @traced[tid] = 1; }
tracepoint:sched:sched_process_fork /@traced[tid]/ { @traced[(uint64)args->child_pid] = 1; }
tracepoint:sched:sched_process_exit { delete(@traced[tid]); }
tracepoint:raw_syscalls:sys_enter /@traced[tid]/ {
    printf("%d %d(%lx, %lx, %lx)\n", tid, args->id, args->args[0], args->args[1], args->args[2]);
}
tracepoint:raw_syscalls:sys_exit /@traced[tid]/ { printf("%d = %ld\n", tid, args->ret); }
"#;

impl Tool {
    pub fn is_kverdict(self) -> bool {
        matches!(self, Self::Record | Self::Check | Self::CheckScope)
    }

    /// The command line that traces `command`, none of whose words holds a space.
    pub fn around(self, command: Vec<String>) -> Vec<String> {
        let before: &[&str] = match self {
            Self::Record => &[KVERDICT, "record", "-o", OUTPUT, "--"],
            Self::Check => &[KVERDICT, "check", "--format", "json", "-o", OUTPUT, "--"],
            Self::CheckScope => &[KVERDICT, "check", "--scope", ".", "--format", "json", "-o", OUTPUT, "--"],
            Self::EmptyProbes => &[&workload(), "/dev/null", "run-with-empty-programs"],
            Self::Strace => &["taskset", "--cpu-list", "0", "strace", "-f", "-o", OUTPUT, "--"],
            Self::PerfRecord => &["perf", "record", "-e", "raw_syscalls:*", "-o", OUTPUT, "--"],
            Self::PerfTrace => &["perf", "trace", "-o", OUTPUT, "--"],
            Self::Bpftrace => {
                let script = BPFTRACE_SCRIPT.replace("WORKLOAD", workload().trim_start_matches("/run/"));
                return ["bpftrace", "-o", OUTPUT, "-e", &script, "-c", &command.join(" ")]
                    .map(Into::into)
                    .into();
            }
        };
        before.iter().map(|&word| word.to_owned()).chain(command).collect()
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Record => "kverdict record",
            Self::Check => "kverdict check",
            Self::CheckScope => "kverdict check --scope",
            Self::EmptyProbes => "two empty probes",
            Self::Strace => "strace -f, pinned",
            Self::PerfRecord => "perf record",
            Self::PerfTrace => "perf trace",
            Self::Bpftrace => "bpftrace",
        })
    }
}
