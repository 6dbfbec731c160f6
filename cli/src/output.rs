//! Where a command's results go.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Result, anyhow, bail};
use pipeline::{Audience, Error, OutputFile, Target, place};
use trace::text::Palette;

/// The stream that results go to without `-o`.
#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    /// While a command is traced, standard output is its own.
    Stderr,
}

impl Stream {
    pub fn beside(target: &Target) -> Self {
        match target {
            Target::Command { .. } => Self::Stderr,
            Target::Running { .. } => Self::Stdout,
        }
    }
}

/// A file or a standard stream. Nothing replaces a file's old content before the first [`Output::commit`].
pub struct Output {
    name: PathBuf,
    writer: BufWriter<Destination>,
    palette: Palette,
}

pub enum Destination {
    File(OutputFile),
    Stream(Box<dyn Write>),
}

impl Output {
    /// The file at `path`, where `-` is standard output, or else `stream`.
    pub fn open(path: Option<&Path>, stream: Stream, audience: Audience) -> Result<Self, Error> {
        let (name, destination, colour): (&Path, _, _) = match (path, stream) {
            (Some(path), _) if path != "-" => {
                (path, Destination::File(OutputFile::open(path, audience)?), ColorChoice::Never)
            }
            (None, Stream::Stderr) => (
                "/dev/stderr".as_ref(),
                Destination::Stream(Box::new(io::stderr())),
                AutoStream::choice(&io::stderr()),
            ),
            _ => (
                "/dev/stdout".as_ref(),
                Destination::Stream(Box::new(io::stdout())),
                AutoStream::choice(&io::stdout()),
            ),
        };
        let palette = if colour == ColorChoice::Never { Palette::default() } else { Palette::COLOURED };
        Ok(Self { name: name.into(), writer: BufWriter::with_capacity(64 << 10, destination), palette })
    }

    pub fn palette(&self) -> Palette {
        self.palette
    }

    /// Writes, and names the output in any error.
    pub fn write(
        &mut self,
        write: impl FnOnce(&mut BufWriter<Destination>) -> io::Result<()>,
    ) -> Result<(), Error> {
        write(&mut self.writer).map_err(|cause| Error::Write { path: self.name.clone(), cause })
    }

    /// Writes the whole result, and delivers it.
    pub fn deliver(
        mut self,
        write: impl FnOnce(&mut BufWriter<Destination>) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.write(write)?;
        self.commit()
    }

    /// Delivers all that was written.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.write(|writer| {
            if let Destination::File(file) = writer.get_mut() {
                file.begin()?;
            }
            writer.flush()
        })
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.write(bytes),
            Self::Stream(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::File(file) => file.flush(),
            Self::Stream(stream) => stream.flush(),
        }
    }
}

/// Makes a directory for outputs, and gives its path without links.
pub fn make_directory(path: &Path) -> Result<PathBuf> {
    place::make_directory(path).map_err(|cause| anyhow!("cannot make the directory {path:?}: {cause}"))
}

/// The path of an output without links.
pub fn resolve(path: &Path) -> Result<PathBuf, Error> {
    place::resolve(path).map_err(|cause| Error::Write { path: path.into(), cause })
}

/// Refuses an output that is the same regular file as an input or as another output, under any name.
pub fn refuse_overwriting(inputs: &[&Path], outputs: &[Option<&Path>]) -> Result<()> {
    let outputs: Vec<_> = outputs.iter().flatten().copied().filter(|&path| path != "-").collect();
    for (index, output) in outputs.iter().enumerate() {
        let Some(written) = Identity::of(output) else { continue };
        let is_same = |other: &&&Path| Identity::of(other).as_ref() == Some(&written);
        if let Some(input) = inputs.iter().find(is_same) {
            bail!("writing {output:?} would destroy the input {input:?}; choose another output file");
        }
        if outputs[..index].iter().any(|other| is_same(&other)) {
            bail!("two outputs would both be written to {output:?}; give each its own file");
        }
    }
    Ok(())
}

/// For `PATH`, `PATH.1`... which are made during the run: in a scope, that would be an untraced change, and
/// files of an earlier run would pass for part of this one.
pub fn refuse_numbered_files(path: &Path, scopes: &[PathBuf]) -> Result<()> {
    let directory = directory_of(path).unwrap_or_default();
    if let Some(scope) =
        scopes.iter().find(|scope| scope.canonicalize().is_ok_and(|scope| directory.starts_with(scope)))
    {
        bail!(
            "making more files beside {path:?} would change {scope:?} unseen; write them outside the scope"
        );
    }
    let second = path.with_added_extension("1");
    if fs::symlink_metadata(&second).is_ok() {
        bail!("{second:?} is left from an earlier run; remove those files, or choose another name");
    }
    Ok(())
}

fn directory_of(path: &Path) -> Option<PathBuf> {
    std::path::absolute(path).ok()?.parent()?.canonicalize().ok()
}

#[derive(PartialEq)]
enum Identity {
    Existing(u64, u64),
    Future(PathBuf),
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        match fs::metadata(if path == "-" { "/dev/stdin".as_ref() } else { path }) {
            Ok(status) => status.is_file().then(|| Self::Existing(status.dev(), status.ino())),
            Err(_) => Some(Self::Future(directory_of(path)?.join(path.file_name()?))),
        }
    }
}
