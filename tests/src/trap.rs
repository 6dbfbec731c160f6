//! A way for a program to bring down its guest's kernel.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::Desk;

/// A program that springs the trap. It needs only the `open` and the `execve`, of a file in no known format.
pub const TRAPPED_PROGRAM: &str = r"umask(0)
open(&AUTO='f\x00', 0x40, 0x40)
mkdir(&AUTO='d\x00', 0755)
execve(&AUTO='f\x00', 0, 0)
";

/// The options of `kverdict vm` for a guest that runs the shell command `action` when a program executes a file in no
/// known format.
///
/// Until Linux 6.14 the kernel then runs modprobe for `binfmt-XXXX` (`search_binary_handler` in fs/exec.c), and a
/// script stands in for that.
pub fn trapped_guest(desk: &Desk, action: &str) -> String {
    let script = desk.join("modprobe");
    fs::write(&script, format!("#!/bin/busybox sh\ncase $3 in binfmt-*) {action} ;; esac\n"))
        .expect("write the script");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).expect("make it executable");
    format!("--kernel 6.12 --include {0} --append sysctl.kernel.modprobe={0}", script.display())
}
