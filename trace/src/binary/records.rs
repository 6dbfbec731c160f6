//! The layout of every record but operations. A change here is a new version of the format.

use super::columns::{Malformed, Sink, Source};
use super::wire::{Wire, enums, structures};
use crate::{
    AclEntry, AclTag, Answer, Architecture, ByteSource, CallResult, CarriedDirectory, CarriedEntry,
    CarriedFile, Case, CaseCall, ClockReading, CommandStatus, Credentials, Dialect, Encryption, Ending, Fact,
    FileCapabilities, FileFacts, FileMark, FlagArgument, Holding, Incident, IncidentKind, Initial, LeadsTo,
    Listing, Mark, MountId, MountInfo, MountOptions, Offer, OpenDescriptor, Protections, Record, SetBy,
    Spawn, Subject, Support, TaskState, Timekeeping, TracedCalls, Unsettled,
};

structures! {
    Initial { kernel, command, time, wall_clock, mounts, protections, dialects, scopes; since 2: architecture, traced, follows, core_pattern, features }
    Offer { feature, support, was_tried }
    Incident { kind, directory, path, errno }
    TracedCalls { 0 }
    MountInfo { id, parent, dev, root, point, filesystem, options, shared, master; since 2: layers, name_limit, synced_scans, timekeeping }
    Timekeeping { granularity, atime_granularity, earliest, latest, caches_by_name }
    Holding { size, times }
    ClockReading { time, coarse, wall }
    MountId { 0 }
    MountOptions {
        read_only, superblock_read_only, noexec, nosuid, nodev, nosymfollow, idmapped, grpid, noacl;
        since 2: encrypts_all, only_mounter, daemon_checks
    }
    Protections { symlinks, hardlinks, regular, fifos }
    Credentials {
        uids, gids, groups, inheritable, permitted, effective, bounding, ambient, securebits, no_new_privs,
        namespaced
    }
    TaskState {
        pid, tid, credentials, root, cwd, cwd_inode, umask, descriptor_limit, descriptors, more_descriptors, was_running;
        since 2: umask_unknown, limit_unknown, size_limit
    }
    OpenDescriptor { fd, flags, path, inode, attributes; since 2: by_path }
    Listing { path, directory, entries, complete; since 2: unsettled }
    Unsettled { names, may_be_links, directory, files, links }
    FileFacts { inode, attributes, rdev, immutable, append_only, target, xattrs, acl, default_acl; since 2: encryption, folds_case, holding, is_output, capabilities }
    FileCapabilities { permitted, inheritable, effective, root }
    Encryption { policy }
    CarriedDirectory { path, directory, entries, complete, doubt }
    CarriedEntry { name, leads_to, doubt }
    CarriedFile {
        identity, kind, mode, uid, gid, nlink, most_links, inode_flags, rdev, target, xattrs, acl, default_acl,
        encryption, marks, mode_set_by, ids_set_by, entries_set_by, attributes_doubt, links_doubt
    }
    SetBy { seq, syscall, predicted_by }
    AclEntry { tag, permissions }
    Fact { seq, subject, path, answer }
    Mark { mask, chooses_errno }
    Spawn { entered, time, parent, pid, tid, flags }
    Case { name, directory, calls, ending }
    CaseCall { name, operation, result }
}

enums! {
    Record {
        0 Operation(operation), 1 InFlight(call), 2 Spawn(spawn), 3 Exit { tid, time, dumped_core },
        4 Fact(fact),
        5 Lost { count }, 6 Initial(initial), 7 Scanned(listing), 8 Task(task), 9 Closing(listing),
        10 End { status }, 11 Case(case), 12 Carried(directory), 13 Clock(reading), 14 Remounted,
        15 Incident(incident)
    }
    Support { 0 Offered, 1 Absent, 2 Broken(errno), 3 Ignored }
    IncidentKind { 0 Hung, 1 NotRemoved, 2 Died, 3 NotRead }
    LeadsTo { 0 Nothing, 1 Unknown, 2 Something, 3 File(file), 4 SameAs(path) }
    FileMark {
        0 Created, 1 LinksCounted, 2 Anonymous, 3 MaybeWritten, 4 HasUnseenWriter, 5 Opened, 6 MayHoldSymlink,
        7 MayHoldHardLink, 8 MayHoldHidden, 9 FoldsCase, 10 NamedByCall, 11 ChangedByCall, 12 LeadsOut, 13 Mixed,
        14 ChangesUnseen
    }
    Architecture { 0 X86_64 }
    CallResult { 0 Returned(value), 1 Failed(errno), 2 Refused, 3 Unfinished, 4 NotReached }
    Ending { 0 Completed, 1 Exited(status), 2 Killed(signal), 3 Hung }
    CommandStatus { 0 Exited(status), 1 Killed(signal) }
    Dialect {
        0 Fchmodat2, 1 XattrAt, 2 StatNullPath, 3 StatNullPathCwd, 4 TmpfsUserXattrs,
        5 CreateDirectoryInvalid, 6 ExecDeniesWrite, 7 LinkOwnDescriptor, 8 SocketUserXattrs,
        9 CloneChecksSignal, 10 AclOfNoBytes, 11 OpenRegular, 12 OpenEmptyPath, 13 CloneNoNewPrivs,
        14 FailfsRoot, 15 Call(syscall), 16 FileCapabilities
    }
    AclTag { 0 Owner, 1 User(uid), 2 OwningGroup, 3 Group(gid), 4 Mask, 5 Other }
    Subject {
        0 Entry, 1 File, 2 Names, 3 Interpreter, 4 Confinement, 5 EntryAgain, 6 FileAgain, 7 NamesAgain,
        8 Unreachable, 9 ReadOnlySubvolume, 10 Project, 11 Listener, 12 Handlers, 13 Flags(argument),
        14 Protections, 15 Bytes, 16 ZeroBytes, 17 StoredBytes
    }
    FlagArgument {
        0 Open, 1 Resolve, 2 Stat, 3 Statx, 4 Access, 5 Unlink, 6 Link, 7 Rename, 8 Chmod, 9 Chown, 10 Times,
        11 Exec, 12 CloseRange, 13 Dup, 14 SetXattr, 15 XattrAt
    }
    Answer {
        0 Absent, 1 File(facts), 2 Changed { inode, kind }, 3 Names(names), 4 Interpreter { script, path },
        5 Confined, 6 Unsure, 7 Restricted, 8 Covered { mount }, 9 ConfinedUnlessPrivileged, 10 Marks(marks),
        11 Handlers { takes_contents, extensions }, 12 Flags(accepted), 13 SameBytes,
        14 OtherBytes { at, found }, 15 ExpectedBytesLost
    }
    ByteSource { 0 Zeros, 1 Call { seq, offset } }
}
