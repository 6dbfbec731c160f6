//! Sees to it that a user's command finds its programs in a guest, and notices when it does not.
//!
//! The host brings the programs that scripts name, and gives the guest an [`Inventory`](inventory::Inventory). There
//! a [`Lookout`] follows the command's searches for programs. Those that failed go into the report, and back to the
//! host, whose [`Watch`] has also seen what shells complained of.

mod inventory;
mod lookout;
mod mentions;
mod scripts;
mod searches;
mod watch;

pub use self::lookout::Lookout;
pub use self::scripts::bring_named;
pub use self::watch::Watch;
