//! Structures, outputs and unusual returns.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use kverdict_tests::{Filesystem, Scratch, Target, program};
use trace::{AclEntry, Arg, Effect, Entries, InodeId, Output, Return, Syscall};

use super::stream::{Stream, numbers, text};

/// More than one 32 KiB buffer holds.
const ENTRIES: usize = 1500;

fn outputs() -> (Scratch, Stream) {
    let scratch = Scratch::on(Filesystem::Ext4);
    fs::create_dir(scratch.join("many")).unwrap();
    (0..ENTRIES).for_each(|name| fs::write(scratch.join(format!("many/{name}")), "").unwrap());
    let stream = Stream::record(&scratch.command(program("monitor_outputs")).env("NOTE", "secret variable"));
    (scratch, stream)
}

#[test]
fn structures_and_outputs_are_decoded_and_contents_are_left_out() {
    let (scratch, stream) = outputs();
    let args = |syscall| &stream.only(syscall).call.args;
    let output = |syscall| &stream.only(syscall).output;
    assert_eq!(args(Syscall::OPENAT2)[2], numbers(&[0o102, 0o600, 8]));
    assert_eq!(args(Syscall::UTIMENSAT)[1..3], [Arg::Null, numbers(&[1, 2, 3, 4])]);
    assert_eq!(args(Syscall::MOUNT_SETATTR)[3], numbers(&[1, 2, 1 << 18]));
    assert_eq!(args(Syscall::NEWFSTATAT)[1], text(""));

    let file = fs::metadata(scratch.join("f")).unwrap();
    for syscall in [Syscall::STATX, Syscall::NEWFSTATAT] {
        let Output::Stat(stat) = output(syscall) else { panic!("{syscall:?} has no result") };
        assert_eq!(stat.inode, InodeId { dev: file.dev(), ino: file.ino() });
        assert_eq!((stat.attributes.mode, stat.attributes.nlink, stat.size), (0o100_600, 1, 14));
    }
    assert_eq!(*output(Syscall::READLINKAT), Output::Bytes(b"\xff ta"[..].into()));
    assert_eq!(*output(Syscall::PIPE2), Output::Descriptors([4, 5].into()));
    assert_eq!(*output(Syscall::SOCKETPAIR), Output::Descriptors([6, 7].into()));

    let Arg::Bytes(acl) = &args(Syscall::FSETXATTR)[2] else { panic!("the ACL is missing") };
    assert_eq!(AclEntry::parse_all(acl).unwrap().len(), 5);
    assert_eq!(*output(Syscall::FGETXATTR), Output::Bytes(acl.clone()));
    let Output::Bytes(names) = output(Syscall::LISTXATTR) else { panic!("the names are missing") };
    assert!(names.split(|&byte| byte == 0).any(|name| name == b"user.note"));
    assert!(!format!("{:?}", stream.0).contains("secret"));

    // Of each pair, only the first is not harmless.
    assert_eq!(args(Syscall::RECVMSG)[1], numbers(&[24]));
    assert_eq!(args(Syscall::SETRLIMIT)[1], numbers(&[100, 200]));
    assert_eq!(args(Syscall::IOCTL)[1], Arg::Int(0x5451));
    assert_eq!(stream.only(Syscall::FCNTL).ret, Return::Value(50));
    assert!(stream.calls(Syscall::WRITE).is_empty());
}

#[test]
fn listings_carry_their_entries_and_positions() {
    let (_scratch, stream) = outputs();
    let entries = |output: &Output| -> Entries {
        let Output::Entries(entries) = output else { panic!("no entries") };
        (**entries).clone()
    };
    let pass: Vec<_> = stream.calls(Syscall::GETDENTS64).iter().map(|call| entries(&call.output)).collect();
    assert_eq!((pass.len(), pass[0].from), (3, 0));
    assert!(pass.windows(2).all(|pair| pair[0].to == pair[1].from && pair[0].to != pair[0].from));
    assert!(pass.iter().all(|part| !part.cut));
    let names: BTreeSet<_> =
        pass.iter().flat_map(|part| &part.entries).map(|entry| entry.name.to_vec()).collect();
    let expected = (0..ENTRIES).map(|name| name.to_string()).chain([".".into(), "..".into()]);
    assert_eq!(names, expected.map(String::into_bytes).collect());

    let large = entries(&stream.only(Syscall::GETDENTS).output);
    assert!(large.cut && large.from == 0);
    assert_eq!(large.entries[..1000], pass[0].entries[..1000]);
}

#[test]
fn credentials_follow_the_calls_that_change_them() {
    let (_scratch, stream) = outputs();
    assert_eq!(stream.only(Syscall::SETGROUPS).call.args[1], numbers(&[30, 10, 20]));
    let capset = &stream.only(Syscall::CAPSET).call.args;
    assert_eq!(capset[..], [numbers(&[0x2008_0522, 0]), numbers(&[0x80, 2 << 32 | 0x81, 1])]);
    let last = stream.only(Syscall::SETFSUID).credentials.as_ref().unwrap();
    assert_eq!((last.uids, last.gids), ([0, 0, 0, 9], [4, 5, 6, 5]));
    assert_eq!(last.groups, Some(vec![10, 20, 30]));
    assert_eq!(
        (last.effective, last.permitted, last.inheritable, last.ambient),
        (0x80, 2 << 32 | 0x81, 1, 0)
    );
    assert!(!last.namespaced && !last.no_new_privs);

    let scratch = Scratch::new();
    let confined = Stream::record(
        &scratch.shell("exec setpriv --no-new-privs --securebits +noroot unshare --user true"),
    );
    let after = |syscall| confined.calls(syscall).last().unwrap().credentials.clone().unwrap();
    assert!(after(Syscall::UNSHARE).namespaced && after(Syscall::UNSHARE).no_new_privs);
    let execs = confined.calls(Syscall::EXECVE).into_iter().filter(|exec| exec.ret == Return::Value(0));
    // A new user namespace clears them again.
    assert!(execs.map(|exec| exec.credentials.as_ref().unwrap().securebits).eq([0, 0, 1, 0]));
}

#[test]
fn a_call_that_seccomp_answers_is_marked_as_never_run() {
    let stream = Stream::of("monitor_seccomp");
    let returns: Vec<_> = stream.on("never").iter().map(|call| call.ret).collect();
    assert_eq!(returns, [Return::Intercepted(0), Return::Intercepted(-1), Return::Value(-2)]);
}

#[test]
fn a_restarted_call_appears_twice() {
    let stream = Stream::of("monitor_restart");
    let returns: Vec<_> = stream.calls(Syscall::OPEN).iter().map(|call| call.ret).collect();
    assert_eq!(returns, [Return::Value(-512), Return::Value(4)]);
}

#[test]
fn io_uring_is_recorded_although_its_work_is_not() {
    let stream = Stream::of("monitor_numbers");
    assert_eq!(stream.only(Syscall::IO_URING_ENTER).call.effect(), Effect::Invalidates);
}

#[test]
fn the_probes_log_only_when_asked() {
    let scratch = Scratch::new();
    let logs = |target: Target<'_>| target.record().outcome.stderr.contains("made task");
    assert!(logs(scratch.shell("(:); :").options(["-v"])));
    assert!(!logs(scratch.shell("(:); :")));
}
