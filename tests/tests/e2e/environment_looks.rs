//! Looks at the live system: each answer was true when the call entered, or there is none.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use kverdict_tests::{Filesystem, Scratch, program};
use monitor_user::environment::{LiveEnvironment, View, now, read_initial, sample_file_clock};
use rustix::time::{ClockId, clock_gettime};
use trace::{
    AclTag, Answer, Environment, Expected, FileFacts, InodeId, LookTarget, Question, Seq, Subject, Tid, Time,
};

/// A call that entered after all earlier changes had settled.
struct Call {
    environment: LiveEnvironment,
    entered: Time,
}

impl Call {
    fn entering() -> Self {
        let view = View::own().unwrap();
        let environment = LiveEnvironment::new(&view, &read_initial(&view, &[], &[]).unwrap());
        let changed = clock_gettime(ClockId::Realtime);
        // Two ticks of the slowest kernel clock are 20 ms.
        thread::sleep(Duration::from_millis(30));
        // In a guest, the clock that stamps files stands still while the other processor waits for its turn.
        while clock_gettime(ClockId::RealtimeCoarse) <= changed {
            thread::sleep(Duration::from_millis(1));
        }
        // In a guest, ticks may fall on whole seconds. Such a ctime counts as that of a filesystem without fractions, and so
        // settles only two seconds later.
        if clock_gettime(ClockId::RealtimeCoarse).tv_nsec % 1_000_000 == 0 {
            thread::sleep(Duration::from_secs(2) - Duration::from_nanos(changed.tv_nsec as u64));
        }
        sample_file_clock();
        Self { environment, entered: now() }
    }

    fn ask(&mut self, subject: Subject, path: impl AsRef<Path>) -> Option<Answer> {
        let path = path.as_ref();
        let is_entry = matches!(subject, Subject::Entry | Subject::EntryAgain);
        self.ask_expecting(subject, path, inode(if is_entry { path.parent().unwrap() } else { path }))
    }

    fn ask_expecting(&mut self, subject: Subject, path: &Path, inode: InodeId) -> Option<Answer> {
        let (path, expected) = (path.as_os_str().as_bytes(), Expected::Inode(inode));
        let place = LookTarget { path, in_task_root: false, expected, in_scope: false };
        let tid = Tid(std::process::id());
        self.environment.ask(&Question {
            seq: Seq(1),
            tid,
            entered: self.entered,
            subject,
            place,
            bytes: &[],
        })
    }

    #[track_caller]
    fn file(&mut self, path: impl AsRef<Path>) -> FileFacts {
        match self.ask(Subject::Entry, path) {
            Some(Answer::File(facts)) => *facts,
            other => panic!("expected a file, found {other:?}"),
        }
    }
}

fn inode(path: &Path) -> InodeId {
    let status = fs::symlink_metadata(path).unwrap();
    InodeId { dev: status.dev(), ino: status.ino() }
}

#[test]
fn only_what_has_not_changed_since_the_call_is_answered() {
    for filesystem in Filesystem::ALL {
        let scratch = Scratch::on(filesystem);
        scratch.prepare("mkdir calm busy; touch calm/kept calm/touched busy/kept busy/removed busy/old");
        let mut call = Call::entering();
        scratch
            .prepare("chmod 600 calm/touched; rm busy/removed; touch busy/added; mv busy/old busy/renamed");

        for kept in ["calm/kept", "busy/kept"].map(|name| scratch.join(name)) {
            let facts = call.file(&kept);
            assert_eq!((facts.inode, facts.attributes.mode), (inode(&kept), 0o100644), "{filesystem:?}");
        }
        let touched = Answer::Changed { inode: inode(&scratch.join("calm/touched")), kind: 0o100000 };
        assert_eq!(call.ask(Subject::Entry, scratch.join("calm/touched")), Some(touched));
        assert_eq!(call.ask(Subject::Entry, scratch.join("calm/none")), Some(Answer::Absent));
        assert!(
            matches!(call.ask(Subject::Names, scratch.join("calm")), Some(Answer::Names(n)) if n.len() == 2)
        );
        assert_eq!(call.ask(Subject::Names, scratch.join("busy")), None);
        for name in ["busy/removed", "busy/added", "busy/old", "busy/renamed"] {
            assert_eq!(call.ask(Subject::Entry, scratch.join(name)), None, "{name} on {filesystem:?}");
            assert_eq!(call.ask(Subject::EntryAgain, scratch.join(name)), Some(Answer::Unsure));
        }
    }
}

#[test]
fn a_path_that_leads_elsewhere_now_has_no_answer() {
    let scratch = Scratch::new();
    scratch.prepare("mkdir a b; touch b/file");
    let (mut call, a) = (Call::entering(), inode(&scratch.join("a")));
    scratch.prepare("rmdir a; mv b a");
    assert_eq!(call.ask_expecting(Subject::Entry, &scratch.join("a/file"), a), None);
}

#[test]
fn an_answer_stands_until_its_operation_is_retired() {
    let scratch = Scratch::new();
    let mut call = Call::entering();
    assert_eq!(call.ask(Subject::Entry, scratch.join("file")), Some(Answer::Absent));
    scratch.prepare("touch file");
    call.environment.retire(Seq(1));
    assert_eq!(call.ask(Subject::Entry, scratch.join("file")), Some(Answer::Absent));
    call.environment.retire(Seq(2));
    assert_eq!(call.ask(Subject::Entry, scratch.join("file")), None);
}

#[test]
fn mount_points_and_pseudo_filesystems_have_no_answer() {
    let scratch = Scratch::new();
    let mut call = Call::entering();
    assert_eq!(call.ask(Subject::Entry, scratch.path()), None);
    assert_eq!(call.ask(Subject::Entry, "/proc/none"), None);
}

#[test]
fn a_second_look_is_unsure_after_a_remount() {
    let scratch = Scratch::new();
    let mut call = Call::entering();
    assert_eq!(call.ask(Subject::EntryAgain, scratch.join("a")), Some(Answer::Absent));
    scratch.prepare("mount --no-mtab -o remount,bind,ro .");
    assert_eq!(call.ask(Subject::EntryAgain, scratch.join("b")), Some(Answer::Unsure));
    call.entered = now();
    assert_eq!(call.ask(Subject::EntryAgain, scratch.join("c")), Some(Answer::Unsure));
}

#[test]
fn looking_sets_no_atime_and_opens_no_fifo() {
    let scratch = Scratch::on(Filesystem::Ext4);
    scratch.prepare("mkdir dir; ln -s target link; echo '#!/bin/sh' >script; mkfifo fifo; touch -ah -d @5 *");
    let mut call = Call::entering();
    assert_eq!(call.file(scratch.join("link")).target.unwrap(), "target");
    assert_eq!(call.ask(Subject::Names, scratch.join("dir")), Some(Answer::Names(Vec::new())));
    let script = Answer::Interpreter { script: true, path: Some("/bin/sh".into()) };
    assert_eq!(call.ask(Subject::Interpreter, scratch.join("script")), Some(script));
    assert_eq!(call.ask(Subject::Interpreter, scratch.join("fifo")), None);
    assert_eq!(scratch.prepare("stat -c %X dir link script fifo"), "5\n5\n5\n5\n");
}

#[test]
fn a_programs_interpreter_is_its_loader_or_none() {
    let scratch = Scratch::new();
    scratch.prepare(&format!(
        "cp /bin/sh dynamic; cp {} static; echo text >text",
        program("print_ids").display()
    ));
    let mut call = Call::entering();
    let loader = Some("/lib64/ld-linux-x86-64.so.2".into());
    let mut ask = |name| call.ask(Subject::Interpreter, scratch.join(name));
    assert_eq!(ask("dynamic"), Some(Answer::Interpreter { script: false, path: loader }));
    assert_eq!(ask("static"), Some(Answer::Interpreter { script: false, path: None }));
    assert_eq!(ask("text"), None);
}

#[test]
fn acls_attributes_and_flags_are_read() {
    use rustix::fs::{IFlags, XattrFlags, ioctl_setflags, setxattr};
    let scratch = Scratch::on(Filesystem::Ext4);
    let (path, file) = (scratch.join("file"), fs::File::create(scratch.join("file")).unwrap());
    let entries = [(1u32, u32::MAX), (2, 77), (4, u32::MAX), (0x10, u32::MAX), (0x20, u32::MAX)];
    let words = [2].into_iter().chain(entries.into_iter().flat_map(|(tag, id)| [tag | 4 << 16, id]));
    let acl: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
    let long = format!("user.{}", "n".repeat(250));
    setxattr(&path, "system.posix_acl_access", &acl, XattrFlags::empty()).unwrap();
    setxattr(&path, &long, b"", XattrFlags::empty()).unwrap();
    ioctl_setflags(&file, rustix::fs::ioctl_getflags(&file).unwrap() | IFlags::APPEND).unwrap();

    let facts = Call::entering().file(&path);
    assert_eq!((facts.acl.len(), facts.acl[1].tag), (5, AclTag::User(77)));
    assert!(facts.append_only && !facts.immutable && facts.xattrs.unwrap().contains(&long.into()));
}

#[test]
fn a_task_that_no_module_confines_has_no_excuse() {
    assert_eq!(Call::entering().ask(Subject::Confinement, "/"), None);
}
