//! How an operation is stored. A field that changes in small steps is stored as the difference from its last
//! value.

use super::columns::{Malformed, Sink, Source};
use super::wire::{Wire, enums, structures};
use crate::{
    Abi, Arg, AtimeRule, Attributes, Call, Cursor, DirEntry, Entries, FileTimes, InodeId, LockReport, Mapped,
    Operation, Output, Pid, Return, Seq, Stat, Syscall, Tid, Time, Timestamp, WatchedFile, Witness,
};

structures! {
    Witness { inode, generation, attributes, created; since 2: watched, immutable, append_only }
    WatchedFile { at, inode, description, flags, mapped, atime }
    Cursor { fd, position, size, appends }
    FileTimes { atime, mtime, ctime }
    LockReport { kind, whence, start, length, pid }
    Stat { inode, attributes, size, mask; since 2: times }
    Attributes { mode, uid, gid, nlink }
    Entries { from, to, entries, cut }
    Pid { 0 }
    Tid { 0 }
    Timestamp { 0, 1 }
    Syscall { 0 }
}

enums! {
    Abi { 0 X86_64, 1 I386 }
    Arg { 0 Int(value), 1 Bytes(text), 2 Numbers(values), 3 Strings(texts), 4 Null, 5 Unreadable, 6 Omitted }
    Return { 0 Value(value), 1 Intercepted(value), 2 Never }
    Output { 0 None, 1 Stat(stat), 2 Bytes(text), 3 Entries(entries), 4 Descriptors(fds), 5 Lock(lock) }
    Mapped { 0 No, 1 Yes, 2 Untold }
    AtimeRule { 0 Relative, 1 Always, 2 Never }
}

impl Operation {
    /// One to read another into.
    pub(super) fn blank() -> Self {
        Self {
            seq: Seq(0),
            call: Call::blank(),
            exited: Time(0),
            ret: Return::Never,
            output: Output::None,
            witness: None,
            credentials: None,
            after: Box::default(),
        }
    }

    /// Reads another in its place. An operation is large, and moving one takes as long as decoding it.
    #[inline]
    pub(super) fn overwrite(&mut self, source: &mut Source) -> Result<(), Malformed> {
        let Self { seq, call, exited, ret, output, witness, credentials, after } = self;
        *seq = Wire::get(source)?;
        call.overwrite(source)?;
        *exited = Wire::get(source)?;
        *ret = Wire::get(source)?;
        *output = Wire::get(source)?;
        *witness = Wire::get(source)?;
        *credentials = Wire::get(source)?;
        *after = if source.version >= 2 { Wire::get(source)? } else { Box::default() };
        Ok(())
    }
}

impl Wire for Operation {
    #[inline]
    fn put(&self, sink: &mut Sink) {
        let Self { seq, call, exited, ret, output, witness, credentials, after } = self;
        seq.put(sink);
        call.put(sink);
        exited.put(sink);
        ret.put(sink);
        output.put(sink);
        witness.put(sink);
        credentials.put(sink);
        after.put(sink);
    }

    fn get(source: &mut Source) -> Result<Self, Malformed> {
        let mut operation = Self::blank();
        operation.overwrite(source).map(|()| operation)
    }
}

impl Call {
    pub(super) fn blank() -> Self {
        let (pid, tid, abi, args, watched) = Default::default();
        Self { pid, tid, syscall: Syscall(0), abi, entered: Time(0), args, watched }
    }

    /// Reads another in its place.
    #[inline]
    pub(super) fn overwrite(&mut self, source: &mut Source) -> Result<(), Malformed> {
        let Self { pid, tid, syscall, abi, entered, args, watched } = self;
        if let Some(task) = Wire::get(source)? {
            source.previous.task = task;
        }
        (*pid, *tid) = source.previous.task;
        (*syscall, *abi, *entered) = (Wire::get(source)?, Wire::get(source)?, Wire::get(source)?);
        args.clear();
        for _ in 0..source.number()? {
            args.try_push(Wire::get(source)?).map_err(|_| Malformed)?;
        }
        *watched = if source.version >= 2 { Wire::get(source)? } else { Box::default() };
        Ok(())
    }
}

impl Wire for Call {
    #[inline]
    fn put(&self, sink: &mut Sink) {
        let task = (self.pid, self.tid);
        (task != sink.previous.task).then_some(task).put(sink);
        sink.previous.task = task;
        self.syscall.put(sink);
        self.abi.put(sink);
        self.entered.put(sink);
        self.args.put(sink);
        self.watched.put(sink);
    }

    fn get(source: &mut Source) -> Result<Self, Malformed> {
        let mut call = Self::blank();
        call.overwrite(source).map(|()| call)
    }
}

impl Wire for Seq {
    #[inline]
    fn put(&self, sink: &mut Sink) {
        sink.signed(self.0.wrapping_sub(sink.previous.seq) as i64);
        sink.previous.seq = self.0;
    }

    #[inline]
    fn get(source: &mut Source) -> Result<Self, Malformed> {
        let step = source.signed()?;
        Ok(Self(advance(&mut source.previous.seq, step)))
    }
}

impl Wire for Time {
    #[inline]
    fn put(&self, sink: &mut Sink) {
        sink.time(self.0);
    }

    #[inline]
    fn get(source: &mut Source) -> Result<Self, Malformed> {
        source.time().map(Self)
    }
}

impl Wire for InodeId {
    #[inline]
    fn put(&self, sink: &mut Sink) {
        sink.signed(self.dev.wrapping_sub(sink.previous.dev) as i64);
        sink.previous.dev = self.dev;
        put_ino(self.ino, sink);
    }

    #[inline]
    fn get(source: &mut Source) -> Result<Self, Malformed> {
        let step = source.signed()?;
        Ok(Self { dev: advance(&mut source.previous.dev, step), ino: get_ino(source)? })
    }
}

impl Wire for DirEntry {
    fn put(&self, sink: &mut Sink) {
        put_ino(self.ino, sink);
        self.kind.put(sink);
        self.name.put(sink);
        self.next.put(sink);
    }

    fn get(source: &mut Source) -> Result<Self, Malformed> {
        let (ino, kind, name) = (get_ino(source)?, Wire::get(source)?, Wire::get(source)?);
        Ok(Self { ino, kind, name, next: if source.version >= 2 { Wire::get(source)? } else { 0 } })
    }
}

#[inline]
fn put_ino(ino: u64, sink: &mut Sink) {
    sink.signed(ino.wrapping_sub(sink.previous.ino) as i64);
    sink.previous.ino = ino;
}

#[inline]
fn get_ino(source: &mut Source) -> Result<u64, Malformed> {
    let step = source.signed()?;
    Ok(advance(&mut source.previous.ino, step))
}

#[inline]
fn advance(previous: &mut u64, step: i64) -> u64 {
    *previous = previous.wrapping_add(step as u64);
    *previous
}
