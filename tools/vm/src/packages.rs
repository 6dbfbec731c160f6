//! Finds out which packages the host lacks to run a guest.

use crate::Filesystem;
use crate::tool::{BUSYBOX, MODPROBE, QEMU, Tool, XZCAT};

/// The Debian packages that this machine lacks for a guest on a filesystem, as far as they are known.
pub fn missing_packages(filesystem: &Filesystem) -> Vec<&'static str> {
    let is_missing = |tool: &Tool| tool.output(|program| program.arg("--version")).is_err();
    let tools = [QEMU, BUSYBOX, MODPROBE, XZCAT].into_iter().filter(is_missing).map(|tool| tool.package);
    tools
        .chain(filesystem.mkfs().filter(|mkfs| mkfs.find().is_none()).and_then(|mkfs| mkfs.package))
        .collect()
}
