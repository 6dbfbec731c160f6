//! Watches a guest from its start to its end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;
use std::{env, fmt, fs, thread};

use rustix::process::{Signal, set_parent_process_death_signal};
use support::escape::Escaped;
use wait_timeout::ChildExt;

use crate::channel::Channel;
use crate::returns::{self, Returns};
use crate::tool::{Tool, path_of, temporary_file};
use crate::{Error, Incident, Notes, console};

/// Time limits are counted in these ticks and not by a clock, so that a suspended host does not look like a
/// silent guest.
const TICK: Duration = Duration::from_millis(50);

/// The channels of scripts/run.sh, in the order of its descriptors, and then that of the command's notes.
pub const CHANNELS: [&str; 5] = ["stdout", "stderr", "files", "status", "notes"];

/// The room in the pipe for notes: the most that a user may ask for by default (`pipe-max-size` in pipe(7)).
const NOTES_PIPE_BYTES: usize = 1 << 20;

/// Where a command's output goes as it comes.
pub struct Streams<'a> {
    /// Its standard output.
    pub stdout: &'a mut (dyn Write + Send),
    /// Its standard error.
    pub stderr: &'a mut (dyn Write + Send),
}

/// How a guest ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuestEnding {
    /// Its command did, with this status as a shell reports it.
    Exited(u8),
    /// It stopped before that, as after a panic.
    Stopped,
    /// A signal from the host killed its emulator.
    Killed,
    /// It gave no sign of life for this long, and was killed.
    Silent(Duration),
    /// It was still running after this long, and was killed.
    TimedOut(Duration),
}

/// What became of a guest. `Display` says so in words.
#[derive(Clone, Debug)]
pub struct Finished {
    /// How it ended.
    pub ending: GuestEnding,
    /// It got as far as starting the command.
    pub booted: bool,
    /// The kernel's warnings and errors, those of the guest's set-up, and then the emulator's.
    pub console: String,
    /// Why it could not start the command, with the remedy, if the guest itself has said so.
    pub refusal: Option<String>,
    /// What the command noted.
    pub notes: Notes,
    /// How long it ran after the last note.
    pub since_note: Duration,
    /// Some task was stuck in the kernel at the end. Only a guest that takes notes looks for such tasks, and it gives
    /// no sign of life of its own while there is one.
    pub was_stuck: bool,
}

impl Finished {
    /// The oopses, `WARN`s and panics on its console.
    pub fn incidents(&self) -> Vec<Incident> {
        console::incidents(&self.console)
    }

    /// The end of its console.
    pub fn last_words(&self) -> String {
        let lines: Vec<_> = console::kernel_lines(&self.console).map(|(line, _)| line).collect();
        // A refusal comes right after the kernel's reason for it.
        let count = if self.refusal.is_some() { 4 } else { 30 };
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(refusal) = &self.refusal {
            return write!(f, "{}", Escaped(refusal));
        }
        match (self.ending, self.booted) {
            (GuestEnding::Killed, _) => f.write_str("a signal killed the guest's emulator"),
            (GuestEnding::Exited(code), _) => write!(f, "the guest's command ended with status {code}"),
            (GuestEnding::Stopped, true) => f.write_str("the guest stopped before its command ended"),
            (GuestEnding::Stopped, false) => f.write_str("the guest did not boot"),
            (GuestEnding::Silent(time) | GuestEnding::TimedOut(time), false) => {
                write!(f, "the guest did not boot within {time:?}")
            }
            (GuestEnding::Silent(time), true) if self.was_stuck => {
                write!(f, "a task of the guest was stuck in the kernel for {time:?}")
            }
            (GuestEnding::Silent(time), true) => write!(f, "the guest gave no sign of life for {time:?}"),
            (GuestEnding::TimedOut(time), true) => write!(f, "the guest's command still ran after {time:?}"),
        }
    }
}

/// When a guest is given up.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub boot: Duration,
    pub silence: Duration,
    pub between_notes: Option<Duration>,
    pub total: Option<Duration>,
}

/// The paths by which the program that runs a guest reaches this process.
pub struct Wiring {
    pub channels: [PathBuf; 5],
    pub console: PathBuf,
}

/// What the threads that read a guest's channels tell the thread that watches it.
#[derive(Default)]
struct Signs {
    booted: AtomicBool,
    code: OnceLock<u8>,
    refusal: OnceLock<String>,
    silent_ticks: AtomicU32,
    is_stuck: AtomicBool,
    has_noted: AtomicBool,
    ticks_since_note: AtomicU32,
    /// How many channels are blocked on a slow reader of our output. That stalls the whole guest, so the time
    /// does not count against it.
    held_up: AtomicU32,
    /// How many channels have been read to their end.
    ended: AtomicU32,
}

/// Runs `tool`, with the arguments that `prepare` gives it, until the guest ends or passes a limit.
pub fn supervise(
    tool: Tool,
    prepare: impl FnOnce(&mut Command, &Wiring),
    limits: Limits,
    returns: &Returns,
    streams: &mut Streams<'_>,
) -> Result<Finished, Error> {
    let failed = |cause| Error::File { path: env::temp_dir(), cause };
    let (console, complaints) = (temporary_file()?, temporary_file()?);
    let pipe = || io::pipe().map_err(failed);
    let pipes = [pipe()?, pipe()?, pipe()?, pipe()?, pipe()?];
    // What QEMU cannot write at once is lost if the guest crashes. The usual room only makes that likelier.
    let _ = rustix::pipe::fcntl_setpipe_size(&pipes[4].0, NOTES_PIPE_BYTES);
    let wiring =
        Wiring { channels: pipes.each_ref().map(|pipe| path_of(&pipe.1)), console: path_of(&console) };

    let mut command = tool.command();
    prepare(&mut command, &wiring);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(complaints.try_clone().map_err(failed)?);
    let mut child = spawn_bound(&mut command).map_err(|cause| tool.missing(cause))?;

    let [(stdout, a), (stderr, b), (files, c), (status, d), (notes, e)] = pipes;
    let signs = &Signs::default();
    let (killed, received, notes) = thread::scope(|scope| {
        scope.spawn(|| relay(stdout, streams.stdout, signs));
        scope.spawn(|| relay(stderr, streams.stderr, signs));
        scope.spawn(|| listen(status, signs));
        let receiver = scope.spawn(|| {
            let received = returns::receive(BufReader::new(Channel::new(files)), returns, || {
                signs.silent_ticks.store(0, Relaxed)
            });
            signs.ended.fetch_add(1, Relaxed);
            received
        });
        let reader = scope.spawn(|| read_notes(notes, signs, &console));
        let killed = watch(&mut child, limits, signs, &complaints);
        let reaped = child.kill().and_then(|()| child.wait());
        drop((a, b, c, d, e));
        let received = receiver.join().expect("the receiver does not panic");
        (reaped.and(killed), received, reader.join().expect("the reader of notes does not panic"))
    });
    let ending = killed.map_err(failed)?.unwrap_or(GuestEnding::Stopped);
    received?;
    Ok(Finished {
        ending: signs.code.get().map_or(ending, |&code| GuestEnding::Exited(code)),
        booted: signs.booted.load(Relaxed),
        console: text_of(&console) + &text_of(&complaints),
        refusal: signs.refusal.get().cloned(),
        notes,
        was_stuck: signs.is_stuck.load(Relaxed),
        since_note: TICK * signs.ticks_since_note.load(Relaxed),
    })
}

/// Starts a program that is killed when this thread ends, however that happens.
#[expect(unsafe_code, reason = "only the child can ask for that signal")]
fn spawn_bound(command: &mut Command) -> io::Result<Child> {
    // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) }.spawn()
}

/// Waits until the child ends or has sent everything, or says why it is to be killed.
fn watch(
    child: &mut Child,
    limits: Limits,
    signs: &Signs,
    complaints: &File,
) -> io::Result<Option<GuestEnding>> {
    let mut elapsed = Duration::ZERO;
    loop {
        if let Some(status) = child.wait_timeout(TICK)? {
            return Ok(status.signal().map(|_| GuestEnding::Killed));
        }
        if signs.refusal.get().is_some() || (signs.code.get().is_some() && signs.ended.load(Relaxed) == 3) {
            return Ok(None);
        }
        if signs.held_up.load(Relaxed) > 0 {
            continue;
        }
        elapsed += TICK;
        let patience = if signs.booted.load(Relaxed) { limits.silence } else { limits.boot };
        if TICK * signs.silent_ticks.fetch_add(1, Relaxed) > patience {
            return Ok(Some(GuestEnding::Silent(patience)));
        }
        let since_note =
            TICK * signs.ticks_since_note.fetch_add(signs.has_noted.load(Relaxed).into(), Relaxed);
        if let Some(limit) = limits.between_notes.filter(|&limit| since_note > limit) {
            return Ok(Some(GuestEnding::Silent(limit)));
        }
        if let Some(total) = limits.total.filter(|&total| elapsed > total) {
            return Ok(Some(GuestEnding::TimedOut(total)));
        }
        // When KVM gives up on a guest, QEMU prints the registers and pauses it for good.
        let said = text_of(complaints);
        if ["KVM internal error", "KVM: entry failed", "error: kvm run failed"]
            .iter()
            .any(|end| said.contains(end))
        {
            return Ok(Some(GuestEnding::Stopped));
        }
    }
}

fn read_notes(channel: PipeReader, signs: &Signs, console: &File) -> Notes {
    let arrived = || {
        signs.has_noted.store(true, Relaxed);
        signs.silent_ticks.store(0, Relaxed);
        signs.ticks_since_note.store(0, Relaxed);
    };
    let wanted = || console::incidents(&text_of(console)).iter().filter_map(|one| one.after_note).collect();
    Notes::receive(BufReader::new(channel), arrived, wanted)
}

fn relay(channel: PipeReader, output: &mut (dyn Write + Send), signs: &Signs) {
    let (mut channel, mut buffer) = (Channel::new(channel), [0; 1 << 16]);
    while let Ok(length @ 1..) = channel.read(&mut buffer) {
        signs.held_up.fetch_add(1, Relaxed);
        // If the reader is gone the guest still runs to its end, and its status still counts.
        let _ = output.write_all(&buffer[..length]).and_then(|()| output.flush());
        signs.held_up.fetch_sub(1, Relaxed);
        signs.silent_ticks.store(0, Relaxed);
    }
    signs.ended.fetch_add(1, Relaxed);
}

fn listen(status: PipeReader, signs: &Signs) {
    for line in BufReader::new(status).lines().map_while(Result::ok) {
        if line == "stuck" {
            signs.is_stuck.store(true, Relaxed);
            continue;
        }
        signs.is_stuck.fetch_and(line != "alive", Relaxed);
        signs.silent_ticks.store(0, Relaxed);
        if let Some(refusal) = line.strip_prefix("refused ") {
            signs.refusal.get_or_init(|| refusal.into());
            continue;
        }
        signs.booted.store(true, Relaxed);
        if let Some(code) = line.strip_prefix("exit ").and_then(|code| code.parse().ok()) {
            signs.code.get_or_init(|| code);
        }
    }
}

/// Reads a file that a child writes. It is opened anew, so as not to move the offset that it shares with the
/// child.
fn text_of(file: &File) -> String {
    String::from_utf8_lossy(&fs::read(path_of(file)).unwrap_or_default()).into_owned()
}
