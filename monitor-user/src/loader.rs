//! Makes the probes' maps, fills in their constants, and has the kernel verify their programs.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::{fs, thread};

use aya::maps::MapData;
use aya_obj::btf::BtfFeatures;
use aya_obj::{EbpfSectionKind, Object};
use monitor_common::wire::{
    ANY_UID, CAST_PLACEHOLDER, EVERY_FILE, MOST_ROOTS, Plan, SCRATCH_PER_CPU, Settings, WatchedRoot,
};
use zerocopy::{IntoBytes, transmute};

use crate::error::{Action, Error};
use crate::kernel::{Cast, Kernel};
use crate::options::{Options, Watched};
use crate::probes::refusal;
use crate::{bpf, rings};

static OBJECT: &[u8] = include_bytes!("../probes/probes.o");

/// `BPF_JMP | BPF_CALL`, with `BPF_PSEUDO_KFUNC_CALL` as its source register.
const KERNEL_FUNCTION_CALL: u64 = 0x2085;
const BUFFER_BYTES: std::ops::RangeInclusive<u32> = 128 << 10..=1 << 30;
/// How many open files the probes remember to have watched.
const WATCHED_FILES: u32 = 16_384;

/// Each program and its tracepoint, in the order in which they are attached.
pub(crate) const PROGRAMS: [(&str, &str); 5] = [
    ("task_gone", "sched_process_exit"),
    ("task_fork", "sched_process_fork"),
    ("task_exec", "sched_process_exec"),
    ("call_exit", "sys_exit"),
    ("call_entry", "sys_enter"),
];

/// The object with its maps made, before its programs are loaded.
pub(crate) struct Linked {
    /// The programs name these by their descriptors, so those that are taken from here must outlive [`verify`](Self::verify).
    pub maps: HashMap<String, MapData>,
    object: Object,
    types: OwnedFd,
    tracepoints: [u32; PROGRAMS.len()],
}

impl Linked {
    /// Has the kernel verify and compile the programs, each on its own thread. They come in the order of [`PROGRAMS`].
    pub fn verify(self) -> Result<Vec<OwnedFd>, Error> {
        let Self { object, types, tracepoints, .. } = &self;
        let verify = |(name, _): (&'static str, _), tracepoint| {
            let code = &object.functions[&object.programs[name].function_key()];
            bpf::load_program(code, &object.license, types.as_fd(), tracepoint)
                .map_err(|error| refusal(name, &error))
        };
        thread::scope(|scope| {
            // The last two take the longest, so they start first.
            let all = PROGRAMS.into_iter().zip(*tracepoints).rev();
            let threads = Vec::from_iter(all.map(|(program, id)| scope.spawn(move || verify(program, id))));
            threads.into_iter().rev().map(|thread| thread.join().expect("loading does not panic")).collect()
        })
    }
}

/// `reach` is one of [`monitor_common::wire::reach`].
pub(crate) fn settings(options: &Options, reach: u32) -> Result<Settings, Error> {
    let processors = aya::util::online_cpus().map_err(|(_, error)| error).to("count the processors")?.len();
    let bytes = options.buffer_bytes(processors);
    if !bytes.is_power_of_two() || !BUFFER_BYTES.contains(&bytes) {
        let message =
            format!("the buffer cannot have {bytes} bytes: give a power of two from 128 KiB to 1 GiB");
        return Err(Error::BadOption(message));
    }
    let mut comm = [0; 16];
    if let Some(name) = &options.filter.comm {
        if name.is_empty() {
            return Err(Error::BadOption(
                "the task name to filter by is empty: give a program's name".into(),
            ));
        }
        let length = name.len().min(15);
        comm[..length].copy_from_slice(&name[..length]);
    }
    let namespace = fs::metadata("/proc/self/ns/pid").to("read /proc/self/ns/pid (is /proc mounted?)")?;
    let mut roots = [WatchedRoot::default(); MOST_ROOTS];
    let root_count = match &options.watched {
        Watched::Nothing => 0,
        Watched::Trees(trees) if trees.len() <= MOST_ROOTS => {
            roots[..trees.len()].copy_from_slice(trees);
            trees.len() as u32
        }
        Watched::Trees(_) | Watched::Everything => EVERY_FILE,
    };
    Ok(Settings {
        rings: rings::divide(bytes.into(), processors, options.has_payload()),
        roots,
        root_count,
        comm: transmute!(comm),
        uid: options.filter.uid.unwrap_or(ANY_UID),
        pid_namespace: namespace.ino() as u32,
        reach,
        failed_only: options.filter.failed_only.into(),
        ..Settings::default()
    })
}

/// Makes the maps, and links the programs to them and to the running kernel.
pub(crate) fn link(mut settings: Settings, plans: &[Plan]) -> Result<Linked, Error> {
    // The rings take as long to clear as the kernel's types take to read, and neither needs the other.
    let (kernel, begun) = thread::scope(|scope| {
        let (kernel, begun) =
            (scope.spawn(|| Kernel::read(PROGRAMS.map(|program| program.1))), begin(&settings));
        (kernel.join().expect("reading BTF does not panic"), begun)
    });
    let (kernel, (mut object, types, maps)) = (kernel?, begun?);

    settings.files_type = kernel.cast.map_or(0, |cast| cast.files_type);
    let level = [log::max_level() as u8];
    let constants = [
        ("LAYOUT", kernel.layout.as_bytes()),
        ("SETTINGS", settings.as_bytes()),
        ("CALL_PLANS", plans.as_bytes()),
        (aya_log::LEVEL, &level),
    ];
    let constants = constants.into_iter().map(|(name, bytes)| (name, (bytes, true))).collect();
    object.patch_map_data(constants).expect("the object and the loader share these types");
    let sections = std::mem::take(&mut object.maps);
    for (name, section) in sections.iter().filter(|(_, section)| !section.data().is_empty()) {
        let (map, is_constant) = (maps[name].fd().as_fd(), section.section_kind() == EbpfSectionKind::Rodata);
        let filled =
            bpf::fill(map, section).and_then(|()| if is_constant { bpf::freeze(map) } else { Ok(()) });
        filled.map_err(|error| refusal("the maps", &error))?;
    }

    let code = object.functions.keys().map(|&(section, _)| section).collect();
    let descriptors =
        sections.iter().map(|(name, map)| (name.as_str(), maps[name].fd().as_fd().as_raw_fd(), map));
    object
        .relocate_maps(descriptors, &code)
        .and_then(|()| object.relocate_calls(&code))
        .expect("the object links");
    // On a kernel without `bpf_rdonly_cast` the placeholder stays in the code, but is never reached.
    if let Some(Cast { function, .. }) = kernel.cast {
        let [placeholder, call] = [CAST_PLACEHOLDER, u64::from(function) << 32 | KERNEL_FUNCTION_CALL]
            .map(|word| aya_obj::copy_instructions(&word.to_le_bytes()).expect("it is one instruction")[0]);
        let instructions = object.functions.values_mut().flat_map(|function| &mut function.instructions);
        instructions
            .filter(|one| (one.code, one.imm) == (placeholder.code, placeholder.imm))
            .for_each(|one| *one = call);
    }

    Ok(Linked { maps, object, types, tracepoints: kernel.tracepoints })
}

/// Parses the object, loads its types, and makes its maps.
fn begin(settings: &Settings) -> Result<(Object, OwnedFd, HashMap<String, MapData>), Error> {
    // The parser needs aligned bytes, which a copy on the heap is and the embedded object may not be.
    let mut object = Object::parse(&Vec::from(OBJECT)).expect("the object is whole");
    // Linux 6.1 has them all.
    let features = BtfFeatures::new(true, true, true, true, true, true, true, true);
    let types =
        object.fixup_and_sanitize_btf(&features).ok().flatten().expect("the object has types").to_bytes();
    let types = bpf::load_types(&types).map_err(|error| refusal("the probes' types", &error))?;
    let cpus = aya::util::nr_cpus().map_err(|(_, error)| error).to("count the processors")?;
    let mut maps = HashMap::new();
    for (name, map) in &mut object.maps {
        match name.as_str() {
            "RINGS" => {
                map.set_max_entries(settings.rings.count);
                map.set_value_size(settings.rings.value_size() as u32);
            }
            "SCRATCH" => map.set_max_entries(cpus as u32 * SCRATCH_PER_CPU),
            "WATCHED" if settings.root_count != 0 => map.set_max_entries(WATCHED_FILES),
            _ => {}
        }
        let made = MapData::create(map.clone(), name, Some(types.as_fd()));
        maps.insert(name.clone(), made.map_err(|error| refusal("the maps", &error))?);
    }
    Ok((object, types, maps))
}
