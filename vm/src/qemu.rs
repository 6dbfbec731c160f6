//! Runs the emulator.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::tool::QEMU;
use crate::{Error, Kernel};

/// The files of a run, in its directory.
pub const INITRAMFS: &str = "initramfs";
pub const CONSOLE: &str = "console";
pub const RESULTS: &str = "results";
pub const CODE: &str = "code";
const COMPLAINTS: &str = "complaints";

/// `panic=-1` reboots at once, which `-no-reboot` turns into an exit. The timer check can fail on a
/// host that is only busy.
const KERNEL_OPTIONS: &str = "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off cryptomgr.notests";

/// Boots `kernel` with the files in `directory`, copies the command's output as it comes, and returns the
/// command's exit status.
pub fn boot(
    kernel: &Kernel,
    directory: &Path,
    limit: Duration,
    output: &mut (dyn Write + Send),
) -> Result<u8, Error> {
    let complaints = directory.join(COMPLAINTS);
    let image = std::path::absolute(kernel.image()).map_err(Error::on(&kernel.image()))?;
    let mut qemu = command(&image);
    qemu.current_dir(directory).stdin(Stdio::null()).stdout(Stdio::piped());
    qemu.stderr(File::create(&complaints).map_err(Error::on(&complaints))?);
    let mut child = qemu.spawn().map_err(|cause| QEMU.missing(cause))?;
    let mut pipe = child.stdout.take().expect("stdout is piped");
    let status = thread::scope(|scope| {
        // If the reader is gone the guest still runs to its end, and its status still counts.
        scope.spawn(move || io::copy(&mut pipe, output).or_else(|_| io::copy(&mut pipe, &mut io::sink())));
        let status = child.wait_timeout(limit);
        child.kill().and_then(|()| child.wait()).and(status)
    });

    let text =
        |name| String::from_utf8_lossy(&fs::read(directory.join(name)).unwrap_or_default()).into_owned();
    match status.map_err(Error::on(directory))? {
        None => Err(Error::TimedOut { limit, console: last_lines(&text(CONSOLE)) }),
        Some(status) if !status.success() => {
            Err(Error::ToolFailed { command: format!("{qemu:?}"), output: text(COMPLAINTS) })
        }
        Some(_) => text(CODE).trim().parse().map_err(|_| Error::Died { console: last_lines(&text(CONSOLE)) }),
    }
}

fn command(image: &Path) -> Command {
    let mut qemu = QEMU.command();
    // With a thread for each core, a guest that patches its own code, as attaching a tracepoint does, can
    // panic on a breakpoint that is no longer there (seen with QEMU 7.2 and Linux 6.12).
    qemu.args(["-accel", "tcg,thread=single", "-cpu", "max", "-smp", "2", "-m", "3072"]);
    qemu.args(["-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot"]);
    qemu.arg("-kernel").arg(image).args(["-initrd", INITRAMFS, "-append", KERNEL_OPTIONS]);
    qemu.args(["-serial", &format!("file:{CONSOLE}"), "-device", "virtio-serial-pci"]);
    for (port, file) in [("output", "/dev/stdout"), (RESULTS, RESULTS), (CODE, CODE)] {
        qemu.args(["-chardev", &format!("file,id={port},path={file}")]);
        qemu.args(["-device", &format!("virtserialport,chardev={port},name={port}")]);
    }
    qemu
}

fn last_lines(console: &str) -> String {
    let lines: Vec<_> = console.lines().collect();
    lines[lines.len().saturating_sub(60)..].join("\n")
}
