//! 32-bit calls appear as their x86-64 equivalents.

use std::fs;
use std::os::unix::fs::MetadataExt;

use kverdict_tests::{Scratch, program};
use trace::Arg::Int;
use trace::{Abi, InodeId, Output, Return, Syscall};

use super::stream::{Stream, numbers, text, words};

#[test]
fn numbers_registers_and_structures_are_translated() {
    let scratch = Scratch::new();
    let mut stream = Stream::record(&scratch.command(program("monitor_i386")));
    stream.0.retain(
        |record| matches!(record, trace::Record::Operation(operation) if operation.call.abi == Abi::I386),
    );
    let args = |syscall| &stream.only(syscall).call.args[..];
    const UNCHANGED: i64 = u32::MAX as i64;

    assert_eq!(args(Syscall::MKDIR), [text("d"), Int(0o750)]);
    assert_eq!(args(Syscall::OPENAT), [Int(-100), text("d/f"), Int(0o100_102), Int(0o640)]);
    let lengths: Vec<_> =
        stream.calls(Syscall::FTRUNCATE).iter().map(|call| call.call.args[1].clone()).collect();
    assert_eq!(lengths, [Int((1 << 32) + 5), Int(9)]);
    assert_eq!(args(Syscall::CHOWN), [text("d/f"), Int(UNCHANGED), Int(7)]);
    assert_eq!(args(Syscall::LCHOWN), [text("d/f"), Int(100_000), Int(UNCHANGED)]);
    assert_eq!(args(Syscall::UTIMENSAT)[2], numbers(&[-5, 6, 7, 8]));
    assert_eq!(args(Syscall::SETGROUPS)[1], numbers(&[20, 10]));
    assert_eq!(args(Syscall::SOCKET), [Int(1), Int(1), Int(0)]);
    assert_eq!(args(Syscall::BIND)[1], text("socket"));
    assert_eq!(args(Syscall::EXECVE)[..2], [text("/proc/self/exe"), words(&["again", "word"])]);
    assert_eq!(stream.only(Syscall::EXECVE).ret, Return::Value(0));

    let file = fs::metadata(scratch.join("d/f")).unwrap();
    let inode = InodeId { dev: file.dev(), ino: file.ino() };
    assert_eq!(stream.only(Syscall::OPENAT).witness.unwrap().inode, inode);
    for (syscall, size, gid) in [(Syscall::FSTAT, (1 << 32) + 5, 0), (Syscall::STAT, 9, 7)] {
        let Output::Stat(stat) = stream.only(syscall).output else { panic!("{syscall:?} has no result") };
        assert_eq!(
            (stat.inode, stat.attributes.mode, stat.attributes.gid, stat.size),
            (inode, 0o100_640, gid, size)
        );
    }
    let Output::Entries(listing) = &stream.only(Syscall::GETDENTS).output else { panic!("no entries") };
    let last = &listing.entries[2];
    assert_eq!((&last.name[..], last.ino, last.kind), (&b"f"[..], file.ino(), 8));
}

#[test]
fn a_size_that_a_32_bit_call_cannot_return_raises_no_alarm() {
    let scratch = Scratch::new();
    let recording = scratch.command(program("monitor_i386")).arg("large").scope(scratch.path()).record();
    assert_eq!(recording.only("stat")["ret"], -rustix::io::Errno::OVERFLOW.raw_os_error());
    let report = recording.check();
    report.assert_undetermined(&[("file contents", 1)]).assert_suspects(&[]);
    report.assert_inconclusive(&["less than 90% of the path calls", "less than 90% of the calls in a scope"]);
}
