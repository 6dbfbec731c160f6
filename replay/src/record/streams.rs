//! Follows the recorder's standard streams through a program's descriptors, so that a replay prints what
//! reached them and nothing else.

use std::io;
use std::os::unix::fs::MetadataExt;

use linux_raw_sys::general as g;
use rustc_hash::FxHashMap;
use trace::Syscall;

use crate::interposer::Tracee;
use crate::log::{Call, Stream};

const STREAMS: [Stream; 3] = [Stream::Input, Stream::Output, Stream::Error];
const NULL_DEVICE: u64 = libc::makedev(1, 3);

/// The descriptors of one table that lead to a standard stream.
#[derive(Clone, Default)]
pub(super) struct Streams(FxHashMap<u32, Stream>);

impl Streams {
    /// Finds them by their files, in a task whose calls were not followed.
    pub fn find(tracee: Tracee) -> io::Result<Self> {
        let identity = |task: Tracee, fd| {
            let status = task.proc(format_args!("fd/{fd}")).metadata().ok()?;
            Some((status.dev(), status.ino(), status.rdev()))
        };
        let ours = [0, 1, 2].map(|fd| identity(Tracee(std::process::id()), fd));
        let found = tracee.descriptors()?.into_iter().filter_map(|fd| {
            let file = identity(tracee, fd)?;
            let others = if file.2 == NULL_DEVICE { &[][..] } else { &[1, 2, 0] };
            let own = [fd as usize].into_iter().chain(others.iter().copied());
            own.into_iter().find(|&own| ours.get(own) == Some(&Some(file))).map(|own| (fd, STREAMS[own]))
        });
        Ok(Self(found.collect()))
    }

    /// Those that are left after an exec.
    pub fn surviving(&self, tracee: Tracee) -> Self {
        let mut left = self.clone();
        left.0.retain(|fd, _| tracee.proc(format_args!("fd/{fd}")).is_symlink());
        left
    }

    pub fn get(&self, fd: u64) -> Option<Stream> {
        self.0.get(&(fd as u32)).copied()
    }

    /// The stream that writing to `fd` prints on.
    pub fn printed_by(&self, fd: u64) -> Option<Stream> {
        self.get(fd).filter(|&stream| stream != Stream::Input)
    }

    pub fn follow(&mut self, call: &Call, result: i64) {
        let [first, second, third, ..] = call.args.map(|arg| arg as u32);
        let source = match call.syscall() {
            // It frees the descriptor even if it fails.
            Syscall::CLOSE => {
                self.0.remove(&first);
                return;
            }
            _ if result < 0 => return,
            Syscall::CLOSE_RANGE if third & libc::CLOSE_RANGE_CLOEXEC == 0 => {
                return self.0.retain(|fd, _| !(first..=second).contains(fd));
            }
            Syscall::DUP | Syscall::DUP2 | Syscall::DUP3 => Some(first),
            Syscall::FCNTL if matches!(second, g::F_DUPFD | g::F_DUPFD_CLOEXEC) => Some(first),
            Syscall::OPEN | Syscall::OPENAT | Syscall::OPENAT2 | Syscall::CREAT => {
                call.strings.first().and_then(|(_, path)| descriptor_named(path))
            }
            _ => return,
        };
        match source.and_then(|fd| self.get(fd.into())) {
            Some(stream) => self.0.insert(result as u32, stream),
            None => self.0.remove(&(result as u32)),
        };
    }
}

fn descriptor_named(path: &[u8]) -> Option<u32> {
    match path {
        b"/dev/stdin" => Some(0),
        b"/dev/stdout" => Some(1),
        b"/dev/stderr" => Some(2),
        _ => {
            let number = path.strip_prefix(b"/dev/fd/").or_else(|| path.strip_prefix(b"/proc/self/fd/"))?;
            str::from_utf8(number).ok()?.parse().ok()
        }
    }
}
