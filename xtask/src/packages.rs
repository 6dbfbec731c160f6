//! The Debian packages that the tasks need.

use anyhow::{Context, Result};
use xshell::cmd;

use crate::host;

/// What it takes to boot a guest, and the programs that tests run there.
pub const GUESTS: &[&str] = &[
    "acl",
    "attr",
    "btrfs-progs",
    "busybox-static",
    "e2fsprogs",
    "gcc",
    "kmod",
    "libc6-dev",
    "qemu-system-x86",
    "strace",
    "xfsprogs",
    "xz-utils",
];

/// The programs that tests run on the host only.
pub const TESTS: &[&str] = &[
    "bindfs",
    "erofs-utils",
    "gcc-aarch64-linux-gnu",
    "gdb",
    "git",
    "linux-libc-dev-amd64-cross",
    "linux-libc-dev-arm64-cross",
    "linux-libc-dev-i386-cross",
    "make",
    "python3",
    "rsync",
    "sqlite3",
    "squashfs-tools",
    "z3",
];

/// The peers, and what builds the workload.
pub const BENCHMARKS: &[&str] = &["bpftrace", "gcc", "libc6-dev", "linux-perf", "strace", "z3"];

/// What it takes to build pjdfstest and give it filesystems.
pub const PJDFSTEST: &[&str] = &["btrfs-progs", "e2fsprogs", "gcc", "libacl1-dev", "libc6-dev", "xfsprogs"];

/// What builds libFuzzer.
pub const FUZZING: &[&str] = &["g++"];

/// What makes the samples that the readers' fuzzing starts from.
pub const FUZZING_SAMPLES: &[&str] = &["busybox-static", "zstd"];

/// What strips a binary, and what finds the libraries that it needs.
pub const DIST: &[&str] = &["binutils", "dpkg-dev"];

/// Installs those of `packages` that are missing.
pub fn ensure(packages: &[&str]) -> Result<()> {
    let sh = host::shell()?;
    let format = "${db:Status-Status} ${Package}\n";
    let known = cmd!(sh, "dpkg-query --show --showformat {format}").read().with_context(|| {
        format!("this task needs Debian 12, from which it installs {}", packages.join(" "))
    })?;
    let installed: Vec<_> = known.lines().filter_map(|line| line.strip_prefix("installed ")).collect();
    let missing: Vec<_> = packages.iter().filter(|package| !installed.contains(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    update_lists()?;
    let apt = host::as_root(&sh, "apt-get")?.env("DEBIAN_FRONTEND", "noninteractive");
    Ok(apt.args(["install", "-qq", "--no-install-recommends"]).args(missing).run()?)
}

/// Fetches the lists of packages, which go stale with each security update.
fn update_lists() -> Result<()> {
    let sh = host::shell()?;
    // One broken third-party source fails the update. If a needed list is missing, the next step says so.
    Ok(host::as_root(&sh, "apt-get")?.args(["update", "-qq"]).ignore_status().run()?)
}

/// Fetches the lists, with that of Debian's security archive, which alone has Linux 6.12. An installed Debian has it
/// among its sources, but one from debootstrap does not.
pub fn update_kernel_lists() -> Result<()> {
    update_lists()?;
    let (sh, format) = (host::shell()?, "$(REPO_URI)");
    let mirror_of = |codename: &str| {
        let filter = format!("Codename: {codename}");
        let mirrors = cmd!(sh, "apt-get indextargets --format {format} {filter} 'Origin: Debian'").read()?;
        anyhow::Ok(mirrors.lines().next().map(|mirror| mirror.trim_end_matches('/').to_owned()))
    };
    let (None, Some(mirror)) = (mirror_of("bookworm-security")?, mirror_of("bookworm")?) else {
        return Ok(());
    };
    let source = format!("deb {mirror}-security bookworm-security main\n");
    host::as_root(&sh, "tee")?.arg("/etc/apt/sources.list.d/bookworm-security.list").stdin(source).run()?;
    update_lists()
}
