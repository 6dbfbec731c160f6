//! What the mount table leaves out about a filesystem.

use std::fs;
use std::os::fd::AsFd;

use bstr::ByteSlice;
use bytes::Bytes;
use rustix::fs::{fstatfs, makedev};
use trace::{Locality, MountInfo};

use super::paths::as_path;
use super::status::Status;
use super::view::View;

/// Adds the options that a superblock has by default, and each filesystem's limit on names.
pub(super) fn complete(view: &View, mounts: &mut [MountInfo], scopes: &[Bytes]) {
    let partitions = fs::read("/proc/partitions").unwrap_or_default();
    for mount in mounts.iter_mut().filter(|mount| mount.filesystem.starts_with("ext")) {
        mount.options.grpid |= has_ext4_option(&partitions, mount.dev, "grpid");
    }
    for index in 0..mounts.len() {
        let mount = &mounts[index];
        let upper = mount.layers.first().and_then(|upper| MountInfo::holding(mounts, upper));
        let inherits_group = upper.is_some_and(|upper| upper.options.grpid);

        // A server may never answer, so it is asked only if a scope includes its files. Local filesystems have a
        // fixed limit, except overlayfs, which takes the greatest of its layers' limits.
        let meets = |scope: &Bytes| {
            as_path(&mount.point).starts_with(as_path(scope))
                || MountInfo::holding(mounts, scope).is_some_and(|top| top.id == mount.id)
        };
        let is_served = Locality::of(&mount.filesystem) == Locality::Foreign && scopes.iter().any(meets);
        let is_near_overlay = mount.filesystem == "overlay"
            && MountInfo::above(mounts, &mount.point)
                .all(|other| Locality::of(&other.filesystem) == Locality::Local);
        let name_limit = (is_served || is_near_overlay).then(|| name_limit(view, mount)).flatten();

        let mount = &mut mounts[index];
        mount.options.grpid |= inherits_group;
        (mount.name_limit, mount.synced_scans) = (name_limit, is_served);
    }
}

/// mountinfo hides an option that the superblock itself asks for (`_ext4_show_options` in fs/ext4/super.c).
/// The file in /proc/fs, which goes by the device's name, shows them all.
fn has_ext4_option(partitions: &[u8], dev: u64, option: &str) -> bool {
    let name_of_device = |line: &[u8]| {
        let fields: Vec<_> = line.to_str().ok()?.split_whitespace().collect();
        let [major, minor, _blocks, name] = fields[..] else { return None };
        (makedev(major.parse().ok()?, minor.parse().ok()?) == dev).then(|| name.replace('/', "!"))
    };
    let name = partitions.lines().find_map(name_of_device);
    let options = name.and_then(|name| fs::read(format!("/proc/fs/ext4/{name}/options")).ok());
    options.is_some_and(|options| options.lines().any(|line| line == option.as_bytes()))
}

/// The longest name that a filesystem allows: 0 if it does not say, and `None` if another mount hides it.
fn name_limit(view: &View, mount: &MountInfo) -> Option<u32> {
    let top = view.root().open_path(&mount.point).ok()?;
    let is_on_top = Status::of(top.as_fd()).ok()?.mount() == mount.id;
    is_on_top.then(|| fstatfs(top).ok().and_then(|status| status.f_namelen.try_into().ok()).unwrap_or(0))
}
