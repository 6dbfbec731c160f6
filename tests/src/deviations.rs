//! Where kernels are known to break a rule: docs/reference/deviations.md.

use std::fs;

use crate::Filesystem;

/// A fault of a kernel, not of the model.
#[derive(Clone, Copy, Debug)]
pub struct Deviation {
    /// The stem of its files in docs/deviations.
    pub name: &'static str,
    /// A program that shows it.
    pub reproducer: &'static str,
    /// The waivers for its violations.
    pub waivers: &'static str,
    /// Whether this release has it on this filesystem.
    occurs: fn((u32, u32), Filesystem) -> bool,
}

macro_rules! deviation {
    ($name:literal, $occurs:expr) => {
        Deviation {
            name: $name,
            reproducer: include_str!(concat!("../../docs/deviations/", $name, ".syz")),
            waivers: include_str!(concat!("../../docs/deviations/", $name, ".toml")),
            occurs: $occurs,
        }
    };
}

impl Deviation {
    /// All that have a reproducer.
    pub const ALL: [Self; 8] = [
        deviation!("security-attributes", |release, _| release == (6, 1)),
        deviation!("trusted-names", |_, filesystem| filesystem == Filesystem::Btrfs),
        deviation!("direct-atime", |_, filesystem| filesystem == Filesystem::Btrfs),
        deviation!("create-and-replace", |release, filesystem| filesystem == Filesystem::Xfs
            && release >= (6, 10)),
        deviation!("empty-truncate", |_, filesystem| filesystem == Filesystem::Xfs),
        deviation!("refused-acl", |release, filesystem| filesystem == Filesystem::Overlay
            && release == (6, 1)),
        deviation!("append-flag", |release, filesystem| filesystem == Filesystem::Overlay
            && release == (6, 1)),
        deviation!("at-fdcwd", |release, _| release >= (6, 15)),
    ];

    /// Whether the running kernel is expected to have it.
    pub fn is_expected_on(&self, filesystem: Filesystem) -> bool {
        (self.occurs)(kernel_release(), filesystem)
    }

    /// A waiver file for those that the running kernel is expected to have.
    pub fn waivers_on(filesystem: Filesystem) -> String {
        Self::ALL.iter().filter(|known| known.is_expected_on(filesystem)).map(|known| known.waivers).collect()
    }
}

/// The first two numbers of the running kernel's release.
pub fn kernel_release() -> (u32, u32) {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let mut numbers =
        release.split(|letter: char| !letter.is_ascii_digit()).map(|part| part.parse().unwrap());
    (numbers.next().unwrap(), numbers.next().unwrap())
}
