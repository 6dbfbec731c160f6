//! What the other tests take for granted.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use kverdict_tests::{Filesystem, Run, Scratch, USER, program};

#[test]
fn each_scratch_is_of_its_kind_and_holds_only_what_was_put_there() {
    // The magic numbers of <linux/magic.h>.
    let magics = ["1021994", "ef53", "58465342", "9123683e", "794c7630"];
    for (filesystem, magic) in Filesystem::ALL.into_iter().zip(magics) {
        let scratch = Scratch::holding(filesystem, |root| fs::write(root.join("given"), "").unwrap());
        assert_eq!(scratch.prepare("stat -f -c %t .; ls -A"), format!("{magic}\ngiven\n"));
    }
}

#[test]
fn an_unprivileged_user_reaches_the_scratch_and_the_programs() {
    let scratch = Scratch::new();
    let script = format!("{} >ids", program("print_ids").display());
    Command::new("sh").args(["-c", &script]).current_dir(scratch.path()).uid(USER).gid(USER).succeeds();
    assert_eq!(fs::read_to_string(scratch.join("ids")).unwrap(), "65534:65534\n");
}

#[test]
fn a_scratch_is_hidden_from_other_threads() {
    let scratch = std::thread::spawn(Scratch::new).join().unwrap();
    assert!(!scratch.path().exists());
}
