//! Runs one program, in a process of its own inside the sandbox.

mod budget;
mod calls;
mod functions;
mod mapped;
mod memory;
mod mounts;
mod results;
mod sizes;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use monitor_common::calls::Syscall;
use rustix::io::Errno;

use self::budget::Budget;
pub(crate) use self::functions::Functions;
use self::memory::DataArea;
use self::mounts::MountRules;
use self::results::SharedResults;
use crate::executable::{CopyIn, Executable, Instruction, Operand};
use crate::program_file::program_file;
use crate::sandbox::policy::Policy;
use crate::sandbox::{Progress, raw};

const THREAD_STACK: usize = 256 << 10;

/// What all cases inherit from the server.
pub(crate) struct Executor {
    pub(crate) results: SharedResults,
    data: DataArea,
    policy: Policy,
    functions: Functions,
    program_file: Vec<u8>,
    /// The limit on a file's size that every case inherits.
    largest_file: u64,
}

/// The state of one run of a program.
struct RunningCase<'a> {
    executor: &'a Executor,
    mounts: MountRules,
    /// The `f_fsid` of the filesystem under test, if the case changes mounts. A remount may change it.
    scratch: Option<u64>,
    largest_file: u64,
    budget: Budget,
    slots: Mutex<BTreeMap<u32, u64>>,
}

impl Executor {
    /// For a process whose root is the scratch directory.
    pub(crate) fn new(policy: Policy, functions: Functions, largest_file: u64) -> io::Result<Self> {
        let (results, data) = (SharedResults::map()?, DataArea::map()?);
        Ok(Self { results, data, policy, functions, program_file: program_file(), largest_file })
    }

    /// Forks the process of a case, and returns its id. That process creates `directory` and makes it its
    /// root.
    pub(crate) fn start(&self, program: &Executable, directory: &str) -> Result<i32, Errno> {
        let directory = CString::new(directory).map_err(|_| Errno::INVAL)?;
        let largest_file = sizes::largest_file(program, self.largest_file);
        let mounts = MountRules::of(program);
        let case = RunningCase {
            executor: self,
            scratch: mounts
                .changes_mounts
                .then(|| rustix::fs::statvfs("/"))
                .transpose()?
                .map(|status| status.f_fsid),
            largest_file,
            mounts,
            budget: Budget::of(program),
            slots: Mutex::default(),
        };
        self.results.reset(program.calls.len());
        let child = self.own(Syscall::FORK, [])?;
        if child == 0 {
            // Nothing may unwind into this copy of the server.
            let ran = panic::catch_unwind(AssertUnwindSafe(|| match case.enter(&directory) {
                Ok(_) => case.run(program),
                Err(cause) => self.results.fail_start(cause),
            }));
            raw::exit(ran.is_err().into());
        }
        Ok(child as i32)
    }
}

impl RunningCase<'_> {
    fn run(&self, program: &Executable) {
        // How many of the calls have been started.
        let started = &AtomicUsize::new(0);
        thread::scope(|scope| {
            for (index, call) in program.calls.iter().enumerate() {
                let registers = self.prepare(call);
                self.executor.results.launch(index);
                let make = move || {
                    started.store(index + 1, SeqCst);
                    self.make(index, call, registers);
                };
                let builder = || thread::Builder::new().stack_size(THREAD_STACK);
                if !call.is_async || builder().spawn_scoped(scope, make).is_err() {
                    make();
                }
                // Wait until the thread is about to make its call. Starting a thread takes far longer than a
                // call does, so the calls would otherwise never race.
                while started.load(SeqCst) <= index {
                    thread::yield_now();
                }
            }
        });
        self.executor.results.complete();
    }

    /// Fills the data area, and gives the registers.
    fn prepare(&self, call: &Instruction) -> [u64; 6] {
        for copy in &call.copy_in {
            match *copy {
                CopyIn::Bytes { offset, ref bytes } => self.executor.data.store(offset, bytes),
                CopyIn::Operand { offset, size, operand } => {
                    self.executor
                        .data
                        .store(offset, &self.value(operand).to_le_bytes()[..size.min(8).into()]);
                }
            }
        }
        call.arguments.map(|operand| self.value(operand))
    }

    fn make(&self, index: usize, call: &Instruction, registers: [u64; 6]) {
        let entry = self.executor.results.begin(index);
        let progress = self.budget.spend(&call.callee, registers, || self.call(call, registers, entry));
        self.executor.results.end(entry, progress);
        let Progress::Returned(value) = progress else { return };
        let mut slots = self.slots();
        slots.extend(call.result.map(|slot| (slot.0, value as u64)));
        for copy in &call.copy_out {
            let mut bytes = [0; 8];
            self.executor.data.load(copy.offset, &mut bytes[..copy.size.min(8).into()]);
            slots.insert(copy.slot.0, u64::from_le_bytes(bytes));
        }
    }

    fn value(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Constant(value) => value,
            Operand::Result { slot, divide, add, default } => {
                self.slots().get(&slot.0).map_or(default, |value| (value / divide.max(1)).wrapping_add(add))
            }
        }
    }

    fn slots(&self) -> MutexGuard<'_, BTreeMap<u32, u64>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
