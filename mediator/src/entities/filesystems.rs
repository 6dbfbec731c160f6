//! What follows from the type of a filesystem, as mountinfo names it.

use std::ops::RangeInclusive;

use linux_raw_sys::general::{NAME_MAX, PATH_MAX};
use model::{Errno, Feature, Features, Support};
use trace::{MountInfo, Offer};

/// No filesystem has a lower limit on names than the first minix, so a lower one is a field left unset.
const LEAST_NAME_LIMIT: u32 = 14;

pub(crate) fn is_nfs(filesystem: &str) -> bool {
    matches!(filesystem, "nfs" | "nfs4")
}

/// Whether every directory ignores the case of names.
pub(crate) fn folds_case(filesystem: &str) -> bool {
    matches!(filesystem, "vfat" | "msdos" | "exfat")
}

/// The range in which a filesystem's limit on the length of names lies. A name of the first length surely
/// fits, and one longer than the last surely does not.
pub(crate) fn name_lengths(mount: &MountInfo) -> RangeInclusive<u32> {
    match (&*mount.filesystem, mount.name_limit) {
        ("squashfs", _) => 256..=256,
        (_, None) => NAME_MAX..=NAME_MAX,
        (_, Some(..LEAST_NAME_LIMIT)) => NAME_MAX..=PATH_MAX,
        // The first two count characters, and report the bytes that those could take. An overlay reports
        // the greatest limit of its layers, but makes names in the upper one.
        ("vfat" | "exfat" | "overlay", Some(limit)) => limit.min(NAME_MAX)..=limit,
        // It reports characters of UTF-16, each of which takes up to three bytes of UTF-8.
        ("ntfs3", Some(limit)) => limit..=limit.saturating_mul(3),
        (_, Some(limit)) => limit..=limit,
    }
}

/// The model's form of what a trace says about a feature. There is none for a feature of a later release.
pub fn support_of(offer: &Offer) -> Option<(Feature, Support)> {
    let support = match offer.support {
        trace::Support::Offered => Support::Offered,
        trace::Support::Absent => Support::Absent,
        trace::Support::Broken(errno) => Support::Broken(Errno(errno)),
        trace::Support::Ignored => Support::Ignored,
    };
    Some((Feature::named(&offer.feature)?, support))
}

/// The model's form of all that a trace says about features.
pub fn features_of(offers: &[Offer]) -> Features {
    offers.iter().filter_map(support_of).collect()
}

/// What a trace says about a feature.
pub fn offer_of(feature: Feature, support: Support, was_tried: bool) -> Offer {
    let support = match support {
        Support::Offered => trace::Support::Offered,
        Support::Absent => trace::Support::Absent,
        Support::Broken(errno) => trace::Support::Broken(errno.0),
        Support::Ignored => trace::Support::Ignored,
    };
    Offer { feature: feature.name().into(), support, was_tried }
}
