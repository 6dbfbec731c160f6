//! A simulated kernel that is right, and whose threads race. Like Linux, it walks a path one name at a time, and finds
//! a file in one step and uses it in another.

mod calls;
mod tree;

use std::cell::{Cell, RefCell};
use std::task::{Context, Waker};

use fastrand::Rng;
use linux_raw_sys::general::{
    AT_FDCWD, O_CREAT, O_EXCL, O_RDONLY, O_WRONLY, RENAME_EXCHANGE, RENAME_NOREPLACE, S_IFDIR, S_IFREG, W_OK,
};
use trace::{Arg, Call, Listing, Operation, Record, Syscall, Tid, Time};

use self::calls::{Done, Kernel, execute, pause};
use self::tree::{Node, ROOT, Tree};
use crate::world::{call, operation, tasks, text};

/// The scope has a file that no racing call names.
pub const SCOPE: &str = "/n0/n1";
pub const KEPT: &str = "kept";

/// What the threads race on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Regular files in one directory.
    Files,
    /// The same, with hard links.
    Links,
    /// Also directories, symbolic links, descriptors and the umask.
    Tree,
}

#[derive(Clone, Copy, Debug)]
pub struct Race {
    pub seed: u64,
    pub work: Work,
    pub calls: u64,
    /// The first thread gets one in this many of its turns.
    pub slowness: u32,
}

/// The trace so far.
struct Recorder {
    records: Vec<Record>,
    /// The calls under way that the trace does not show yet.
    unannounced: Vec<Call>,
    seq: u64,
}

/// What the threads share.
struct Process {
    race: Race,
    kernel: RefCell<Kernel>,
    recorder: RefCell<Recorder>,
    random: RefCell<Rng>,
    now: Cell<u64>,
    names: u8,
    /// What each path starts with.
    prefix: String,
}

fn int(value: impl Into<i64>) -> Arg {
    Arg::Int(value.into())
}

impl Process {
    fn tick(&self) -> u64 {
        self.now.update(|now| now + 1);
        self.now.get()
    }

    fn below(&self, limit: u32) -> u32 {
        self.random.borrow_mut().u32(..limit)
    }

    fn relative_path(&self) -> String {
        let depth = if self.race.work == Work::Tree {
            [1, 1, 1, 1, 1, 1, 2, 2, 3][self.below(9) as usize]
        } else {
            1
        };
        Vec::from_iter((0..depth).map(|_| format!("n{}", self.below(self.names.into())))).join("/")
    }

    fn path(&self) -> Arg {
        text(&format!("{}{}", self.prefix, self.relative_path()))
    }

    async fn call(&self, tid: u32, syscall: Syscall, args: Vec<Arg>) -> i64 {
        pause().await;
        let call = call(tid, syscall, self.tick(), args);
        self.recorder.borrow_mut().unannounced.push(call.clone());
        let done = execute(&self.kernel, &call).await;
        let Done { value, output, witness } =
            done.unwrap_or_else(|errno| Done { value: -i64::from(errno), ..Done::default() });
        pause().await;
        let Recorder { records, unannounced, seq } = &mut *self.recorder.borrow_mut();
        records.extend(unannounced.drain(..).filter(|other| other.tid != call.tid).map(Record::InFlight));
        *seq += 1;
        records.push(Record::Operation(Operation {
            output,
            witness,
            ..operation(*seq, call, self.tick(), value)
        }));
        value
    }

    async fn use_descriptor(&self, tid: u32, fd: i64) {
        let path = text(&self.relative_path());
        match self.below(if self.race.work == Work::Tree { 6 } else { 1 }) {
            0 => {}
            1 => _ = self.call(tid, Syscall::FSTAT, vec![int(fd), Arg::Omitted]).await,
            2 => _ = self.call(tid, Syscall::FCHMOD, vec![int(fd), int(0o700 | self.below(0o100))]).await,
            3 => _ = self.call(tid, Syscall::UNLINKAT, vec![int(fd), path, int(0)]).await,
            4 => _ = self.call(tid, Syscall::MKDIRAT, vec![int(fd), path, int(0o777)]).await,
            _ => {
                while self.call(tid, Syscall::GETDENTS64, vec![int(fd), Arg::Omitted, int(1024)]).await > 0 {}
            }
        }
        self.call(tid, Syscall::CLOSE, vec![int(fd)]).await;
    }

    fn any_call(&self) -> (Syscall, Vec<Arg>) {
        let (one, other, mode) = (self.path(), self.path(), int(0o500 | self.below(0o400) & 0o277));
        let rename = |flags: u32| {
            (Syscall::RENAMEAT2, vec![int(AT_FDCWD), one.clone(), int(AT_FDCWD), other.clone(), int(flags)])
        };
        let choices = match self.race.work {
            Work::Files => 7,
            Work::Links => 8,
            Work::Tree => 23,
        };
        match self.below(choices) {
            0 => (Syscall::OPEN, vec![one, int(O_CREAT | O_WRONLY), mode]),
            1 => (Syscall::OPEN, vec![one, int(O_CREAT | O_WRONLY | O_EXCL), mode]),
            2 => rename(0),
            3 => (Syscall::CHMOD, vec![one, mode]),
            4 | 8 | 9 => (Syscall::UNLINK, vec![one]),
            5 | 6 => (Syscall::STAT, vec![one, Arg::Omitted]),
            7 => (Syscall::LINK, vec![one, other]),
            10 | 11 => (Syscall::OPEN, vec![one, int(O_RDONLY), int(0)]),
            12 | 13 => (Syscall::MKDIR, vec![one, int(0o777)]),
            14 | 15 => (Syscall::RMDIR, vec![one]),
            16 => rename(RENAME_EXCHANGE),
            17 => rename(RENAME_NOREPLACE),
            18 => (Syscall::SYMLINK, vec![text(&self.relative_path()), one]),
            19 => (Syscall::LSTAT, vec![one, Arg::Omitted]),
            20 => (Syscall::ACCESS, vec![one, int(W_OK)]),
            21 => (Syscall::READLINK, vec![one, Arg::Omitted, int(32)]),
            _ => (Syscall::UMASK, vec![int([0o22, 0o77][self.below(2) as usize])]),
        }
    }

    /// Makes calls until the trace has this many.
    async fn work(&self, tid: u32, calls: u64) {
        while self.recorder.borrow().seq < calls {
            let (syscall, args) = self.any_call();
            let fd = self.call(tid, syscall, args).await;
            if syscall == Syscall::OPEN && fd >= 0 {
                self.use_descriptor(tid, fd).await;
            }
        }
    }

    /// Removes all that the threads have made in a directory.
    async fn wipe(&self, directory: Node, path: &str) {
        let entries = self.kernel.borrow().tree.0[directory].entries.clone();
        for (name, node) in entries.into_iter().filter(|entry| entry.0 != KEPT) {
            let (path, is_directory) =
                (format!("{path}/{}", name.escape_ascii()), self.kernel.borrow().tree.is_directory(node));
            if is_directory {
                self.call(1, Syscall::CHMOD, vec![text(&path), int(0o700)]).await;
                Box::pin(self.wipe(node, &path)).await;
            }
            self.call(1, if is_directory { Syscall::RMDIR } else { Syscall::UNLINK }, vec![text(&path)])
                .await;
        }
    }

    /// Empties the scope. Every name has then been made and removed by a call without a rival.
    async fn start_afresh(&self) {
        let top = self.kernel.borrow().cwd;
        self.wipe(top, SCOPE).await;
        for name in 0..self.names {
            self.call(1, Syscall::MKDIR, vec![text(&format!("n{name}")), int(0o700)]).await;
        }
        self.wipe(top, SCOPE).await;
        self.call(1, Syscall::UMASK, vec![int(0)]).await;
    }

    /// A thread that is picked runs for some steps, and the others stand still.
    fn run(&self, threads: u32, calls: u64) {
        let longest_turn = 1 + self.below(24);
        let mut running: Vec<_> = (1..=threads).map(|tid| (tid, Box::pin(self.work(tid, calls)))).collect();
        while !running.is_empty() {
            let at = self.below(running.len() as u32) as usize;
            let (tid, thread) = &mut running[at];
            let turn = if *tid == 1 && self.below(self.race.slowness) != 0 {
                0
            } else {
                1 + self.below(longest_turn)
            };
            if (0..turn).any(|_| thread.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()) {
                drop(running.swap_remove(at));
            }
        }
    }
}

impl Race {
    /// The whole trace: the first scan, the race, a tenth as many calls in one thread, and the closing scan.
    pub fn simulate(self) -> Vec<Record> {
        self.simulate_with(|process| process.run(1, self.calls + self.calls / 10))
    }

    /// The same, but the scope is emptied after the race, and then one thread makes this many calls or a few more.
    pub fn simulate_fresh_start(self, calls: u64) -> Vec<Record> {
        self.simulate_with(|process| {
            let mut emptying = Box::pin(process.start_afresh());
            while emptying.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
            let made = process.recorder.borrow().seq;
            process.run(1, made + calls);
        })
    }

    fn simulate_with(self, afterwards: impl FnOnce(&Process)) -> Vec<Record> {
        let (mut tree, mut random) = (Tree::new(), Rng::with_seed(self.seed));
        let mut make = |directory, name: &'static str, mode| {
            tree.make((directory, name.into()), mode).expect("a new name")
        };
        let above = make(ROOT, "n0", S_IFDIR | 0o777);
        let top = make(above, "n1", S_IFDIR | 0o777);
        make(top, KEPT, S_IFREG | 0o600);
        let way = [(ROOT, "/"), (above, "/n0")]
            .map(|(node, path)| Listing { complete: false, ..tree.listing(node, path) });
        let scans = way.into_iter().chain(tree.scan(top, SCOPE)).map(|scan| Record::Scanned(Box::new(scan)));

        let threads = random.u32(2..6);
        let records = scans.chain(tasks(threads, SCOPE)).collect();
        let process = Process {
            race: self,
            kernel: Kernel { tree, cwd: top, umask: 0, descriptors: Default::default() }.into(),
            recorder: Recorder { records, unannounced: Vec::new(), seq: 0 }.into(),
            now: 1.into(),
            names: random.u8(1..5),
            prefix: if random.u8(..4) == 0 { format!("{SCOPE}/") } else { String::new() },
            random: random.into(),
        };
        process.run(threads, self.calls);
        afterwards(&process);

        let time = Time(process.tick());
        let mut records = process.recorder.into_inner().records;
        records.extend((1..=threads).map(|tid| Record::Exit { tid: Tid(tid), time, dumped_core: false }));
        let closing = process.kernel.into_inner().tree.scan(top, SCOPE);
        records.extend(closing.into_iter().map(|scan| Record::Closing(Box::new(scan))));
        records
    }
}
