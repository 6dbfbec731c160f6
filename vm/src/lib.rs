//! Boots a kernel in QEMU and runs a command in it.
//!
//! A guest is emulated and has no network and no disk. Its files are copies in an initramfs, at the paths
//! that they have on the host, so nothing that it does can change the host.
//!
//! ```no_run
//! use kverdict_vm::{Guest, Kernel, Series};
//!
//! let kernel = Kernel::debian(Series::Linux6_12, "kernels".as_ref())?;
//! let finished = Guest::new(&kernel).run(["sh", "-c", "uname -r >/out/release"])?;
//! assert_eq!(finished.code, 0);
//! finished.unpack_into("results".as_ref())?;
//! # Ok::<(), kverdict_vm::Error>(())
//! ```

mod error;
mod guest;
mod initramfs;
mod kernel;
mod qemu;
mod tool;

pub use error::Error;
pub use guest::{Finished, Guest};
pub use kernel::{Kernel, Series};
