//! Ids, bits and lists of the real system as values of the model.

use std::sync::Arc;

use model::{
    Access, Acl, AclTag, Attributes, Capabilities, Contents, Credentials, FileCapabilities, Group, Ids,
    InodeFlags, Known, Mode, MountFlags, Origin, Policy, Reason, SecureBits, Settings, Superblock, Truth,
    User,
};
use trace::{AclEntry, Dialect, FileFacts, Initial, Locality, MountOptions, ScopedCalls, is_fuse};

use super::Names;
use super::filesystems::is_nfs;

pub(crate) fn credentials(real: &trace::Credentials) -> Credentials {
    fn ids<T>(ids: [u32; 4], id: fn(u32) -> T) -> Ids<T> {
        let [real, effective, saved, filesystem] = ids.map(id);
        Ids { real, effective, saved, filesystem }
    }
    let set = Capabilities::from_bits_retain;
    Credentials {
        users: ids(real.uids, User),
        groups: ids(real.gids, Group),
        supplementary: real.groups.as_ref().map(|groups| groups_of(groups.iter().copied())),
        inheritable: set(real.inheritable),
        permitted: set(real.permitted),
        effective: set(real.effective),
        bounding: set(real.bounding),
        ambient: set(real.ambient),
        securebits: SecureBits::from_bits_retain(real.securebits),
        securebits_known: true,
        no_new_privs: real.no_new_privs,
        namespaced: real.namespaced,
    }
}

pub(crate) fn groups_of(ids: impl Iterator<Item = u32>) -> Arc<[Group]> {
    let mut groups: Vec<_> = ids.map(Group).collect();
    groups.sort_unstable();
    groups.into()
}

pub(crate) fn acl(entries: &[AclEntry]) -> Option<Arc<Acl>> {
    let entry = |entry: &AclEntry| {
        let tag = match entry.tag {
            trace::AclTag::Owner => AclTag::Owner,
            trace::AclTag::User(id) => AclTag::User(User(id)),
            trace::AclTag::OwningGroup => AclTag::OwningGroup,
            trace::AclTag::Group(id) => AclTag::Group(Group(id)),
            trace::AclTag::Mask => AclTag::Mask,
            trace::AclTag::Other => AclTag::Other,
        };
        (tag, Access::from_bits_truncate(entry.permissions.into()))
    };
    Acl::new(entries.iter().map(entry)).map(Arc::new)
}

pub(crate) fn file_capabilities(real: trace::FileCapabilities) -> FileCapabilities {
    let [permitted, inheritable] = [real.permitted, real.inheritable].map(Capabilities::from_bits_retain);
    FileCapabilities { permitted, inheritable, effective: real.effective, root: User(real.root) }
}

pub(crate) fn attributes(facts: &FileFacts, names: &mut Names, origin: Origin) -> Attributes {
    let listed = facts.xattrs.as_ref().ok_or(Reason::UnknownState);
    let list = |entries: &[AclEntry]| -> Known<_> {
        listed?;
        if entries.is_empty() { Ok(None) } else { acl(entries).map(Some).ok_or(Reason::UnknownState) }
    };
    let is_other = |xattr: &model::Xattr| !xattr.space.is_acl();
    Attributes {
        mode: Ok(Mode::new(facts.attributes.mode)),
        owner: Ok(User(facts.attributes.uid)),
        group: Ok(Group(facts.attributes.gid)),
        flags: Ok(inode_flags(facts.immutable, facts.append_only)),
        encryption: facts
            .encryption
            .map(|own| own.policy.map(Policy).ok_or(Reason::FilesystemFeature))
            .transpose(),
        acl: list(&facts.acl),
        default_acl: list(&facts.default_acl),
        xattrs: listed.map(|all| all.iter().map(|text| names.xattr(text)).filter(is_other).collect()),
        values: Vec::new(),
        capabilities: facts.capabilities.map(file_capabilities).map(Arc::new),
        maybe_written: false,
        mode_origin: origin,
        ids_origin: origin,
    }
}

pub(crate) fn inode_flags(immutable: bool, append_only: bool) -> InodeFlags {
    let flags = [(immutable, InodeFlags::IMMUTABLE), (append_only, InodeFlags::APPEND_ONLY)];
    flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)).collect()
}

pub(crate) fn timekeeping(kept: trace::Timekeeping) -> model::Timekeeping {
    model::Timekeeping {
        granularity: [kept.atime_granularity, kept.granularity].map(|unit| unit.max(1)),
        earliest: kept.earliest.unwrap_or(i64::MIN).min(0.max(kept.latest.unwrap_or(i64::MAX))),
        latest: kept.latest.unwrap_or(i64::MAX).max(0),
        caches_by_name: kept.caches_by_name,
    }
}

pub(crate) fn mount_flags(options: &MountOptions) -> MountFlags {
    let flags = [
        (options.read_only, MountFlags::READ_ONLY),
        (options.nosuid, MountFlags::NOSUID),
        (options.nodev, MountFlags::NODEV),
        (options.noexec, MountFlags::NOEXEC),
        (options.nosymfollow, MountFlags::NOSYMFOLLOW),
    ];
    flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)).collect()
}

/// The dialects that calibration settled.
#[derive(Debug)]
pub(crate) struct Dialects(pub(crate) Vec<(Dialect, bool)>);

impl Dialects {
    pub(crate) fn speaks(&self, dialect: Dialect) -> Truth {
        self.0.iter().find(|known| known.0 == dialect).map_or(Truth::default(), |known| known.1.into())
    }

    pub(crate) fn settings(&self, initial: &Initial) -> Settings {
        Settings {
            protected_symlinks: initial.protections.symlinks != 0,
            protected_hardlinks: initial.protections.hardlinks != 0,
            protected_regular: initial.protections.regular,
            protected_fifos: initial.protections.fifos,
            create_directory_invalid: self.speaks(Dialect::CreateDirectoryInvalid),
            exec_denies_write: self.speaks(Dialect::ExecDeniesWrite),
            file_capabilities: self.speaks(Dialect::FileCapabilities),
            link_own_descriptor: self.speaks(Dialect::LinkOwnDescriptor),
            socket_user_xattrs: self.speaks(Dialect::SocketUserXattrs),
            clone_checks_signal: self.speaks(Dialect::CloneChecksSignal),
            acl_of_no_bytes: self.speaks(Dialect::AclOfNoBytes),
            open_regular: self.speaks(Dialect::OpenRegular),
            open_empty_path: self.speaks(Dialect::OpenEmptyPath),
            clone_no_new_privs: self.speaks(Dialect::CloneNoNewPrivs),
            failfs_root: self.speaks(Dialect::FailfsRoot),
            lacks_features: crate::features_of(&initial.features) != model::Features::default(),
            follows_holdings: initial.traced.scoped() != ScopedCalls::None,
            traces_contents: initial.traced.scoped() == ScopedCalls::All,
            unseen_reads_until: i128::MAX,
        }
    }

    /// What a filesystem of this type does. Features that a kernel may be built without stay unknown.
    pub(crate) fn superblock(&self, filesystem: &str, options: &MountOptions) -> Superblock {
        let contents = match Locality::of(filesystem) {
            Locality::Local if filesystem == "overlay" => Contents::Layered,
            Locality::Local => Contents::Local,
            Locality::Pseudo if filesystem == "proc" => Contents::Proc,
            Locality::Pseudo => Contents::Opaque(Reason::PseudoFilesystem),
            Locality::Foreign => Contents::Foreign,
        };
        let on_disk = matches!(filesystem, "ext4" | "xfs" | "btrfs");
        let maybe = Truth::unknown(Reason::FilesystemFeature);
        Superblock {
            contents,
            read_only: options.superblock_read_only.into(),
            counts_subdirectories: matches!(filesystem, "ext2" | "ext3" | "ext4" | "xfs" | "tmpfs" | "ramfs"),
            inherits_group: options.grpid,
            acls: maybe & !options.noacl,
            user_xattrs: match filesystem {
                "tmpfs" => self.speaks(Dialect::TmpfsUserXattrs),
                _ => maybe | on_disk,
            },
            xattrs: maybe | on_disk,
            full_featured: on_disk || matches!(filesystem, "tmpfs" | "overlay"),
            xfs: filesystem == "xfs",
            // xfs stores no more, and nor does ext4 with its smallest blocks.
            longest_link: if filesystem == "tmpfs" { 4095 } else { 1023 },
            never_writable: matches!(filesystem, "erofs" | "squashfs" | "cramfs" | "romfs"),
            encrypts: matches!(filesystem, "ext4" | "f2fs" | "ubifs" | "ceph"),
            encrypts_all: options.encrypts_all,
            hides_open_files: is_fuse(filesystem) || is_nfs(filesystem),
            is_fuse: is_fuse(filesystem),
            may_squash_root: is_nfs(filesystem),
            ..Superblock::unknown(Reason::UnknownState)
        }
    }
}
