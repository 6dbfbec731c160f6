//! Kernels and their modules.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::tool::{APT_CACHE, APT_GET, DEPMOD, DPKG_DEB, MODPROBE, XZCAT};

/// A kernel series that Debian 12 packages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    /// Linux 6.1.
    Linux6_1,
    /// Linux 6.12.
    Linux6_12,
}

impl Series {
    /// Every series.
    pub const ALL: [Self; 2] = [Self::Linux6_1, Self::Linux6_12];

    /// The version, as in `6.1`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Linux6_1 => "6.1",
            Self::Linux6_12 => "6.12",
        }
    }

    /// The package that depends on the newest image. The image's own name changes with each update.
    fn meta_package(self) -> &'static str {
        match self {
            Self::Linux6_1 => "linux-image-cloud-amd64",
            Self::Linux6_12 => "linux-image-6.12-cloud-amd64",
        }
    }
}

/// An unpacked kernel: `boot/vmlinuz-RELEASE` and `lib/modules/RELEASE` under one directory.
#[derive(Clone, Debug)]
pub struct Kernel {
    root: PathBuf,
    release: String,
}

impl Kernel {
    /// Debian's cloud kernel of this series. It is downloaded into `cache` unless it is there, and is
    /// never installed.
    pub fn debian(series: Series, cache: &Path) -> Result<Self, Error> {
        fs::create_dir_all(cache).map_err(Error::on(cache))?;
        let _lock = File::open(cache).and_then(|dir| dir.lock().map(|()| dir)).map_err(Error::on(cache))?;
        let root = cache.join(series.name());
        if !root.exists() {
            download(series, cache, &root)?;
        }
        let modules = root.join("lib/modules");
        let release = first_entry(&modules)?.file_name().and_then(OsStr::to_str).map(str::to_owned);
        Ok(Self { release: release.ok_or(Error::NoKernel { package: series.meta_package() })?, root })
    }

    /// What `uname -r` prints in its guests.
    pub fn release(&self) -> &str {
        &self.release
    }

    pub(crate) fn image(&self) -> PathBuf {
        self.root.join(format!("boot/vmlinuz-{}", self.release))
    }

    /// The contents of the modules to load for `names`, in order. What is built in needs none.
    pub(crate) fn modules(&self, names: &[String]) -> Result<Vec<Vec<u8>>, Error> {
        let listing = MODPROBE.run(|modprobe| {
            modprobe.args(["--config", "/dev/null", "--show-depends", "--set-version", &self.release]);
            modprobe.arg("--dirname").arg(&self.root).arg("--all").args(names)
        })?;
        let listing = String::from_utf8_lossy(&listing);
        let mut files = Vec::new();
        for file in listing.lines().filter_map(|line| line.strip_prefix("insmod ")).map(str::trim_end) {
            if !files.contains(&file) {
                files.push(file);
            }
        }
        // With --force, xzcat copies what is not compressed. Unpacking here spares the emulator the work.
        files.iter().map(|file| XZCAT.run(|xzcat| xzcat.args(["--force", "--", file]))).collect()
    }
}

fn download(series: Series, cache: &Path, root: &Path) -> Result<(), Error> {
    let package = series.meta_package();
    let depends = APT_CACHE.output(|apt| apt.args(["depends", package]))?.stdout;
    let depends = String::from_utf8_lossy(&depends);
    let release = depends.lines().find_map(|line| line.trim().strip_prefix("Depends: linux-image-"));
    let release = release.ok_or(Error::NoKernel { package })?;

    let staging = tempfile::tempdir_in(cache).map_err(Error::on(cache))?;
    APT_GET.run(|apt| apt.arg("download").arg(format!("linux-image-{release}")).current_dir(&staging))?;
    let (archive, unpacked) = (first_entry(staging.path())?, staging.path().join("unpacked"));
    DPKG_DEB.run(|dpkg| dpkg.arg("--extract").arg(archive).arg(&unpacked))?;
    DEPMOD.run(|depmod| depmod.arg("--basedir").arg(&unpacked).arg(release))?;
    fs::rename(unpacked, root).map_err(Error::on(root))
}

fn first_entry(directory: &Path) -> Result<PathBuf, Error> {
    let first = |mut entries: fs::ReadDir| entries.next().unwrap_or(Err(std::io::ErrorKind::NotFound.into()));
    Ok(fs::read_dir(directory).and_then(first).map_err(Error::on(directory))?.path())
}
