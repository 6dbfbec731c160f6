//! Boots a kernel in QEMU and runs a command in it.
//!
//! A guest has no network. Its files are copies in an initramfs, and its disk is a temporary file, so
//! nothing that it does can change the host, beyond the files that are asked back.
//!
//! ```no_run
//! use kverdict_vm::{GuestEnding, Guest, Kernel, Series};
//!
//! let kernel = Kernel::debian(Series::Linux6_12, "kernels".as_ref())?;
//! let mut guest = Guest::new(&kernel);
//! guest.filesystem("xfs".parse()?).bring_back_file("/tmp/release", "release");
//! let finished = guest.run(["sh", "-c", "uname -r >/tmp/release"])?;
//! assert_eq!(finished.ending, GuestEnding::Exited(0));
//! assert!(finished.incidents().is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod channel;
mod console;
mod error;
mod filesystem;
mod guest;
mod initramfs;
mod kernel;
mod machine;
mod notes;
mod packages;
mod programs;
mod returns;
mod session;
mod tool;

pub use console::Incident;
pub use error::Error;
pub use filesystem::Filesystem;
pub use guest::{Guest, LAST_SEARCHED, REMOUNT, SCRATCH, SEARCHED, is_reserved};
pub use kernel::{DEBIAN_KEYRING, Kernel, Series};
pub use machine::{Accelerator, Hardware, open_kvm};
pub use notes::{Notebook, Notes};
pub use packages::missing_packages;
pub use returns::{Arrival, Content, Delivery};
pub use session::{Finished, GuestEnding, Streams};
