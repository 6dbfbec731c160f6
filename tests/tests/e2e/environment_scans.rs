//! What is read before a command starts.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kverdict_tests::{Filesystem, Report, Run, Scratch, binary};
use monitor_user::environment::{Traced, View, opening_scan, read_initial, read_running};
use trace::{Bytes, Dialect, Listing, Pid};

fn bytes(path: &Path) -> Bytes {
    Bytes::copy_from_slice(path.as_os_str().as_bytes())
}

fn view() -> View {
    View::own().unwrap()
}

fn scan(command: &[&str], cwd: &Path, scopes: &[PathBuf]) -> Vec<Listing> {
    let command: Vec<_> = command.iter().map(OsString::from).collect();
    let traced = Traced { cwd: Some(cwd.as_os_str().as_bytes()), ..Traced::default() };
    opening_scan(&view(), &read_initial(&view(), &command, scopes).unwrap(), traced)
        .map(Result::unwrap)
        .collect()
}

fn find(listings: &[Listing], path: impl AsRef<Path>) -> Option<&Listing> {
    listings.iter().find(|listing| listing.path == bytes(path.as_ref()))
}

#[test]
fn the_working_directory_and_named_directories_are_read_and_no_others() {
    let scratch = Scratch::new();
    scratch.prepare("mkdir -p cwd/sub named/sub option other; touch named/sub/file");
    let listings = scan(&["sh", "-c", "rm -r ../named; x --dir=../option"], &scratch.join("cwd"), &[]);
    for name in ["cwd", "cwd/sub", "named", "named/sub", "option"] {
        let listing = find(&listings, scratch.join(name)).unwrap_or_else(|| panic!("{name} is missing"));
        assert!(listing.complete && listing.entries.iter().all(|(_, facts)| facts.is_some()), "{listing:?}");
    }
    assert_eq!(find(&listings, scratch.join("other")), None);
}

/// Linux 6.1 refuses a new thread while another that shares its directories tries an exec, and the header's tests try some.
#[test]
fn threads_can_be_made_while_the_header_is_read() {
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| (0..3000).for_each(|_| _ = read_initial(&view(), &[], &[]).unwrap()));
        while !reader.is_finished() {
            std::thread::Builder::new().spawn(|| ()).unwrap().join().unwrap();
        }
    });
}

#[test]
fn every_listing_follows_that_of_its_parent_which_names_it() {
    let scratch = Scratch::new();
    scratch.prepare("mkdir -p a/b/c");
    let listings = scan(&["true"], &scratch.join("a/b"), &[]);
    assert_eq!(listings[0].path, "/");
    for (index, listing) in listings.iter().enumerate().skip(1) {
        let path = Path::new(std::ffi::OsStr::from_bytes(&listing.path));
        let parent = find(&listings[..index], path.parent().unwrap()).unwrap_or_else(|| panic!("{path:?}"));
        assert!(parent.entries.iter().any(|(name, _)| name == path.file_name().unwrap().as_bytes()));
    }
    assert!(!find(&listings, scratch.join("a")).unwrap().complete);
}

#[test]
fn a_scope_with_more_open_branches_than_the_scan_keeps_descriptors_is_read_whole() {
    let scratch = Scratch::new();
    scratch.prepare("for level in $(seq 150); do mkdir a b; touch b/$level; cd a; done");
    let listings = scan(&["true"], Path::new("/proc"), &[scratch.path().into()]);
    for level in 1..=150 {
        let listing = find(&listings, scratch.join("a/".repeat(level - 1) + "b")).unwrap();
        assert_eq!(Vec::from_iter(listing.entries.iter().map(|entry| entry.0.clone())), [level.to_string()]);
    }
}

#[test]
fn a_scope_is_read_whole_beyond_path_max_and_across_mounts() {
    let scratch = Scratch::new();
    scratch.prepare(
        "name=$(printf %0250d 0); mkdir -p mounted $name; mount --no-mtab -t tmpfs none mounted; mkdir mounted/in
         for level in $(seq 20); do mkdir up; mv $name up; mv up $name; done",
    );
    let listings = scan(&["true"], Path::new("/proc"), &[scratch.path().into()]);
    assert_eq!(listings.iter().filter(|listing| listing.path.ends_with(b"0000")).count(), 21);
    assert!(find(&listings, scratch.join("mounted/in")).is_some());
    assert_eq!(find(&listings, scratch.path()).unwrap().entries[1], ("mounted".into(), None));
}

#[test]
fn a_working_directory_past_the_bound_is_not_called_complete_on_host() {
    let scratch = Scratch::new();
    scratch.prepare("seq 41000 | xargs touch");
    let listings = scan(&["true"], scratch.path(), &[]);
    assert!(!find(&listings, scratch.path()).unwrap().complete);
}

#[test]
fn exactly_one_mount_has_no_parent() {
    let mounts = read_initial(&view(), &[], &[]).unwrap().mounts;
    let orphans = mounts.iter().filter(|mount| mounts.iter().all(|other| other.id != mount.parent));
    assert_eq!(orphans.map(|mount| &mount.point).collect::<Vec<_>>(), ["/"]);
}

#[test]
fn in_a_chroot_the_root_mount_is_made_up_and_calls_on_it_are_judged_on_host() {
    let scratch = Scratch::on(Filesystem::Ext4);
    let setup = "mkdir jail; cd jail; for name in usr proc sys; do mkdir $name; mount --no-mtab --rbind /$name $name; done
                 ln -s usr/bin usr/lib usr/lib64 .";
    scratch.prepare(&format!("{setup}; cp {} kverdict", binary().display()));
    let mut check = Command::new("chroot");
    check
        .arg(scratch.join("jail"))
        .args("/kverdict check --format json -o /report -- mkdir /made".split(' '));
    let report = Report::read(&scratch.join("jail/report"), check.outcome());
    assert_eq!(report.assert_conforms().json["by_op"]["mkdir"]["judged"], 1, "{report}");
}

#[test]
fn calibration_settles_every_dialect() {
    let (tmpfs, ext4) = (Scratch::new(), Scratch::on(Filesystem::Ext4));
    let dialects = read_initial(&view(), &[], &[]).unwrap().dialects;
    let set = |path| rustix::fs::setxattr(path, "user.a", b"", rustix::fs::XattrFlags::empty());
    UnixListener::bind(ext4.join("socket")).unwrap();
    assert_eq!(dialects.len(), 16, "{dialects:?}");
    assert!(dialects.contains(&(Dialect::TmpfsUserXattrs, set(tmpfs.join(".")).is_ok())), "{dialects:?}");
    assert!(
        dialects.contains(&(Dialect::SocketUserXattrs, set(ext4.join("socket")).is_ok())),
        "{dialects:?}"
    );
}

#[test]
fn a_task_is_read_with_the_paths_that_its_descriptors_still_have() {
    let scratch = Scratch::new();
    let script = "umask 27; ulimit -n 99; exec 3>>kept 4>gone; rm gone; touch 'gone (deleted)'; echo; read x";
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(scratch.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut shell = shell.spawn().unwrap();
    std::io::Read::read_exact(shell.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let task = read_running(&view(), Pid(shell.id())).remove(0);
    shell.wait().unwrap();

    assert_eq!((task.umask, task.descriptor_limit, task.cwd), (0o27, 99, Some(bytes(scratch.path()))));
    let descriptor = |fd| task.descriptors.iter().find(|descriptor| descriptor.fd == fd).unwrap();
    assert_eq!((&descriptor(0).path, &descriptor(4).path), (&None, &None));
    assert_eq!(
        (descriptor(3).path.clone(), descriptor(3).flags & 0o2003),
        (Some(bytes(&scratch.join("kept"))), 0o2001)
    );
}
