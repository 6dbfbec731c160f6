//! What the loader must know about the running kernel.

use std::fs::{self, File};
use std::io;

use bytes::Bytes;
use memmap2::MmapOptions;
use monitor_common::wire::Layout;

use crate::btf::Types;
use crate::error::Error;

/// `uname -r`.
pub(crate) fn release() -> String {
    rustix::system::uname().release().to_string_lossy().into_owned()
}

/// The types of a module, or of `vmlinux`.
pub(crate) fn read_btf(module: &str) -> io::Result<Bytes> {
    let path = format!("/sys/kernel/btf/{module}");
    // sysfs gives a page for each read, and `vmlinux` has 1,500. Since Linux 6.16 it can be mapped, but only privately.
    #[expect(unsafe_code, reason = "the file is the kernel's own memory")]
    // SAFETY: the kernel never changes its types.
    let mapped = unsafe { MmapOptions::new().map_copy_read_only(&File::open(&path)?) };
    mapped.map(Bytes::from_owner).or_else(|_| fs::read(path).map(Bytes::from))
}

pub(crate) struct Kernel<const N: usize> {
    pub layout: Layout,
    /// `None` on Linux 6.1.
    pub cast: Option<Cast>,
    /// The BTF id of each tracepoint.
    pub tracepoints: [u32; N],
}

/// The BTF ids that the probes' call of `bpf_rdonly_cast` needs.
#[derive(Clone, Copy)]
pub(crate) struct Cast {
    pub function: u32,
    pub files_type: u32,
}

impl<const N: usize> Kernel<N> {
    /// Reads the kernel's types, and finds these tracepoints among them.
    pub(crate) fn read(tracepoints: [&'static str; N]) -> Result<Self, Error> {
        let file = read_btf("vmlinux").map_err(Error::NoBtf)?;
        let types = Types::parse(&file, None).map_err(Error::NoBtf)?;
        // The newest helper that the probes call.
        if !types.has_constant("BPF_FUNC_loop") {
            return Err(Error::KernelTooOld("bpf_loop"));
        }
        // Some fields belong to a filesystem's module. If that is neither built in nor loaded by now, the
        // probes report no inodes for its files.
        let in_module = |module: &str, path| {
            let file = read_btf(module).ok()?;
            Types::parse(&file, Some(&types)).ok()?.offset(path)
        };
        let layout = Layout::resolve(|module, path| types.offset(path).or_else(|| in_module(module?, path)));
        let mut ids = [0; N];
        for (id, name) in ids.iter_mut().zip(tracepoints) {
            *id = types.typedef_id(&format!("btf_trace_{name}")).ok_or(Error::KernelTooOld(name))?;
        }
        let cast = types.function_id("bpf_rdonly_cast").zip(types.structure_id("files_struct"));
        Ok(Self {
            layout: layout.map_err(Error::KernelTooOld)?,
            cast: cast.map(|(function, files_type)| Cast { function, files_type }),
            tracepoints: ids,
        })
    }
}
