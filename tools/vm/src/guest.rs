//! Builds a guest from its files, modules and command, and runs it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use crate::initramfs::Initramfs;
use crate::machine::{Media, isolate};
use crate::returns::{Delivery, Return, Returns, write_plainly};
use crate::session::{Limits, supervise};
use crate::tool::{BUSYBOX, QEMU, UNSHARE};
use crate::{Error, Filesystem, Finished, Hardware, Kernel, Streams, programs};

/// Where a guest's command starts: the root of a new filesystem, with mode 0777.
pub const SCRATCH: &str = "/scratch";

/// A guest's command that unmounts [`SCRATCH`] and mounts it again, unless it is a tmpfs.
pub const REMOUNT: &str = "/.kverdict/remount";

/// The directories on every guest's `PATH`, after any that were [added](Guest::search).
pub const SEARCHED: [&str; 6] = ["/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", LAST_SEARCHED];

/// The last directory on a guest's `PATH`. It holds busybox's programs.
pub const LAST_SEARCHED: &str = "/.busybox";

/// The directories that a guest mounts over.
const RESERVED: [&str; 4] = ["/dev", "/proc", "/sys", SCRATCH];

/// Whether this absolute path is under a directory that the guest mounts over, so that a file copied there
/// would be hidden.
pub fn is_reserved(path: &Path) -> bool {
    RESERVED.iter().any(|directory| path.starts_with(directory))
}

/// What a guest will hold. Its command runs as root, with busybox last on its `PATH`.
#[derive(Clone, Debug)]
pub struct Guest<'a> {
    kernel: &'a Kernel,
    hardware: Hardware,
    filesystem: Filesystem,
    included: Vec<PathBuf>,
    /// The files to copy, each as its path on the host and its path in the guest.
    copied: Vec<(PathBuf, PathBuf)>,
    made: Vec<(PathBuf, Vec<u8>)>,
    own_program: Option<PathBuf>,
    returns: Returns,
    sends_early: bool,
    takes_notes: bool,
    modules: Vec<String>,
    search_path: Vec<PathBuf>,
    environment: Vec<OsString>,
    limits: Limits,
}

impl<'a> Guest<'a> {
    /// A guest with busybox and a tmpfs. It is given up after two minutes without a sign of life.
    pub fn new(kernel: &'a Kernel) -> Self {
        let silence = Duration::from_secs(120);
        Self {
            kernel,
            hardware: Hardware::default(),
            filesystem: Filesystem::default(),
            included: Vec::new(),
            copied: Vec::new(),
            made: Vec::new(),
            own_program: None,
            returns: Returns { asked: Vec::new(), deliver: write_plainly },
            sends_early: false,
            takes_notes: false,
            modules: Vec::new(),
            search_path: Vec::new(),
            environment: Vec::new(),
            limits: Limits { boot: silence, silence, between_notes: None, total: None },
        }
    }

    /// Sets the virtual machine.
    pub fn hardware(&mut self, hardware: Hardware) -> &mut Self {
        self.hardware = hardware;
        self
    }

    /// Sets what [`SCRATCH`] is on.
    pub fn filesystem(&mut self, filesystem: Filesystem) -> &mut Self {
        self.filesystem = filesystem;
        self
    }

    /// Copies in files and directories at the paths that they have on the host, with the libraries and
    /// interpreters of the programs among them.
    pub fn include(&mut self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> &mut Self {
        self.included.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Copies in a file or directory at another path. In [`SCRATCH`] on overlayfs, it is in the lower layer.
    pub fn copy(&mut self, path: impl Into<PathBuf>, at: impl AsRef<Path>) -> &mut Self {
        let seeded = at.as_ref().strip_prefix(SCRATCH).map(|below| Path::new("/.kverdict/seed").join(below));
        self.copied.push((path.into(), seeded.unwrap_or_else(|_| at.as_ref().into())));
        self
    }

    /// Gives the guest a file with this content.
    pub fn file(&mut self, at: impl Into<PathBuf>, content: Vec<u8>) -> &mut Self {
        self.made.push((at.into(), content));
        self
    }

    /// Copies in the running program, stripped.
    pub fn include_self(&mut self, at: impl Into<PathBuf>) -> &mut Self {
        self.own_program = Some(at.into());
        self
    }

    /// If the command writes this file, it comes back when the command ends. So do `FILE.1`, `FILE.2`...
    pub fn bring_back_file(&mut self, guest: impl Into<PathBuf>, host: impl Into<PathBuf>) -> &mut Self {
        self.returns.asked.push(Return { guest: guest.into(), host: host.into(), is_directory: false });
        self
    }

    /// What the command writes in this directory comes back when it ends. Nothing is removed from the host's.
    pub fn bring_back_directory(&mut self, guest: impl Into<PathBuf>, host: impl Into<PathBuf>) -> &mut Self {
        self.returns.asked.push(Return { guest: guest.into(), host: host.into(), is_directory: true });
        self
    }

    /// Sets what writes the files that come back. Otherwise they are written as any program would: through links,
    /// and for whoever the umask allows.
    pub fn deliver_by(&mut self, deliver: Delivery) -> &mut Self {
        self.returns.deliver = deliver;
        self
    }

    /// Directories also come back every few seconds, so that a crash loses little of them.
    pub fn bring_back_early(&mut self) -> &mut Self {
        self.sends_early = true;
        self
    }

    /// Gives the command a [`Notebook`](crate::Notebook), except on the running kernel.
    pub fn take_notes(&mut self) -> &mut Self {
        self.takes_notes = true;
        self
    }

    /// Counts the guest as silent if, after its first note, it writes none for this long.
    pub fn note_limit(&mut self, limit: Duration) -> &mut Self {
        self.limits.between_notes = Some(limit);
        self
    }

    /// Loads these modules before the command starts, unless they are built in. The running kernel is left
    /// to load its own.
    pub fn modules(&mut self, names: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.modules.extend(names.into_iter().map(Into::into));
        self
    }

    /// Puts a directory on the command's `PATH`, ahead of the usual ones.
    pub fn search(&mut self, directory: impl Into<PathBuf>) -> &mut Self {
        let directory = directory.into();
        if !self.search_path.contains(&directory) {
            self.search_path.push(directory);
        }
        self
    }

    /// Sets a variable for the command.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.environment.push([name.as_ref(), value.as_ref()].join(OsStr::new("=")));
        self
    }

    /// Sets the time after which the guest is killed, whatever it does.
    pub fn time_limit(&mut self, limit: Option<Duration>) -> &mut Self {
        self.limits.total = limit;
        self
    }

    /// Sets how long the guest may take to boot, and then give no sign of life. It gives one every two seconds.
    pub fn silence_limit(&mut self, limit: Duration) -> &mut Self {
        (self.limits.boot, self.limits.silence) = (limit, limit);
        self
    }

    /// Boots the guest and runs `command`, with this process's standard output and error.
    pub fn run(&self, command: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Finished, Error> {
        self.run_with(command, Streams { stdout: &mut io::stdout(), stderr: &mut io::stderr() })
    }

    /// Boots the guest and runs `command`.
    pub fn run_with(
        &self,
        command: impl IntoIterator<Item: AsRef<OsStr>>,
        mut streams: Streams<'_>,
    ) -> Result<Finished, Error> {
        if self.kernel.image.is_none() && !rustix::process::geteuid().is_root() {
            return Err(Error::NeedsRoot);
        }
        let command: Vec<OsString> = command.into_iter().map(|word| word.as_ref().into()).collect();
        let archive = &self.initramfs(&command)?.write()?;
        let media = || Ok(Media { archive, disk: self.filesystem.make_disk()? });
        let Some(image) = &self.kernel.image else {
            let (media, limits) = (media()?, self.limits);
            return supervise(
                UNSHARE,
                |tool, wiring| isolate(tool, &media, wiring),
                limits,
                &self.returns,
                &mut streams,
            );
        };
        self.hardware.choose(self.limits, |accelerator, limits| {
            let media = media()?;
            supervise(
                QEMU,
                |qemu, wiring| self.hardware.configure(qemu, accelerator, &image.path, &media, wiring),
                limits,
                &self.returns,
                &mut streams,
            )
        })
    }

    fn initramfs(&self, command: &[OsString]) -> Result<Initramfs, Error> {
        // The files may take a third of the guest's memory. The archive and its unpacked files are in memory
        // together, and tmpfs allows itself only half of what is left.
        let mut files = Initramfs::new(self.hardware.mebibytes / 3);
        fs::metadata(BUSYBOX.program).map_err(|cause| BUSYBOX.missing(cause))?;
        files.include(BUSYBOX.program.as_ref())?;
        self.included.iter().try_for_each(|path| files.include(path))?;
        self.copied.iter().try_for_each(|(path, at)| files.copy(path, at))?;
        // This path still works after the program's file has been replaced.
        let own = Path::new("/proc").join(std::process::id().to_string()).join("exe");
        files.complete(self.own_program.as_ref().map(|_| &*own).as_slice())?;
        if let Some(at) = &self.own_program {
            let mut program = fs::read(&own).map_err(Error::on(&own))?;
            programs::strip(&mut program);
            files.make(at, 0o755, program);
        }
        self.made.iter().for_each(|(at, content)| files.make(at, 0o644, &**content));

        if let Some(image) = &self.kernel.image {
            let useful =
                [vec!["virtio_pci".into(), "virtio_console".into()], self.filesystem.modules()].concat();
            for (index, module) in image.modules(&useful, &self.modules)?.into_iter().enumerate() {
                files.make(format!("/.kverdict/modules/{index:03}"), 0o644, module);
            }
        }
        let own_directories =
            [LAST_SEARCHED, "/.kverdict/disk", "/.kverdict/seed", "/root", "/run", "/tmp", "/var/tmp"];
        RESERVED.iter().chain(&own_directories).for_each(|directory| files.make_directory(directory));
        for Return { guest, is_directory, .. } in &self.returns.asked {
            files.make_directory(guest.parent().filter(|_| !is_directory).unwrap_or(guest));
        }
        files.make(
            "/etc/passwd",
            0o644,
            "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
        );
        files.make("/etc/group", 0o644, "root:x:0:\nnogroup:x:65534:\n");
        files.make("/init", 0o755, include_str!("scripts/boot.sh"));
        files.make("/.kverdict/mounts", 0o644, include_str!("scripts/mounts.sh"));
        files.make(REMOUNT, 0o700, include_str!("scripts/remount.sh"));
        files.make("/.kverdict/run", 0o644, include_str!("scripts/run.sh"));
        files.make("/.kverdict/settings", 0o644, self.settings(command)?);
        Ok(files)
    }

    /// The shell fragment from which the guest's scripts read the command and their settings.
    fn settings(&self, command: &[OsString]) -> Result<Vec<u8>, Error> {
        let quote = |word: &OsStr| {
            shlex::bytes::try_quote(word.as_bytes()).map(Vec::from).map_err(|_| Error::NulInCommand)
        };
        let usual = SEARCHED.map(PathBuf::from);
        let mut path = OsString::from("PATH=");
        path.push(env::join_paths(self.search_path.iter().chain(&usual)).map_err(|_| Error::NulInCommand)?);
        let words = [path, "HOME=/root".into()];
        let words = words.iter().chain(&self.environment).chain(command);
        let words = words.map(|word| quote(word)).collect::<Result<Vec<_>, _>>()?.join(&b' ');

        // With no path at all, find would start from the working directory.
        let (mut files, mut directories) = (b"/dev/null".to_vec(), b"/dev/null".to_vec());
        for Return { guest, is_directory, .. } in &self.returns.asked {
            let quoted = [b" ".as_slice(), &quote(guest.as_os_str())?].concat();
            files.extend(&quoted);
            if *is_directory {
                directories.extend(quoted);
            } else {
                files.extend([&quoted, b".[0-9]*".as_slice()].concat());
            }
        }
        let flag = |is_set| if is_set { "yes" } else { "" };
        let mut variables = Vec::new();
        for (name, value) in [
            ("filesystem", self.filesystem.name()),
            ("disk_type", self.filesystem.on_disk().unwrap_or_default()),
            ("mount_options", self.filesystem.mount_options()),
            ("sends_early", flag(self.sends_early)),
            ("takes_notes", flag(self.takes_notes)),
        ] {
            variables.extend([name.as_bytes(), b"=", &quote(value.as_ref())?, b"\n"].concat());
        }
        // The command runs through env, called by its full path, which searches PATH. Busybox's shell would
        // prefer its own applet of the same name.
        let lines: [&[u8]; _] = [
            &variables,
            b"run_command() { exec /.busybox/env -i ",
            &words,
            b"; }\nfind_files() { find ",
            &files,
            b" \"$@\"; }\nfind_directories() { find ",
            &directories,
            b" \"$@\"; }\n",
        ];
        Ok(lines.concat())
    }
}
