//! Builds the command that runs a guest: QEMU, or `unshare` for the running kernel.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::session::{CHANNELS, Limits, Wiring};
use crate::tool::{BUSYBOX, path_of};
use crate::{Error, Finished};

/// `panic=-1` reboots at once after a panic, which QEMU's `-no-reboot` turns into an exit. `loglevel=5` shows
/// a `WARN` on the console, which `quiet` would not. The timer check is off because it can fail merely
/// because the host is busy.
const KERNEL_OPTIONS: &str = "console=ttyS0 earlyprintk=serial loglevel=5 oops=panic panic=-1 no_timer_check \
                              mitigations=off cryptomgr.notests";

/// QEMU's options for emulation. It uses one thread for all cores: with one for each, a guest that patches
/// its own code, as attaching a tracepoint does, can panic on a breakpoint that is no longer there (seen with
/// QEMU 7.2 and Linux 6.12). Five-level page tables are off because they are slow to emulate. So is
/// `rep movsb`, which the guest would use if it saw ERMS or FSRM.
const EMULATION: [&str; 4] = ["-accel", "tcg,thread=single", "-cpu", "max,la57=off,erms=off,fsrm=off"];

/// How long a guest has to show that KVM can boot it.
const KVM_TRIAL: Duration = Duration::from_secs(15);

/// What executes a guest's instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Accelerator {
    /// KVM if the guest boots with it, and else emulation.
    #[default]
    Auto,
    /// KVM.
    Kvm,
    /// QEMU's emulator.
    Tcg,
}

/// The virtual machine.
#[derive(Clone, Debug)]
pub struct Hardware {
    /// What executes it.
    pub accelerator: Accelerator,
    /// How many processors it has.
    pub cpus: u32,
    /// Its memory.
    pub mebibytes: u64,
    /// More words for the kernel's command line.
    pub kernel_options: Vec<String>,
    /// A file in which to note that KVM does not work, so that it is tried once for each boot of the host.
    pub kvm_note: Option<PathBuf>,
}

impl Default for Hardware {
    fn default() -> Self {
        Self {
            accelerator: Accelerator::Auto,
            cpus: 2,
            mebibytes: 3072,
            kernel_options: vec![],
            kvm_note: None,
        }
    }
}

/// A guest's files.
pub(crate) struct Media<'a> {
    pub archive: &'a File,
    pub disk: Option<File>,
}

impl Hardware {
    /// Boots with the chosen accelerator. For `Auto`, it tries KVM and falls back on emulation. Being able to
    /// open /dev/kvm is not enough, because under some hypervisors a nested guest stops early in its boot.
    pub(crate) fn choose(
        &self,
        limits: Limits,
        mut boot: impl FnMut(Accelerator, Limits) -> Result<Finished, Error>,
    ) -> Result<Finished, Error> {
        if self.accelerator != Accelerator::Auto {
            return boot(self.accelerator, limits);
        }
        let this_boot = fs::read("/proc/sys/kernel/random/boot_id").ok();
        let has_failed = self.kvm_note.as_ref().is_some_and(|note| fs::read(note).ok() == this_boot);
        if has_failed || open_kvm().is_err() {
            return boot(Accelerator::Tcg, limits);
        }
        let accelerated = boot(Accelerator::Kvm, Limits { boot: limits.boot.min(KVM_TRIAL), ..limits })?;
        if accelerated.booted || accelerated.refusal.is_some() {
            return Ok(accelerated);
        }
        let emulated = boot(Accelerator::Tcg, limits)?;
        if let (true, Some(note), Some(this_boot)) = (emulated.booted, &self.kvm_note, this_boot) {
            // An error is ignored: without the note, the next guest merely tries KVM again first.
            let _ =
                fs::create_dir_all(note.parent().unwrap_or(note)).and_then(|()| fs::write(note, this_boot));
        }
        Ok(emulated)
    }

    pub(crate) fn configure(
        &self,
        qemu: &mut Command,
        accelerator: Accelerator,
        image: &Path,
        media: &Media<'_>,
        wiring: &Wiring,
    ) {
        qemu.args(if accelerator == Accelerator::Kvm { ["-accel", "kvm", "-cpu", "max"] } else { EMULATION });
        qemu.args(["-smp", &self.cpus.to_string(), "-m", &self.mebibytes.to_string()]);
        qemu.args(["-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot"]);
        qemu.arg("-kernel").arg(image).arg("-initrd").arg(path_of(media.archive));
        qemu.arg("-append").arg(format!("{KERNEL_OPTIONS} {}", self.kernel_options.join(" ")));
        qemu.args(["-serial", &format!("file:{}", wiring.console.display()), "-device", "virtio-serial-pci"]);
        for (port, path) in CHANNELS.iter().zip(&wiring.channels) {
            qemu.args(["-chardev", &format!("file,id={port},path={}", path.display())]);
            qemu.args(["-device", &format!("virtserialport,chardev={port},name={port}")]);
        }
        if let Some(disk) = &media.disk {
            let drive = format!("file={},format=raw,if=virtio,cache=unsafe", path_of(disk).display());
            qemu.args(["-drive", &drive]);
        }
    }
}

/// Opens /dev/kvm, as QEMU would.
pub fn open_kvm() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/kvm")
}

/// Has `unshare` run scripts/host.sh.
pub(crate) fn isolate(unshare: &mut Command, media: &Media<'_>, wiring: &Wiring) {
    unshare.args(["--mount", "--propagation", "private", "--pid", "--net", "--ipc", "--uts", "--kill-child"]);
    unshare.args([BUSYBOX.program, "sh", "-c", include_str!("scripts/host.sh"), "sh"]);
    unshare.arg(path_of(media.archive)).arg(media.disk.as_ref().map(path_of).unwrap_or_default());
    unshare.args(&wiring.channels);
}
