//! Reads a kernel's image, and finds its modules.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::tool::{MODPROBE, XZCAT, ZCAT, ZSTDCAT};

/// A bzImage.
#[derive(Clone, Debug)]
pub(crate) struct Image {
    pub path: PathBuf,
    pub(super) release: String,
    /// The directory that holds `lib/modules/RELEASE`.
    pub(super) module_base: Option<PathBuf>,
}

impl Image {
    /// Reads the release from the image's header (Documentation/arch/x86/boot.rst). The modules of
    /// `ROOT/boot/IMAGE` are looked for under `ROOT`.
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let problem = "is no x86 bzImage, build tree or Debian package; give one of those";
        let release = release_in(&head(path)?).ok_or(Error::NotAKernel { path: path.into(), problem })?;
        let path = fs::canonicalize(path).map_err(Error::on(path))?;
        let root = path.ancestors().nth(2).unwrap_or(Path::new("/"));
        let bases = [root.to_owned(), root.join("usr")];
        let module_base = bases.into_iter().find(|base| base.join("lib/modules").join(&release).is_dir());
        Ok(Self { path, release, module_base })
    }

    /// The contents of the modules to load, in order. Built-in modules are left out. A missing `required`
    /// module is an error. A missing `useful` one is not, since the guest itself reports it if it matters.
    pub fn modules(&self, useful: &[String], required: &[String]) -> Result<Vec<Vec<u8>>, Error> {
        let mut listing = self.resolve(useful)?;
        for name in required {
            match self.resolve(std::slice::from_ref(name))? {
                more if more.is_empty() => {
                    return Err(Error::NoModule { release: self.release.clone(), name: name.clone() });
                }
                more => listing += &more,
            }
        }
        let mut files = Vec::new();
        for file in listing.lines().filter_map(|line| line.strip_prefix("insmod ")).map(str::trim_end) {
            if !files.contains(&file) {
                files.push(file);
            }
        }
        files.into_iter().map(|file| unpacked(file.as_ref())).collect()
    }

    /// A line for each module that these names need: `insmod FILE` or `builtin NAME`.
    fn resolve(&self, names: &[String]) -> Result<String, Error> {
        let Some(base) = &self.module_base else { return Ok(String::new()) };
        let listing = MODPROBE.output(|modprobe| {
            modprobe.args(["--config", "/dev/null", "--show-depends", "--set-version", &self.release]);
            modprobe.arg("--dirname").arg(base).args(["--all", "--"]).args(names)
        })?;
        Ok(String::from_utf8_lossy(&listing.stdout).into_owned())
    }
}

/// Reads and decompresses a module. The host does this much faster than an emulated guest would.
fn unpacked(module: &Path) -> Result<Vec<u8>, Error> {
    let tool = match module.extension().and_then(|extension| extension.to_str()) {
        Some("xz") => XZCAT,
        Some("zst") => ZSTDCAT,
        Some("gz") => ZCAT,
        _ => return fs::read(module).map_err(Error::on(module)),
    };
    tool.run(|cat| cat.arg(module))
}

/// The first bytes of a file, enough for all of a bzImage's set-up code. Empty unless it is a regular file.
pub(super) fn head(path: &Path) -> Result<Vec<u8>, Error> {
    let mut head = Vec::new();
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(1 << 17).read_to_end(&mut head))
            .map_err(Error::on(path))?;
    }
    Ok(head)
}

fn release_in(head: &[u8]) -> Option<String> {
    let [b'H', b'd', b'r', b'S', .., low, high] = *head.get(0x202..0x210)? else { return None };
    let version = head.get(0x200 + usize::from(u16::from_le_bytes([low, high]))..)?;
    let release = version.split(|byte| !byte.is_ascii_graphic()).next()?;
    (!release.is_empty() && !release.contains(&b'/')).then(|| String::from_utf8_lossy(release).into_owned())
}
