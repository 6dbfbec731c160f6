//! A witness shows what `stat` shows.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use kverdict_tests::{Filesystem, Scratch, program};
use trace::{InodeId, Output, Syscall};

use super::stream::Stream;

const DIRECTORY: u32 = 0o040_000;

fn fill(root: &Path) {
    fs::write(root.join("old"), "content").unwrap();
    fs::write(root.join("linked"), "").unwrap();
    fs::hard_link(root.join("linked"), root.join("other name")).unwrap();
    symlink("old", root.join("link")).unwrap();
    fs::create_dir(root.join("directory")).unwrap();
    fs::copy(program("print_ids"), root.join("program")).unwrap();
}

fn witnesses_agree_with_stat(filesystem: Filesystem) {
    let scratch = Scratch::holding(filesystem, fill);
    let stream = Stream::record(&scratch.command(program("monitor_witnesses")));
    let operations: Vec<_> = stream.operations().collect();
    let pairs: Vec<_> = operations.windows(2).filter(|pair| pair[1].call.syscall == Syscall::FSTAT).collect();
    assert_eq!(pairs.len(), 78);
    for pair in pairs {
        // The link count of a lower file with several names is out of the probes' reach.
        if filesystem == Filesystem::Overlay && pair[0].seq == stream.on("linked")[0].seq {
            assert_eq!(pair[0].witness, None);
            continue;
        }
        let (Some(mut witness), Output::Stat(stat)) = (pair[0].witness, &pair[1].output) else {
            panic!("{pair:#?}")
        };
        // overlayfs keeps no link count for a directory.
        if filesystem == Filesystem::Overlay && stat.attributes.mode & DIRECTORY != 0 {
            witness.attributes.nlink = stat.attributes.nlink;
        }
        assert_eq!((witness.inode, witness.attributes), (stat.inode, stat.attributes), "{pair:#?}");
    }
    let opens = stream.on("new").into_iter().filter_map(|call| call.witness);
    assert!(opens.map(|witness| witness.created).eq([true, false].repeat(35)));

    let stream = Stream::record(&scratch.command("./program"));
    let file = fs::metadata(scratch.join("program")).unwrap();
    assert_eq!(
        stream.only(Syscall::EXECVE).witness.unwrap().inode,
        InodeId { dev: file.dev(), ino: file.ino() }
    );

    // A freed inode number may come back at once, but not with its generation.
    let stream = Stream::record(&scratch.shell("for round in 1 2 3 4 5; do : > again; rm again; done"));
    let created = stream.on("again").into_iter().filter_map(|call| call.witness);
    assert_eq!(created.map(|witness| (witness.inode, witness.generation)).collect::<HashSet<_>>().len(), 5);
}

#[test]
fn on_tmpfs() {
    witnesses_agree_with_stat(Filesystem::Tmpfs);
}

#[test]
fn on_ext4() {
    witnesses_agree_with_stat(Filesystem::Ext4);
}

#[test]
fn on_xfs() {
    witnesses_agree_with_stat(Filesystem::Xfs);
}

#[test]
fn on_btrfs() {
    witnesses_agree_with_stat(Filesystem::Btrfs);
}

#[test]
fn on_overlay() {
    witnesses_agree_with_stat(Filesystem::Overlay);
}

#[test]
fn an_overlay_of_two_filesystems_gives_a_true_identity_or_none() {
    for (xino, witnessed) in [("on", true), ("off", false)] {
        let scratch = Scratch::on(Filesystem::Ext4);
        scratch.prepare(&format!(
            "mkdir lower upper work merged; mount -t tmpfs tmpfs lower; : > lower/old
             mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,xino={xino} overlay merged"
        ));
        let stream = Stream::record(&scratch.shell("cd merged; : < old; : > old; : > new"));
        for name in ["old", "new"] {
            let file = fs::metadata(scratch.join("merged").join(name)).unwrap();
            let expected = witnessed.then(|| InodeId { dev: file.dev(), ino: file.ino() });
            assert!(!stream.on(name).is_empty());
            for open in stream.on(name) {
                assert_eq!(open.witness.map(|witness| witness.inode), expected, "{name} with xino={xino}");
            }
        }
    }
}
