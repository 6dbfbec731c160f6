//! Traces written as a list of calls, some of which overlap.

use linux_raw_sys::general::{DT_REG, O_TMPFILE, O_WRONLY, S_IFREG, STATX_BASIC_STATS};
use trace::{Arg, Attributes, DirEntry, Entries, InodeId, Operation, Output, Record, Stat, Syscall, Witness};

use crate::world::{DEVICE, USER, call, operation, text};

/// How many threads a history needs.
pub const THREADS: u32 = 5;

/// A call and its result, which is 0 until it is changed.
#[derive(Clone, Debug)]
pub struct Step {
    syscall: Syscall,
    args: Vec<Arg>,
    ret: i64,
    output: Output,
    witness: Option<Witness>,
}

impl Step {
    fn new(syscall: Syscall, args: impl Into<Vec<Arg>>) -> Self {
        Self { syscall, args: args.into(), ret: 0, output: Output::None, witness: None }
    }

    /// The same `stat`, but it shows another group.
    pub fn with_other_group(mut self) -> Self {
        if let Output::Stat(stat) = &mut self.output {
            stat.attributes.gid += 1;
        }
        self
    }

    pub fn fails(self, errno: u32) -> Self {
        Self { ret: -i64::from(errno), output: Output::None, witness: None, ..self }
    }
}

/// The user's regular file of this number, which has one name.
fn file(ino: u64, mode: u32) -> (InodeId, Attributes) {
    (InodeId { dev: DEVICE, ino }, Attributes { mode: S_IFREG | mode, uid: USER, gid: USER, nlink: 1 })
}

pub fn mkdir(path: &str) -> Step {
    Step::new(Syscall::MKDIR, [text(path), Arg::Int(0o755)])
}

/// Makes a regular file with the mode 0600.
pub fn mknod(path: &str) -> Step {
    Step::new(Syscall::MKNOD, [text(path), Arg::Int(0o600), Arg::Int(0)])
}

pub fn symlink(target: &str, path: &str) -> Step {
    Step::new(Syscall::SYMLINK, [text(target), text(path)])
}

pub fn unlink(path: &str) -> Step {
    Step::new(Syscall::UNLINK, [text(path)])
}

pub fn rmdir(path: &str) -> Step {
    Step::new(Syscall::RMDIR, [text(path)])
}

pub fn rename(old: &str, new: &str) -> Step {
    Step::new(Syscall::RENAME, [text(old), text(new)])
}

pub fn chmod(path: &str, mode: u32) -> Step {
    Step::new(Syscall::CHMOD, [text(path), Arg::Int(mode.into())])
}

pub fn fchmod(fd: i64, mode: u32) -> Step {
    Step::new(Syscall::FCHMOD, [Arg::Int(fd), Arg::Int(mode.into())])
}

/// Changes only the owner.
pub fn lchown(path: &str, uid: u32) -> Step {
    Step::new(Syscall::LCHOWN, [text(path), Arg::Int(uid.into()), Arg::Int(u32::MAX.into())])
}

pub fn chdir(path: &str) -> Step {
    Step::new(Syscall::CHDIR, [text(path)])
}

pub fn link(old: &str, new: &str) -> Step {
    Step::new(Syscall::LINK, [text(old), text(new)])
}

/// Opens a directory as descriptor 0, and finds these regular files in it.
pub fn list(path: &str, names: &[&'static str]) -> [Step; 3] {
    let read = |from, names: &[&'static str]| {
        let entries = names
            .iter()
            .map(|&name| DirEntry { ino: 1, next: 0, kind: DT_REG as u8, name: name.into() })
            .collect();
        let output = Output::Entries(Box::new(Entries { from, to: 1, entries, cut: false }));
        let ret = if from == 0 { 48 } else { 0 };
        Step { ret, output, ..Step::new(Syscall::GETDENTS64, [Arg::Int(0), Arg::Omitted, Arg::Int(1024)]) }
    };
    [Step::new(Syscall::OPEN, [text(path), Arg::Int(0), Arg::Int(0)]), read(0, names), read(1, &[])]
}

/// Asks only whether the file exists.
pub fn access(path: &str) -> Step {
    Step::new(Syscall::ACCESS, [text(path), Arg::Int(0)])
}

pub fn close(fd: i64) -> Step {
    Step::new(Syscall::CLOSE, [Arg::Int(fd)])
}

pub fn ftruncate(fd: i64) -> Step {
    Step::new(Syscall::FTRUNCATE, [Arg::Int(fd), Arg::Int(0)])
}

/// Shows the file of this number and mode.
pub fn stat(path: &str, ino: u64, mode: u32) -> Step {
    let (inode, attributes) = file(ino, mode);
    let output = Output::Stat(Stat { inode, attributes, size: 0, mask: STATX_BASIC_STATS, times: None });
    Step { output, ..Step::new(Syscall::STAT, [text(path), Arg::Omitted]) }
}

/// Shows that descriptor 0 is of the file of this number, mode and link count.
pub fn fstat(ino: u64, mode: u32, nlink: u32) -> Step {
    let (inode, attributes) = file(ino, mode);
    let attributes = Attributes { nlink, ..attributes };
    let output = Output::Stat(Stat { inode, attributes, size: 0, mask: STATX_BASIC_STATS, times: None });
    Step { output, ..Step::new(Syscall::FSTAT, [Arg::Int(0), Arg::Omitted]) }
}

/// Makes a file with no name and the mode 0600 in a directory, as descriptor 0.
pub fn open_temporary(directory: &str) -> Step {
    Step::new(Syscall::OPEN, [text(directory), Arg::Int((O_TMPFILE | O_WRONLY).into()), Arg::Int(0o600)])
}

/// Opens the file of this number as `fd`, for writing. It has this mode when the call returns, and is new if the call
/// is exclusive.
pub fn open(path: &str, flags: u32, fd: i64, ino: u64, mode: u32) -> Step {
    let (inode, attributes) = file(ino, mode);
    let created = flags & linux_raw_sys::general::O_EXCL != 0;
    let args = [text(path), Arg::Int((flags | O_WRONLY).into()), Arg::Int(mode.into())];
    let witness = Some(Witness { inode, generation: 0, attributes, created, ..Witness::default() });
    Step { ret: fd, witness, ..Step::new(Syscall::OPEN, args) }
}

/// Calls are numbered from 1, in the order in which they return.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub records: Vec<Record>,
    pub calls: u64,
    now: u64,
}

impl History {
    /// Calls that overlap nothing.
    pub fn then(self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.during([], steps)
    }

    /// Calls that all enter before any returns. They return in this order.
    pub fn together(self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.during(steps, [])
    }

    /// The `slow` calls enter, then the `quick` ones run one after the other, and then the slow ones return.
    pub fn during(
        mut self,
        slow: impl IntoIterator<Item = Step>,
        quick: impl IntoIterator<Item = Step>,
    ) -> Self {
        let slow: Vec<_> = (2..).zip(slow).map(|(tid, step)| (self.enter(tid, &step), step)).collect();
        let mut quick = quick.into_iter().peekable();
        // Only a call that another outruns is announced.
        let outrun = slow.iter().skip(usize::from(quick.peek().is_none()));
        self.records.extend(outrun.map(|(call, _)| Record::InFlight(call.clone())));
        for step in quick {
            let call = self.enter(1, &step);
            self.exit(call, step);
        }
        slow.into_iter().for_each(|(call, step)| self.exit(call, step));
        self
    }

    fn tick(&mut self) -> u64 {
        self.now += 10;
        self.now
    }

    fn enter(&mut self, tid: u32, step: &Step) -> trace::Call {
        assert!(tid <= THREADS);
        call(tid, step.syscall, self.tick(), step.args.clone())
    }

    fn exit(&mut self, call: trace::Call, Step { ret, output, witness, .. }: Step) {
        self.calls += 1;
        let plain = operation(self.calls, call, self.tick(), ret);
        self.records.push(Record::Operation(Operation { output, witness, ..plain }));
    }
}
