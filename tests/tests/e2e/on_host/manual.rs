//! The commands of the manual work as they are written.
//!
//! Each block fenced as `sh` runs, in the order of its page, and each line must succeed unless it ends in
//! `# status N`. Blocks fenced as `sh not-run` take minutes, a kernel tree or the whole machine: a unit test of
//! the command line parses those.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kverdict_tests::{Deviation, Filesystem, Run, Scratch, binary, workspace};

/// What the pages take the reader to have.
const STAGE: &str = r#"
mount -t tmpfs tmpfs /mnt; mkdir /mnt/test /mnt/bin; mount -t tmpfs -o mode=777 tmpfs /mnt/test
script() { printf '#!/bin/sh -e\n%s\n' "$2" >"$1"; chmod +x "$1"; }
script /mnt/bin/sudo 'exec "$@"'
cp "$KVERDICT" /mnt/bin/kverdict
script tests.sh 'cd "$(mktemp -dp /mnt/test)"; mkdir a; ln -s a b; mv a c; rmdir c'
script flaky 'date +%N'
printf 'all:\n\tcp tests.sh built\ninstall: all\n\tcp built /mnt/test\n\tchmod 600 /mnt/test/built\n' >Makefile
"#;

/// Every page, as a path below docs/.
fn pages() -> Vec<PathBuf> {
    let list = |folder: &'static str| {
        let entries = fs::read_dir(workspace().join("docs").join(folder)).unwrap();
        entries.map(move |entry| Path::new(folder).join(entry.unwrap().file_name()))
    };
    ["guide", "reference", "internals"].into_iter().flat_map(list).collect()
}

fn read(page: impl AsRef<Path>) -> String {
    fs::read_to_string(workspace().join("docs").join(page)).unwrap()
}

/// The blocks of a page that are fenced as this language.
fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.filter(|(fence, _)| *fence == language).map(|(_, block)| block).collect()
}

/// Runs a script, and returns all that it printed.
fn run(scratch: &Scratch, script: &str) -> String {
    let lines = script.lines().map(|line| match line.split_once("# status ") {
        Some((command, status)) => {
            format!("ended=0; {command} || ended=$?; test $ended = {}\n", &status[..1])
        }
        None => format!("{line}\n"),
    });
    let path = format!("/mnt/bin:{}", std::env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.args(["-exo", "pipefail", "-c", &lines.collect::<String>()]).current_dir(scratch.path());
    let outcome = bash.env("PATH", path).env("KVERDICT", binary()).env_remove("LD_LIBRARY_PATH").succeeds();
    outcome.stdout + &outcome.stderr
}

fn stage() -> Scratch {
    let scratch = Scratch::new();
    fs::write(scratch.join("known.toml"), Deviation::waivers_on(Filesystem::Tmpfs)).unwrap();
    std::os::unix::fs::symlink(workspace().join("examples"), scratch.join("examples")).unwrap();
    run(&scratch, STAGE);
    scratch
}

/// Runs a page after a script that makes what else it needs, and returns what each block printed.
fn follow(scratch: &Scratch, page: impl AsRef<Path>, preparation: &str) -> Vec<String> {
    run(scratch, preparation);
    let text = read(&page);
    assert!(!blocks(&text, "sh").is_empty(), "{} has nothing to run", page.as_ref().display());
    blocks(&text, "sh").iter().map(|block| run(scratch, block)).collect()
}

#[test]
fn pages_that_need_no_more_than_the_stage() {
    let prepared = ["guide/fuzzing.md", "guide/replay.md", "guide/robustness.md", "guide/tutorial.md"];
    let pages = pages().into_iter().filter(|page| !prepared.iter().any(|name| page.ends_with(name)));
    let pages: Vec<_> = pages.filter(|page| !blocks(&read(page), "sh").is_empty()).collect();
    assert!(pages.len() >= 7, "{pages:?}");
    for page in pages {
        follow(&stage(), page, "");
    }
}

#[test]
fn the_tutorial_finds_the_dropped_sticky_bit_and_reproduces_it() {
    let printed = follow(&stage(), "guide/tutorial.md", "");
    let [_mount, plain, fuse, calls, program, reproducer] = &printed[..] else { panic!("{printed:#?}") };
    assert!(plain.contains("broke no rule of the model"), "{plain}");
    for part in [
        "shows that guard `file_mode` is false",
        "/mnt/fuse/project/shared  directory 1755 0:0",
        "reported directory 0755 0:0",
        "event   mkdir, on fuse",
        " 1 violation,",
    ] {
        assert!(fuse.contains(part), "{part} is not in {fuse}");
    }
    assert!(calls.contains(r#"mkdir("project/shared", 01755) = 0"#), "{calls}");

    let page = read("guide/tutorial.md");
    let shown = blocks(&page, "text").into_iter().find(|block| block.starts_with("# Guard")).unwrap();
    assert!(program.contains(shown), "{program}");
    let modes: Vec<_> = reproducer.split("/new: mode ").skip(1).map(|rest| &rest[..6]).collect();
    assert_eq!(modes, ["041000", "040000"], "{reproducer}");
}

#[test]
fn fuzzing() {
    // The page names one finding, and bindfs has several that a random program may meet first.
    let preparation = r#"bindfs --chmod-ignore /mnt/test /mnt/test
        printf '%s\n' "mkdir(&AUTO='d\x00', 0755)" "chmod(&AUTO='d\x00', 0700)" >start.syz
        kverdict fuzz --corpus corpus --dir /mnt/test --seed 1 --runs 1 start.syz # status 1"#;
    let scratch = stage();
    follow(&scratch, "guide/fuzzing.md", preparation);
    run(&scratch, "umount /mnt/test");
}

#[test]
fn replay() {
    let preparation = r"touch other-input
        printf '#!/usr/bin/python3\nimport time\nfor _ in range(40): time.sleep(0.1)\n' >long; chmod +x long";
    follow(&stage(), "guide/replay.md", preparation);
}

#[test]
fn robustness() {
    let scratch = stage();
    fs::write(scratch.join("mine.toml"), blocks(&read("guide/robustness.md"), "toml")[0]).unwrap();
    let preparation = r"
        echo 'int demo_pack(char *out, long size, int fd, int level) { return size && (*out = 0); }' >demo.c
        echo 'int demo_pack(char *, long, int, int); int main() { return demo_pack(0, 1, 0, 9) + 1; }' >program.c
        cc -shared -fPIC -o libdemo.so demo.c; cc -o program program.c -L. -ldemo -Wl,-rpath,$PWD";
    follow(&scratch, "guide/robustness.md", preparation);
}

#[test]
fn the_steps_of_the_workflow() {
    let text = read("guide/ci.md");
    let steps = blocks(&text, "yaml")[0].lines().filter_map(|line| line.trim().strip_prefix("- run: "));
    let steps: Vec<_> = steps.filter(|step| step.contains("kverdict ")).collect();
    assert_eq!(steps.len(), 3);
    run(&stage(), &format!("SHARD=1\n{}", steps.join("\n")));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = pages().into_iter().map(|page| workspace().join("docs").join(page));
    let anchor = |heading: &str| {
        let kept = |letter: char| letter.is_alphanumeric() || " -_".contains(letter);
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(|letter| !kept(letter), "")
            .replace(' ', "-")
    };
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(|name| workspace().join(name))) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            let is_there = wanted.is_empty() || fs::read_to_string(&target).is_ok_and(has_heading);
            assert!(target.exists() && is_there, "{page:?} links to {link}");
        }
    }
}
