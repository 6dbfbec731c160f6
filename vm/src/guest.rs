//! A guest and what it gives back.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use crate::initramfs::Initramfs;
use crate::{Error, Kernel, qemu};

/// The guest's shell and basic tools, from Debian's busybox-static.
const BUSYBOX: &str = "/bin/busybox";

/// What a guest will hold. The command runs as root in `/tmp`, with busybox last on its `PATH`.
#[derive(Clone, Debug)]
#[must_use = "nothing boots before `run`"]
pub struct Guest<'a> {
    kernel: &'a Kernel,
    included: Vec<PathBuf>,
    modules: Vec<String>,
    environment: Vec<OsString>,
    time_limit: Duration,
}

impl<'a> Guest<'a> {
    /// A guest with busybox and a time limit of ten minutes.
    pub fn new(kernel: &'a Kernel) -> Self {
        Self {
            kernel,
            included: vec![BUSYBOX.into()],
            modules: vec!["virtio_pci".into(), "virtio_console".into()],
            environment: Vec::new(),
            time_limit: Duration::from_secs(600),
        }
    }

    /// Copies in files and directories of the host, and the libraries of the programs among them.
    pub fn include(mut self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        self.included.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Loads these modules before the command starts, unless they are built in.
    pub fn modules(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.modules.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets a variable for the command.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push([name.as_ref(), value.as_ref()].join(OsStr::new("=")));
        self
    }

    /// Sets the time after which the guest is killed.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Boots the guest and runs `command`, whose output goes to this process's standard output.
    pub fn run(&self, command: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Finished, Error> {
        self.run_with_output(command, &mut std::io::stdout())
    }

    /// Boots the guest and runs `command`, whose standard output and error go to `output` as they come.
    pub fn run_with_output(
        &self,
        command: impl IntoIterator<Item: AsRef<OsStr>>,
        output: &mut (dyn Write + Send),
    ) -> Result<Finished, Error> {
        let command: Vec<OsString> = command.into_iter().map(|word| word.as_ref().into()).collect();
        let directory = tempfile::tempdir().map_err(Error::on(&std::env::temp_dir()))?;
        self.initramfs(&command)?.write(&directory.path().join(qemu::INITRAMFS))?;
        let code = qemu::boot(self.kernel, directory.path(), self.time_limit, output)?;
        let console = directory.path().join(qemu::CONSOLE);
        let console = String::from_utf8_lossy(&fs::read(&console).map_err(Error::on(&console))?).into_owned();
        Ok(Finished { code, console, directory })
    }

    fn initramfs(&self, command: &[OsString]) -> Result<Initramfs, Error> {
        let mut files = Initramfs::default();
        self.included.iter().try_for_each(|path| files.include(path))?;
        files.include_libraries()?;
        for (index, module) in self.kernel.modules(&self.modules)?.into_iter().enumerate() {
            files.make(&format!(".module-{index:03}"), module);
        }
        let words = self.environment.iter().chain(command).map(|word| word.as_bytes());
        let quoted = shlex::bytes::try_join(words).map_err(|_| Error::NulInCommand)?;
        // Called by its path, env looks for the command on PATH; the shell would prefer its own applet.
        files.make(".command", [&b"cd /tmp && exec /.busybox/env "[..], &quoted].concat());
        files.make("init", include_bytes!("init.sh").into());
        Ok(files)
    }
}

/// The result of a guest's command.
#[derive(Debug)]
pub struct Finished {
    /// The exit status, as a shell reports it.
    pub code: u8,
    /// The kernel's warnings and errors.
    pub console: String,
    directory: TempDir,
}

impl Finished {
    /// Copies what the command left in `/out` into `destination`, and nowhere outside it.
    pub fn unpack_into(&self, destination: &Path) -> Result<(), Error> {
        let archive = self.directory.path().join(qemu::RESULTS);
        let archive = File::open(&archive).map_err(Error::on(&archive))?;
        fs::create_dir_all(destination).map_err(Error::on(destination))?;
        let unpack = |entry: std::io::Result<tar::Entry<File>>| entry?.unpack_in(destination).map(drop);
        let unpacked =
            tar::Archive::new(archive).entries().and_then(|mut entries| entries.try_for_each(unpack));
        unpacked.map_err(Error::on(destination))
    }
}
