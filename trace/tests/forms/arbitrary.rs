//! Random records of every kind.

use kverdict_trace::*;
use monitor_common::calls::{Kind, ROWS};
use proptest::collection::vec;
use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;

fn name() -> BoxedStrategy<Bytes> {
    prop_oneof![vec(any::<u8>(), 0..8).prop_map(Bytes::from), ".{0,8}".prop_map(Bytes::from)].boxed()
}

fn names() -> impl Strategy<Value = Vec<Bytes>> {
    vec(name(), 0..3)
}

fn inode() -> BoxedStrategy<(InodeId, Attributes)> {
    let build = |(dev, ino, [mode, uid, gid, nlink]): (_, _, [u32; 4])| {
        (InodeId { dev, ino }, Attributes { mode, uid, gid, nlink })
    };
    any::<(u64, u64, [u32; 4])>().prop_map(build).boxed()
}

fn acl() -> impl Strategy<Value = Vec<AclEntry>> {
    use AclTag::*;
    let tag = select(vec![Owner, User(7), OwningGroup, Group(u32::MAX), Mask, Other]);
    vec((tag, 0..8u8).prop_map(|(tag, permissions)| AclEntry { tag, permissions }), 0..3)
}

fn times(seed: u64) -> FileTimes {
    let [atime, mtime, ctime] =
        [1, 2, 3].map(|turn| Timestamp(seed.rotate_left(turn) as i64, (seed >> turn) as u32));
    FileTimes { atime, mtime, ctime }
}

fn cursor() -> impl Strategy<Value = Cursor> {
    any::<(i32, u64, u64, bool)>().prop_map(|(fd, position, size, appends)| Cursor {
        fd,
        position,
        size,
        appends,
    })
}

fn watched() -> BoxedStrategy<WatchedFile> {
    let mapped = select(vec![Mapped::No, Mapped::Yes, Mapped::Untold]);
    let atime = select(vec![AtimeRule::Relative, AtimeRule::Always, AtimeRule::Never]);
    (cursor(), of(inode()), any::<u32>(), mapped, atime)
        .prop_map(|(at, inode, description, mapped, atime)| WatchedFile {
            at,
            inode: inode.map(|both| both.0),
            description,
            mapped,
            flags: !description,
            atime,
        })
        .boxed()
}

fn file() -> BoxedStrategy<FileFacts> {
    (inode(), any::<(u64, bool, bool)>(), of(name()), of(names()), acl(), acl())
        .prop_map(
            |((inode, attributes), (rdev, immutable, append_only), target, xattrs, acl, default_acl)| {
                FileFacts {
                    inode,
                    attributes,
                    rdev,
                    immutable,
                    append_only,
                    target,
                    xattrs,
                    acl,
                    default_acl,
                    encryption: immutable
                        .then_some(Encryption { policy: append_only.then_some(attributes.uid) }),
                    folds_case: rdev % 2 == 0,
                    holding: immutable.then(|| Holding { size: rdev, times: times(rdev) }),
                    is_output: rdev % 3 == 0,
                    capabilities: append_only.then_some(FileCapabilities {
                        permitted: rdev,
                        inheritable: !rdev,
                        effective: immutable,
                        root: attributes.gid,
                    }),
                }
            },
        )
        .boxed()
}

fn credentials() -> BoxedStrategy<Credentials> {
    any::<([u32; 4], [u32; 4], Option<[u32; 2]>, [u64; 5], u32, bool, bool)>()
        .prop_map(|(uids, gids, groups, sets, securebits, no_new_privs, namespaced)| {
            let [inheritable, permitted, effective, bounding, ambient] = sets;
            let groups = groups.map(Vec::from);
            Credentials {
                uids,
                gids,
                groups,
                inheritable,
                permitted,
                effective,
                bounding,
                ambient,
                securebits,
                no_new_privs,
                namespaced,
            }
        })
        .boxed()
}

fn arg(kind: Kind) -> BoxedStrategy<Arg> {
    let recorded = match kind {
        Kind::FcntlArg => {
            let lock = any::<[i64; 5]>().prop_map(|fields| Arg::Numbers(fields.into()));
            prop_oneof![any::<i32>().prop_map(|number| Arg::Int(number.into())), lock].boxed()
        }
        _ if kind.number(0).is_some() => {
            return any::<u64>().prop_map(move |register| Arg::Int(kind.number(register).unwrap())).boxed();
        }
        Kind::Path | Kind::Text | Kind::XattrValue | Kind::SocketAddress => {
            name().prop_map(Arg::Bytes).boxed()
        }
        Kind::Argv => names().prop_map(|words| Arg::Strings(words.into())).boxed(),
        _ => vec(any::<i64>(), 0..5).prop_map(|values| Arg::Numbers(values.into())).boxed(),
    };
    prop_oneof![3 => recorded, 1 => select(vec![Arg::Null, Arg::Unreadable, Arg::Omitted])].boxed()
}

fn call() -> BoxedStrategy<Call> {
    let known = (0..ROWS.len()).prop_flat_map(|index| {
        (
            Just(ROWS[index].syscall),
            ROWS[index].params.iter().map(|param| arg(param.kind)).collect::<Vec<_>>(),
        )
    });
    let unknown = ((600..=u32::MAX).prop_map(Syscall), vec(arg(Kind::Hex), 0..=6));
    (
        prop_oneof![9 => known, 1 => unknown],
        0..3u32,
        0..3u32,
        select(vec![Abi::X86_64, Abi::I386]),
        any::<u64>(),
        vec(watched(), 0..3),
    )
        .prop_map(|((syscall, args), pid, tid, abi, entered, watched)| {
            let args = args.into_iter().collect();
            Call {
                pid: Pid(pid),
                tid: Tid(tid),
                syscall,
                abi,
                entered: Time(entered),
                args,
                watched: watched.into(),
            }
        })
        .boxed()
}

fn output() -> impl Strategy<Value = Output> {
    let entry = (any::<(u64, i64, u8)>(), name()).prop_map(|((ino, next, kind), name)| DirEntry {
        ino,
        next,
        kind,
        name,
    });
    prop_oneof![
        Just(Output::None),
        (inode(), any::<(u64, u32)>()).prop_map(|((inode, attributes), (size, mask))| Output::Stat(Stat {
            inode,
            attributes,
            size,
            mask,
            times: (mask % 2 == 0).then(|| times(size))
        })),
        any::<([i32; 3], [i64; 2])>().prop_map(|([kind, whence, pid], [start, length])| Output::Lock(
            LockReport { kind, whence, start, length, pid }
        )),
        name().prop_map(Output::Bytes),
        (any::<(i64, i64, bool)>(), vec(entry, 0..3)).prop_map(|((from, to, cut), entries)| Output::Entries(
            Box::new(Entries { from, to, entries, cut })
        )),
        vec(any::<i32>(), 0..=2).prop_map(|fds| Output::Descriptors(fds.into_iter().collect())),
    ]
}

fn operation() -> impl Strategy<Value = Operation> {
    let ret = prop_oneof![
        any::<i64>().prop_map(Return::Value),
        (-600..9i64).prop_map(Return::Value),
        any::<i64>().prop_map(Return::Intercepted),
        Just(Return::Never)
    ];
    let witness = (inode(), any::<(u32, [bool; 4])>()).prop_map(
        |((inode, attributes), (generation, [created, watched, immutable, append_only]))| Witness {
            inode,
            generation,
            attributes,
            created,
            watched,
            immutable,
            append_only,
        },
    );
    (
        any::<(u64, u64)>(),
        call(),
        ret,
        output(),
        of(witness),
        of(credentials().prop_map(Box::new)),
        vec(cursor(), 0..3),
    )
        .prop_map(|((seq, exited), call, ret, output, witness, credentials, after)| Operation {
            after: after.into(),
            seq: Seq(seq),
            call,
            exited: Time(exited),
            ret,
            output,
            witness,
            credentials,
        })
}

fn mount() -> impl Strategy<Value = MountInfo> {
    (
        any::<(u32, u32, u64, [bool; 11], Option<u32>, Option<u32>)>(),
        name(),
        name(),
        ".{0,8}",
        names(),
        of(any::<u32>()),
    )
        .prop_map(
            |((id, parent, dev, options, shared, master), root, point, filesystem, layers, name_limit)| {
                let [
                    read_only,
                    superblock_read_only,
                    noexec,
                    nosuid,
                    nodev,
                    nosymfollow,
                    idmapped,
                    grpid,
                    noacl,
                    encrypts_all,
                    synced_scans,
                ] = options;
                let options = MountOptions {
                    read_only,
                    superblock_read_only,
                    noexec,
                    nosuid,
                    nodev,
                    nosymfollow,
                    idmapped,
                    grpid,
                    noacl,
                    encrypts_all,
                    only_mounter: grpid,
                    daemon_checks: noacl,
                };
                MountInfo {
                    id: MountId(id),
                    parent: MountId(parent),
                    dev,
                    root,
                    point,
                    filesystem,
                    options,
                    shared,
                    master,
                    layers,
                    name_limit,
                    synced_scans,
                    timekeeping: noexec.then(|| Timekeeping {
                        granularity: dev,
                        atime_granularity: id.into(),
                        earliest: nodev.then_some(-1),
                        latest: nosuid.then_some(dev as i64),
                        caches_by_name: grpid,
                    }),
                }
            },
        )
}

fn initial() -> impl Strategy<Value = Initial> {
    use Dialect::*;
    let dialect = select(vec![
        Call(Syscall::FILE_GETATTR),
        Fchmodat2,
        XattrAt,
        StatNullPath,
        StatNullPathCwd,
        TmpfsUserXattrs,
        CreateDirectoryInvalid,
        ExecDeniesWrite,
        LinkOwnDescriptor,
        SocketUserXattrs,
        CloneChecksSignal,
        AclOfNoBytes,
        OpenRegular,
    ]);
    (
        ".{0,8}",
        names(),
        any::<(u64, u64, [u8; 4])>(),
        vec(mount(), 0..3),
        vec((dialect, any::<bool>()), 0..4),
        names(),
    )
        .prop_map(|(kernel, command, (time, wall_clock, settings), mounts, dialects, scopes)| {
            let [symlinks, hardlinks, regular, fifos] = settings;
            let protections = Protections { symlinks, hardlinks, regular, fifos };
            Initial {
                kernel,
                command,
                time: Time(time),
                wall_clock,
                mounts,
                protections,
                dialects,
                scopes,
                follows: (time % 2 == 0).then_some(wall_clock),
                features: [Support::Offered, Support::Absent, Support::Broken(time as u16), Support::Ignored]
                    .map(|support| Offer { feature: "owners".into(), support, was_tried: time % 3 == 0 })
                    .into(),
                ..Initial::default()
            }
        })
}

fn incident() -> impl Strategy<Value = Record> {
    let kinds = vec![IncidentKind::Hung, IncidentKind::NotRemoved, IncidentKind::Died];
    (proptest::sample::select(kinds), any::<(String, Vec<u8>, Option<u16>)>()).prop_map(
        |(kind, (directory, path, errno))| {
            Record::Incident(Box::new(Incident { kind, directory, path: path.into(), errno }))
        },
    )
}

fn listing() -> impl Strategy<Value = Box<Listing>> {
    let unsettled =
        (names(), any::<[bool; 4]>()).prop_map(|(names, [may_be_links, directory, files, links])| {
            Unsettled { names, may_be_links, directory, files, links }
        });
    (name(), file(), vec((name(), of(file())), 0..3), any::<bool>(), unsettled).prop_map(
        |(path, directory, entries, complete, unsettled)| {
            Box::new(Listing { path, directory, entries, complete, unsettled })
        },
    )
}

fn carried_file() -> impl Strategy<Value = CarriedFile> {
    use FileMark::*;
    let marks = vec![
        Created,
        LinksCounted,
        Anonymous,
        MaybeWritten,
        HasUnseenWriter,
        Opened,
        MayHoldSymlink,
        MayHoldHardLink,
        MayHoldHidden,
        FoldsCase,
        NamedByCall,
        ChangedByCall,
        LeadsOut,
        Mixed,
    ];
    let set_by = any::<(u64, u32, Option<String>)>().prop_map(|(seq, syscall, predicted_by)| SetBy {
        seq: Seq(seq),
        syscall,
        predicted_by,
    });
    (
        file(),
        any::<([Option<u32>; 7], Option<u8>, [Doubt; 2])>(),
        vec(select(marks), 0..3),
        vec(of(set_by), 3),
    )
        .prop_map(
            |(file, (numbers, inode_flags, [attributes_doubt, links_doubt]), marks, mut set_by)| {
                let [generation, kind, mode, uid, gid, nlink, most_links] = numbers;
                CarriedFile {
                    identity: generation.map(|generation| (file.inode, generation)),
                    kind,
                    mode,
                    uid,
                    gid,
                    nlink,
                    most_links,
                    inode_flags,
                    rdev: file.rdev,
                    target: file.target,
                    xattrs: file.xattrs,
                    acl: uid.and(Some(file.acl)),
                    default_acl: gid.and(Some(file.default_acl)),
                    encryption: file.encryption,
                    marks,
                    mode_set_by: set_by.remove(0),
                    ids_set_by: set_by.remove(0),
                    entries_set_by: set_by.remove(0),
                    attributes_doubt,
                    links_doubt,
                }
            },
        )
}

fn carried() -> impl Strategy<Value = CarriedDirectory> {
    let leads_to = prop_oneof![
        select(vec![LeadsTo::Nothing, LeadsTo::Unknown, LeadsTo::Something]),
        carried_file().prop_map(|file| LeadsTo::File(Box::new(file))),
        name().prop_map(LeadsTo::SameAs),
    ];
    let entry = (name(), leads_to, any::<Doubt>()).prop_map(|(name, leads_to, doubt)| CarriedEntry {
        name,
        leads_to,
        doubt,
    });
    (name(), carried_file(), vec(entry, 0..3), any::<(bool, Doubt)>()).prop_map(
        |(path, directory, entries, (complete, doubt))| CarriedDirectory {
            path,
            directory,
            entries,
            complete,
            doubt,
        },
    )
}

fn task() -> impl Strategy<Value = TaskState> {
    let descriptor =
        (any::<(i32, u32)>(), of(name()), inode()).prop_map(|((fd, flags), path, (inode, attributes))| {
            OpenDescriptor { fd, flags, path, inode, attributes, by_path: flags % 2 == 0 }
        });
    (any::<(u32, u32, u32, u64, bool, bool)>(), credentials(), name(), of(name()), vec(descriptor, 0..3))
        .prop_map(
            |(
                (pid, tid, umask, descriptor_limit, more_descriptors, was_running),
                credentials,
                root,
                cwd,
                descriptors,
            )| {
                TaskState {
                    pid: Pid(pid),
                    cwd_inode: descriptors.first().map(|open| open.inode),
                    tid: Tid(tid),
                    credentials,
                    root,
                    cwd,
                    umask,
                    descriptor_limit,
                    descriptors,
                    more_descriptors,
                    was_running,
                    umask_unknown: umask % 2 == 0,
                    limit_unknown: pid % 2 == 0,
                    size_limit: was_running.then_some(descriptor_limit),
                }
            },
        )
}

fn fact() -> impl Strategy<Value = Fact> {
    use Subject::*;
    let subject = select(vec![
        StoredBytes,
        Bytes,
        ZeroBytes,
        Entry,
        File,
        Names,
        Interpreter,
        Confinement,
        ReadOnlySubvolume,
        Project,
        EntryAgain,
        FileAgain,
        NamesAgain,
        Unreachable,
        Listener,
        Handlers,
        Flags(FlagArgument::Open),
        Flags(FlagArgument::XattrAt),
    ]);
    let answer = prop_oneof![
        select(vec![
            Answer::Absent,
            Answer::Confined,
            Answer::ConfinedUnlessPrivileged,
            Answer::Restricted,
            Answer::Unsure,
            Answer::SameBytes,
            Answer::ExpectedBytesLost,
            Answer::OtherBytes { at: 7, found: None },
            Answer::OtherBytes { at: 0, found: Some(ByteSource::Zeros) }
        ]),
        any::<[u64; 3]>().prop_map(|[at, seq, offset]| Answer::OtherBytes {
            at,
            found: Some(ByteSource::Call { seq: Seq(seq), offset })
        }),
        file().prop_map(|file| Answer::File(Box::new(file))),
        (inode(), any::<u32>()).prop_map(|((inode, _), kind)| Answer::Changed { inode, kind }),
        names().prop_map(Answer::Names),
        any::<u32>().prop_map(|id| Answer::Covered { mount: MountId(id) }),
        any::<u64>().prop_map(Answer::Flags),
        any::<(u32, bool)>()
            .prop_map(|(mask, chooses_errno)| Answer::Marks(vec![Mark { mask, chooses_errno }])),
        (any::<bool>(), names())
            .prop_map(|(takes_contents, extensions)| Answer::Handlers { takes_contents, extensions }),
        (any::<bool>(), of(name())).prop_map(|(script, path)| Answer::Interpreter { script, path }),
    ];
    (any::<u64>(), subject, name(), answer).prop_map(|(seq, subject, path, answer)| Fact {
        seq: Seq(seq),
        subject,
        path,
        answer,
    })
}

fn case() -> impl Strategy<Value = Case> {
    let result = prop_oneof![
        any::<i64>().prop_map(CallResult::Returned),
        any::<u32>().prop_map(CallResult::Failed),
        select(vec![CallResult::Refused, CallResult::Unfinished, CallResult::NotReached]),
    ];
    let call = (any::<(String, Option<u64>)>(), result).prop_map(|((name, operation), result)| CaseCall {
        name,
        operation: operation.map(Seq),
        result,
    });
    let ending = select(vec![Ending::Completed, Ending::Exited(3), Ending::Killed(11), Ending::Hung]);
    (any::<(String, String)>(), vec(call, 0..3), ending).prop_map(|((name, directory), calls, ending)| Case {
        name,
        directory,
        calls,
        ending,
    })
}

pub fn records() -> impl Strategy<Value = Vec<Record>> {
    let spawn =
        any::<([u64; 3], [u32; 3])>().prop_map(|([entered, time, flags], [parent, pid, tid])| Spawn {
            entered: Time(entered),
            time: Time(time),
            parent: Tid(parent),
            pid: Pid(pid),
            tid: Tid(tid),
            flags,
        });
    let status =
        prop_oneof![any::<u8>().prop_map(CommandStatus::Exited), any::<u8>().prop_map(CommandStatus::Killed)];
    let record = prop_oneof![
        10 => operation().prop_map(Record::Operation),
        1 => call().prop_map(Record::InFlight),
        1 => initial().prop_map(|initial| Record::Initial(Box::new(initial))),
        1 => listing().prop_map(Record::Scanned),
        1 => prop_oneof![listing().prop_map(Record::Closing), Just(Record::Remounted), incident()],
        1 => carried().prop_map(|directory| Record::Carried(Box::new(directory))),
        1 => task().prop_map(|task| Record::Task(Box::new(task))),
        1 => case().prop_map(|case| Record::Case(Box::new(case))),
        2 => fact().prop_map(|fact| Record::Fact(Box::new(fact))),
        1 => prop_oneof![
            spawn.prop_map(Record::Spawn),
            any::<[u64; 3]>().prop_map(|[time, coarse, wall]| Record::Clock(ClockReading { time: Time(time), coarse, wall })),
        ],
        1 => any::<(u32, u64, bool)>()
            .prop_map(|(tid, time, dumped_core)| Record::Exit { tid: Tid(tid), time: Time(time), dumped_core }),
        1 => any::<u64>().prop_map(|count| Record::Lost { count }),
        1 => of(status).prop_map(|status| Record::End { status }),
    ];
    vec(record, 1..16)
}
