//! Paths and numbers arrive as the kernel read them, or are marked unreadable.

use kverdict_tests::program;
use rustix::io::Errno;
use trace::{Arg, Record, Return, Syscall};

use super::stream::{Stream, failure, text, words};

#[test]
fn paths_are_exact_at_every_length_and_against_an_unmapped_page() {
    let stream = Stream::of("monitor_long_paths");
    let calls = stream.calls(Syscall::ACCESS);
    let lengths: Vec<usize> = (0..=300).chain(4090..=4100).flat_map(|length| [length; 2]).collect();
    assert_eq!(calls.len(), lengths.len());
    for (call, length) in calls.iter().zip(lengths) {
        let path: Vec<u8> = (0..length.min(4096)).map(|at| (1 + (length + at) % 255) as u8).collect();
        assert_eq!(call.call.args[0], text(path), "at length {length}");
    }
    let bad: Vec<_> =
        stream.calls(Syscall::RMDIR).iter().map(|call| (call.call.args[0].clone(), call.ret)).collect();
    assert_eq!(bad, [Arg::Unreadable, Arg::Null, Arg::Unreadable].map(|arg| (arg, failure(Errno::FAULT))));
}

#[test]
fn input_on_untouched_pages_is_read_at_exit_unless_overwritten() {
    let stream = Stream::of("monitor_cold_input");
    assert_eq!(stream.only(Syscall::MKDIR).call.args[0], text("made"));
    assert_eq!(stream.only(Syscall::RENAME).call.args[..], [text("made"), text("moved")]);
    assert_eq!(stream.only(Syscall::UNLINKAT).call.args[1], Arg::Unreadable);
    assert_eq!(
        stream.calls(Syscall::READLINK).iter().find(|call| call.ret == Return::Value(6)).unwrap().call.args
            [0],
        Arg::Unreadable
    );

    let path = text(program("monitor_cold_input").as_os_str().as_encoded_bytes());
    assert_eq!(
        stream.calls(Syscall::EXECVE)[1].call.args[..],
        [path, words(&["by path", "word"]), Arg::Omitted]
    );
    let relative = stream.only(Syscall::EXECVEAT);
    assert_eq!(relative.call.args[1..3], [text("monitor_cold_input"), words(&["by descriptor", "word"])]);
    assert_eq!(relative.ret, Return::Value(0));
}

#[test]
fn a_path_that_another_thread_rewrites_is_not_believed() {
    let stream = Stream::of("monitor_changed_path");
    let announced = stream.0.iter().find_map(|record| match record {
        Record::InFlight(call) if call.syscall == Syscall::OPEN => Some(&call.args[0]),
        _ => None,
    });
    assert!(announced.is_none_or(|path| *path == text("fifo")));
    assert_eq!(stream.only(Syscall::OPEN).call.args[0], Arg::Unreadable);
    assert_eq!(stream.on("fifo").last().unwrap().call.syscall, Syscall::OPENAT);
}

#[test]
fn numbers_have_the_width_and_sign_that_the_kernel_gives_them() {
    let stream = Stream::of("monitor_numbers");
    assert_eq!(stream.only(Syscall::MKDIRAT).call.args[..], [Arg::Int(-100), text("made"), Arg::Int(0o750)]);
    assert_eq!(stream.only(Syscall::CHOWN).call.args[1..], [Arg::Int(u32::MAX.into()), Arg::Int(7)]);
    // The return from the signal handler must not pass for a second call -1.
    for unknown in [u32::MAX, 400, 100_000] {
        assert_eq!(stream.only(Syscall(unknown)).ret, failure(Errno::NOSYS));
    }
}

#[test]
fn threads_that_preempt_each_other_keep_their_own_paths() {
    let stream = Stream::of("monitor_crowd");
    let calls = stream.calls(Syscall::ACCESS);
    assert_eq!(calls.len(), 8 * 300);
    for (spawn, letter) in stream.spawns().zip(b'a'..) {
        let mut own = calls.iter().filter(|call| call.call.tid == spawn.tid);
        assert!(own.all(|call| call.call.args[0] == text([letter; 3000])));
    }
}
