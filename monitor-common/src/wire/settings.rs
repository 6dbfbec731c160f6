//! What the loader tells the probes.

use zerocopy::{Immutable, IntoBytes};

use super::Rings;

/// How many scratch buffers each processor has: one for each probe that builds records.
pub const SCRATCH_PER_CPU: u32 = 5;

/// Fixed before the probes load, so that the verifier removes the code that they rule out.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, IntoBytes, Immutable)]
pub struct Settings {
    /// Where the records go.
    pub rings: Rings,
    /// The first `root_count` are the tops of the trees whose regular files are watched.
    pub roots: [WatchedRoot; MOST_ROOTS],
    /// If not zero, record only tasks with this name, padded with NULs.
    pub comm: [u64; 2],
    /// Record only tasks with this real user id, unless it is [`ANY_UID`].
    pub uid: u32,
    /// The inode number of the pid namespace whose ids the records carry.
    pub pid_namespace: u32,
    /// One of [`reach`].
    pub reach: u32,
    /// If not zero, record only calls that fail.
    pub failed_only: u32,
    /// The BTF id of `struct files_struct`, or 0 if the kernel has no `bpf_rdonly_cast`.
    pub files_type: u32,
    /// How many of `roots` are used, or [`EVERY_FILE`].
    pub root_count: u32,
}

/// The most trees that the probes tell apart.
pub const MOST_ROOTS: usize = 8;

/// In [`Settings::root_count`]: every regular file is watched.
pub const EVERY_FILE: u32 = u32::MAX;

/// The top of a tree on one filesystem.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoBytes, Immutable)]
pub struct WatchedRoot {
    /// The superblock's device, in the kernel's own encoding.
    pub dev: u64,
    /// The directory's inode number, or 0 for the whole filesystem.
    pub ino: u64,
}

/// An instruction that stands for a call of `bpf_rdonly_cast`: `r0 = 0x6b76_6364`. aya cannot link
/// calls of kernel functions, so the loader writes the call over it.
pub const CAST_PLACEHOLDER: u64 = 0x6b76_6364_0000_00b7;

/// No filter on the user.
pub const ANY_UID: u32 = u32::MAX;

/// Which tasks are traced, beside those that the loader marks and the descendants of traced tasks.
pub mod reach {
    /// No others.
    pub const MARKED: u32 = 0;
    /// The threads of a marked process.
    pub const THREADS: u32 = 1;
    /// The tasks in a cgroup or below it.
    pub const CGROUP: u32 = 2;
    /// All in the pid namespace.
    pub const ALL: u32 = 3;
}

/// What the probes keep with a task. The kernel frees it with the task.
#[repr(C)]
#[derive(Clone, Copy, Debug, IntoBytes, Immutable)]
pub struct Mark {
    /// When the current call entered, in [`Phase::Deferred`].
    pub entered: u64,
    /// The task's process.
    pub pid: u32,
    /// The task.
    pub tid: u32,
    /// The index of the current call's plan.
    pub plan: u32,
    /// Where the task is.
    pub phase: Phase,
    /// The input of the current call is copied again at exit.
    pub reread: bool,
    /// The task reads kverdict's output, so its routine calls are not recorded.
    pub muted: bool,
    /// The current call is an exec that has replaced the program.
    pub replaced: bool,
}

impl Mark {
    /// The mark of a task that is not in a recorded call.
    #[inline(always)]
    pub const fn new(pid: u32, tid: u32, phase: Phase) -> Self {
        Self { entered: 0, pid, tid, plan: 0, phase, reread: false, muted: false, replaced: false }
    }
}

/// Where a task is.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoBytes, Immutable)]
pub enum Phase {
    /// Outside any call.
    Outside,
    /// In a call that is not recorded, or yet to return from the call that made it.
    Skipped,
    /// In a call whose entry was sent.
    Sent,
    /// In a call whose entry found no room.
    Dropped,
    /// In a call that is recorded only if it fails.
    Deferred,
    /// Just marked: it may be in a call whose entry was not seen.
    Adopted,
    /// Marked by the loader, and not yet found to be within reach.
    Noted,
    /// A launched command before its exec.
    Held,
    /// Not traced. It has ended; or, with a pid of 0, it is kverdict's own or outside its pid namespace.
    Ignored,
}

/// Defines [`Layout`] from the name of each field in the kernel's types.
macro_rules! layout {
    (
        required { $($field:ident = $path:literal,)* }
        $(optional $module:literal { $($extra:ident = $extra_path:literal,)* })*
    ) => {
        /// Where the running kernel keeps the fields that the probes read, in bytes from the start of
        /// their structures.
        #[repr(C)]
        #[derive(Clone, Copy, Debug, IntoBytes, Immutable)]
        pub struct Layout {
            $(#[doc = concat!("`", $path, "`.")] pub $field: u32,)*
            $($(#[doc = concat!("`", $extra_path, "`, or [`ABSENT`].")] pub $extra: u32,)*)*
        }

        impl Layout {
            /// No field is known.
            pub const UNKNOWN: Self = Self { $($field: ABSENT,)* $($($extra: ABSENT,)*)* };

            /// Asks `find` for each `structure.member...`. It is told the module that may define
            /// those that a kernel need not have.
            ///
            /// # Errors
            ///
            /// The first required field that was not found.
            pub fn resolve(
                mut find: impl FnMut(Option<&'static str>, &'static str) -> Option<u32>,
            ) -> Result<Self, &'static str> {
                Ok(Self {
                    $($field: find(None, $path).ok_or($path)?,)*
                    $($($extra: find(Some($module), $extra_path).unwrap_or(ABSENT),)*)*
                })
            }
        }
    };
}

/// The offset of a field that this kernel does not have.
pub const ABSENT: u32 = u32::MAX;

layout! {
    required {
        task_status = "task_struct.thread_info.status",
        task_flags = "task_struct.flags",
        task_atomic_flags = "task_struct.atomic_flags",
        task_storage = "task_struct.bpf_storage",
        task_files = "task_struct.files",
        task_fs = "task_struct.fs",
        task_mm = "task_struct.mm",
        task_cred = "task_struct.cred",
        task_nsproxy = "task_struct.nsproxy",
        task_leader = "task_struct.group_leader",
        task_pid = "task_struct.thread_pid",
        task_signal = "task_struct.signal",
        signal_limits = "signal_struct.rlim",
        pid_level = "pid.level",
        pid_numbers = "pid.numbers",
        pid_namespace_inum = "pid_namespace.ns.inum",
        nsproxy_mnt = "nsproxy.mnt_ns",
        vma_flags = "vm_area_struct.vm_flags",
        vma_file = "vm_area_struct.vm_file",
        mm_users = "mm_struct.mm_users",
        mm_exe_file = "mm_struct.exe_file",
        mm_arg_start = "mm_struct.arg_start",
        mm_arg_end = "mm_struct.arg_end",
        binprm_filename = "linux_binprm.filename",
        binprm_interp = "linux_binprm.interp",
        binprm_fdpath = "linux_binprm.fdpath",
        files_fdt = "files_struct.fdt",
        files_fd_array = "files_struct.fd_array",
        fdtable_max_fds = "fdtable.max_fds",
        fdtable_fd = "fdtable.fd",
        file_inode = "file.f_inode",
        file_mode = "file.f_mode",
        file_pos = "file.f_pos",
        file_flags = "file.f_flags",
        file_mount = "file.f_path.mnt",
        file_dentry = "file.f_path.dentry",
        mount_flags = "vfsmount.mnt_flags",
        mapping_writable = "address_space.i_mmap_writable",
        inode_mapping = "inode.i_mapping",
        inode_size = "inode.i_size",
        inode_flags = "inode.i_flags",
        inode_mode = "inode.i_mode",
        inode_uid = "inode.i_uid",
        inode_gid = "inode.i_gid",
        inode_nlink = "inode.i_nlink",
        inode_ino = "inode.i_ino",
        inode_generation = "inode.i_generation",
        inode_sb = "inode.i_sb",
        inode_private = "inode.i_private",
        sb_dev = "super_block.s_dev",
        sb_magic = "super_block.s_magic",
        sb_fs_info = "super_block.s_fs_info",
        sb_flags = "super_block.s_flags",
        sb_stack_depth = "super_block.s_stack_depth",
        dentry_parent = "dentry.d_parent",
        dentry_inode = "dentry.d_inode",
        cred_uid = "cred.uid",
        cred_euid = "cred.euid",
        cred_suid = "cred.suid",
        cred_fsuid = "cred.fsuid",
        cred_gid = "cred.gid",
        cred_egid = "cred.egid",
        cred_sgid = "cred.sgid",
        cred_fsgid = "cred.fsgid",
        cred_securebits = "cred.securebits",
        cred_inheritable = "cred.cap_inheritable",
        cred_permitted = "cred.cap_permitted",
        cred_effective = "cred.cap_effective",
        cred_bounding = "cred.cap_bset",
        cred_ambient = "cred.cap_ambient",
        cred_user_ns = "cred.user_ns",
        cred_group_info = "cred.group_info",
        user_ns_level = "user_namespace.level",
        groups_count = "group_info.ngroups",
        groups_gid = "group_info.gid",
    }
    optional "btrfs" {
        btrfs_inode_vfs = "btrfs_inode.vfs_inode",
        btrfs_inode_root = "btrfs_inode.root",
        btrfs_root_dev = "btrfs_root.anon_dev",
    }
    optional "overlay" {
        ovl_inode_vfs = "ovl_inode.vfs_inode",
        ovl_inode_upper = "ovl_inode.__upperdentry",
        ovl_fs_xino_mode = "ovl_fs.xino_mode",
    }
}
