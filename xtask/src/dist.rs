//! `cargo xtask dist`: the tarball and the Debian package.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::host::{self, Profile};
use crate::packages;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Each shell, and where it looks below share/.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/kverdict"),
    ("fish", "fish/vendor_completions.d/kverdict.fish"),
    ("zsh", "zsh/vendor-completions/_kverdict"),
];

/// Builds both in target/dist, and returns their paths.
pub fn build() -> Result<[PathBuf; 2]> {
    packages::ensure(packages::DIST)?;
    let (sh, directory) = (host::shell()?, host::workspace().join("target/dist"));
    sh.remove_path(&directory)?;
    sh.create_dir(&directory)?;
    Ok([tarball(&sh, &directory)?, package(&sh, &directory)?])
}

fn tarball(sh: &Shell, directory: &Path) -> Result<PathBuf> {
    // With a target named, the flag leaves procedural macros alone, which cannot be static.
    let flags = format!("target.{TARGET}.rustflags=['-Ctarget-feature=+crt-static']");
    let build = ["build", "--locked", "--release", "-p", "kverdict", "--target", TARGET, "--config", &flags];
    let (name, stage) = (format!("kverdict-{VERSION}"), sh.create_temp_dir()?);
    lay_out(sh, &host::executable(&host::cargo_messages(&build)?, "kverdict")?, &stage.path().join(&name))?;
    let (stage, archive) = (stage.path(), directory.join(format!("{name}-x86_64-linux.tar.gz")));
    cmd!(sh, "tar -czf {archive} --sort=name --owner=0 --group=0 --numeric-owner -C {stage} {name}").run()?;
    Ok(archive)
}

/// Its binary is dynamic, so that it can load a user's libraries.
fn package(sh: &Shell, directory: &Path) -> Result<PathBuf> {
    let stage = sh.create_temp_dir()?;
    let root = stage.path().join("root");
    lay_out(sh, &host::build_kverdict(Profile::Release)?, &root.join("usr"))?;
    cmd!(sh, "gzip -9nr {root}/usr/share/man").run()?;

    // dpkg-shlibdeps wants to be in a source package.
    sh.write_file(stage.path().join("debian/control"), "")?;
    let _inside = sh.push_dir(stage.path());
    let found = cmd!(sh, "dpkg-shlibdeps -O {root}/usr/bin/kverdict").ignore_stderr().read()?;
    let depends = found.strip_prefix("shlibs:Depends=").context("dpkg-shlibdeps named no library")?;
    let control = format!(
        "Package: kverdict\n\
         Version: {VERSION}\n\
         Architecture: amd64\n\
         Section: devel\n\
         Priority: optional\n\
         Maintainer: The kverdict project\n\
         Depends: {depends}\n\
         Suggests: qemu-system-x86, busybox-static, kmod, e2fsprogs, xfsprogs, btrfs-progs, gdb\n\
         Description: tells whether Linux did what it should have\n \
         kverdict records a program's system calls with eBPF, judges each result\n \
         against a model of Linux's file and credential rules, and names the rule\n \
         that the kernel broke.\n"
    );
    sh.write_file(root.join("DEBIAN/control"), control)?;
    cmd!(sh, "chmod -R u=rwX,go=rX {root}").run()?;
    let package = directory.join(format!("kverdict_{VERSION}_amd64.deb"));
    cmd!(sh, "dpkg-deb --root-owner-group --build {root} {package}").ignore_stdout().run()?;
    Ok(package)
}

/// Puts the binary, its man pages, its completions and the manual below a prefix.
fn lay_out(sh: &Shell, binary: &Path, prefix: &Path) -> Result<()> {
    let (share, manual) = (prefix.join("share"), prefix.join("share/doc/kverdict"));
    cmd!(sh, "install -D --strip {binary} {prefix}/bin/kverdict").run()?;
    cmd!(sh, "{binary} generate man -o {share}/man/man1").run()?;
    for (shell, path) in COMPLETIONS {
        sh.write_file(share.join(path), cmd!(sh, "{binary} generate completions {shell}").output()?.stdout)?;
    }
    sh.create_dir(&manual)?;
    cmd!(sh, "cp -r README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs {manual}").run()?;
    Ok(cmd!(sh, "chmod -R u=rwX,go=rX {prefix}").run()?)
}
