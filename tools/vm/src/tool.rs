//! Runs the host's programs, such as QEMU and mkfs, and names the package of one that is missing.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Output};
use std::{env, io};

use support::escape::join_quoted;

use crate::Error;

/// A program, and the Debian package to name when it is missing.
#[derive(Clone, Copy)]
pub struct Tool {
    pub program: &'static str,
    pub package: &'static str,
}

pub const APT_CACHE: Tool = Tool { program: "apt-cache", package: "apt" };
pub const APT_GET: Tool = Tool { program: "apt-get", package: "apt" };
pub const DEPMOD: Tool = Tool { program: "/sbin/depmod", package: "kmod" };
pub const DPKG_DEB: Tool = Tool { program: "dpkg-deb", package: "dpkg" };
pub const LDD: Tool = Tool { program: "ldd", package: "libc-bin" };
pub const MODPROBE: Tool = Tool { program: "/sbin/modprobe", package: "kmod" };
pub const QEMU: Tool = Tool { program: "qemu-system-x86_64", package: "qemu-system-x86" };
pub const UNSHARE: Tool = Tool { program: "unshare", package: "util-linux" };
pub const XZCAT: Tool = Tool { program: "xzcat", package: "xz-utils" };
pub const ZCAT: Tool = Tool { program: "zcat", package: "gzip" };
pub const ZSTDCAT: Tool = Tool { program: "zstdcat", package: "zstd" };

/// The guest's shell and basic tools.
pub const BUSYBOX: Tool = Tool { program: "/bin/busybox", package: "busybox-static" };

/// A path under /proc by which another program can open a file that this process has open. A run can thus use
/// files without names, and leaves nothing behind if it is interrupted.
pub fn path_of(open: &impl AsRawFd) -> PathBuf {
    Path::new("/proc").join(process::id().to_string()).join("fd").join(open.as_raw_fd().to_string())
}

/// An empty file without a name.
pub fn temporary_file() -> Result<File, Error> {
    tempfile::tempfile().map_err(Error::on(&env::temp_dir()))
}

impl Tool {
    /// The program, with its output untranslated.
    pub fn command(self) -> Command {
        let mut command = Command::new(self.program);
        command.env("LC_ALL", "C");
        command
    }

    pub fn missing(self, cause: io::Error) -> Error {
        Error::ToolMissing { program: self.program, package: self.package, cause }
    }

    /// Runs the program and returns its output, whatever its status.
    pub fn output(self, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Output, Error> {
        prepare(&mut self.command()).output().map_err(|cause| self.missing(cause))
    }

    /// Runs the program, which must succeed, and returns its standard output.
    pub fn run(self, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Vec<u8>, Error> {
        output_of(prepare(&mut self.command()), |cause| self.missing(cause))
    }
}

/// Runs a command, which must succeed, and returns its standard output.
pub fn output_of(
    command: &mut Command,
    unstarted: impl FnOnce(io::Error) -> Error,
) -> Result<Vec<u8>, Error> {
    let Output { status, stdout, stderr } = command.output().map_err(unstarted)?;
    if !status.success() {
        // Some, such as mkfs.f2fs, complain on their standard output.
        let output = String::from_utf8_lossy(if stderr.is_empty() { &stdout } else { &stderr }).into_owned();
        let words = [command.get_program()].into_iter().chain(command.get_args());
        return Err(Error::ToolFailed { command: join_quoted(words, " "), output });
    }
    Ok(stdout)
}
