//! The programs and files that the tasks need, and the packages of Debian and Ubuntu that have them.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use self::Sign::{File, Program, Succeeds};
use crate::host;

/// How to tell that a need is met, on any distribution.
#[derive(Clone, Copy)]
enum Sign {
    /// This program is on root's search path.
    Program(&'static str),
    /// This path exists.
    File(&'static str),
    /// This shell command succeeds.
    Succeeds { what: &'static str, command: &'static str },
}

/// Something that a task needs, and its package.
#[derive(Clone, Copy)]
pub struct Need(Sign, &'static str);

/// What builds tests/programs.
const STATIC_C: &[Need] = &[
    Need(Program("cc"), "gcc"),
    Need(
        Succeeds {
            what: "the static C library, libc.a",
            command: r#"test -f "$(cc -print-file-name=libc.a)""#,
        },
        "libc6-dev",
    ),
];

const MKFS: &[Need] = &[
    Need(Program("mkfs.btrfs"), "btrfs-progs"),
    Need(Program("mkfs.ext4"), "e2fsprogs"),
    Need(Program("mkfs.xfs"), "xfsprogs"),
];

const BUSYBOX: Need = Need(
    Succeeds { what: "a static /bin/busybox", command: "test -x /bin/busybox && ! ldd /bin/busybox" },
    "busybox-static",
);

/// The programs that tests run both on the host and in the guests.
const COMMON_TOOLS: &[Need] = &[
    BUSYBOX,
    Need(Program("find"), "findutils"),
    Need(Program("setfacl"), "acl"),
    Need(Program("setfattr"), "attr"),
    Need(Program("pkill"), "procps"),
    Need(Program("setpriv"), "util-linux"),
    Need(Program("strace"), "strace"),
    Need(Program("tar"), "tar"),
];

/// The programs that tests run on the host only.
const HOST_TOOLS: &[Need] = &[
    // The tests name this one, since the first on a user's search path is often a wrapper.
    Need(File("/usr/bin/python3"), "python3"),
    Need(Program("awk"), "mawk"),
    Need(Program("bindfs"), "bindfs"),
    Need(Program("cmp"), "diffutils"),
    Need(Program("dpkg"), "dpkg"),
    Need(Program("gdb"), "gdb"),
    Need(Program("git"), "git"),
    Need(Program("make"), "make"),
    Need(Program("mkfs.erofs"), "erofs-utils"),
    Need(Program("mksquashfs"), "squashfs-tools"),
    Need(Program("rsync"), "rsync"),
    Need(Program("setcap"), "libcap2-bin"),
    Need(Program("sqlite3"), "sqlite3"),
    Need(Program("z3"), "z3"),
];

/// What `kverdict extract` reads. tools/workload/src/extract/targets.rs says where it looks.
const HEADERS: &[Need] = &[
    Need(Program("aarch64-linux-gnu-gcc"), "gcc-aarch64-linux-gnu"),
    Need(
        Succeeds {
            what: "Linux's headers for arm64",
            command: "test -d /usr/aarch64-linux-gnu/include/asm -o -d /usr/arm64-linux-gnu/include/asm",
        },
        "linux-libc-dev-arm64-cross",
    ),
    Need(
        Succeeds {
            what: "Linux's headers for amd64",
            command: "test -d /usr/x86_64-linux-gnu/include/asm -o -d /usr/include/asm",
        },
        "linux-libc-dev-amd64-cross",
    ),
    Need(
        Succeeds {
            what: "Linux's headers for i386",
            command: "test -d /usr/i686-linux-gnu/include/asm -o -d /usr/include/asm",
        },
        "linux-libc-dev-i386-cross",
    ),
];

/// What fetches Debian's kernels and boots them.
const BOOTING: &[Need] = &[
    Need(File(vm::DEBIAN_KEYRING), "debian-archive-keyring"),
    Need(Program("apt-get"), "apt"),
    Need(Program("dpkg-deb"), "dpkg"),
    Need(Program("modprobe"), "kmod"),
    Need(Program("qemu-system-x86_64"), "qemu-system-x86"),
    Need(Program("xzcat"), "xz-utils"),
];

/// For the tests on the running kernel.
pub const TESTS: &[&[Need]] = &[STATIC_C, MKFS, COMMON_TOOLS, HOST_TOOLS, HEADERS];

/// For the tests in the guests.
pub const GUESTS: &[&[Need]] = &[STATIC_C, MKFS, COMMON_TOOLS, BOOTING];

/// For the tests that boot many guests.
pub const SLOW_GUESTS: &[&[Need]] = &[
    MKFS,
    BOOTING,
    &[
        BUSYBOX,
        Need(Program("mkfs.vfat"), "dosfstools"),
        Need(Program("mkfs.ntfs"), "ntfs-3g"),
        Need(Program("getfattr"), "attr"),
    ],
];

/// The peers, and what builds the workload.
pub const BENCHMARKS: &[&[Need]] = &[
    STATIC_C,
    &[
        Need(Program("bpftrace"), "bpftrace"),
        Need(Program("perf"), "linux-perf"),
        Need(Program("strace"), "strace"),
        Need(Program("z3"), "z3"),
    ],
];

/// What it takes to build pjdfstest and give it filesystems.
pub const PJDFSTEST: &[&[Need]] = &[STATIC_C, MKFS, &[Need(File("/usr/include/sys/acl.h"), "libacl1-dev")]];

/// What it takes to run fsx and fio.
pub const EXERCISERS: &[&[Need]] = &[STATIC_C, MKFS, &[Need(Program("fio"), "fio")]];

/// What builds the test programs and libFuzzer, whose build scripts run under clippy too.
pub const LINT: &[&[Need]] = &[STATIC_C, &[Need(Program("c++"), "g++")]];

/// What builds libFuzzer, and makes the samples that the readers' fuzzing starts from.
pub const FUZZING: &[&[Need]] = &[&[Need(Program("c++"), "g++"), BUSYBOX, Need(Program("zstd"), "zstd")]];

/// What strips a binary, and what finds the libraries that it needs.
pub const DIST: &[&[Need]] =
    &[&[Need(Program("strip"), "binutils"), Need(Program("dpkg-shlibdeps"), "dpkg-dev")]];

impl Need {
    fn is_met(self) -> bool {
        match self.0 {
            Program(name) => host::find_program(name).is_some(),
            File(path) => Path::new(path).exists(),
            Succeeds { command, .. } => {
                let mut shell = Command::new("sh");
                shell.args(["-c", command]).stdout(Stdio::null()).stderr(Stdio::null());
                shell.status().is_ok_and(|status| status.success())
            }
        }
    }

    fn line(self) -> String {
        let Self(Program(what) | File(what) | Succeeds { what, .. }, package) = self;
        format!("  {what} (in Debian's package {package})")
    }
}

/// Installs what is missing on Debian, Ubuntu and their derivatives. Elsewhere it fails, and names what is missing.
pub fn ensure(needs: &[&[Need]]) -> Result<()> {
    let mut missing = needs.concat();
    missing.retain(|need| !need.is_met());
    if !missing.is_empty() && Path::new("/etc/debian_version").exists() {
        install(missing.iter().map(|need| need.1))?;
        missing.retain(|need| !need.is_met());
    }
    let mut lines: Vec<_> = missing.into_iter().map(Need::line).collect();
    lines.sort();
    lines.dedup();
    ensure!(lines.is_empty(), "install these, and run this again:\n{}", lines.join("\n"));
    Ok(())
}

fn install<'a>(packages: impl Iterator<Item = &'a str>) -> Result<()> {
    let sh = host::shell()?;
    // One broken third-party source fails the update. If a needed list is missing, the next step says so.
    host::as_root(&sh, "apt-get")?.args(["update", "-qq"]).ignore_status().run()?;
    let apt = host::as_root(&sh, "apt-get")?.env("DEBIAN_FRONTEND", "noninteractive");
    Ok(apt.args(["install", "-qq", "--no-install-recommends"]).args(packages).run()?)
}
