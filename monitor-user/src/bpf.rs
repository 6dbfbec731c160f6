//! The commands of the `bpf` system call that load and attach a program.
//!
//! aya's `EbpfLoader` and `BtfTracePoint` make the same calls, but each needs the kernel's BTF parsed whole, which takes as
//! long as all the rest of kverdict's start. aya still links the object, and makes and types the maps.
#![expect(unsafe_code, reason = "no library makes these calls without that parse")]

use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem};

use aya_obj::Function;
use aya_obj::generated::{bpf_attach_type, bpf_attr, bpf_cmd, bpf_prog_type};

/// Room for the verifier's account of a refused program.
const LOG_BYTES: usize = 16 << 20;

fn no_attributes() -> bpf_attr {
    // SAFETY: every member is an integer, and the kernel demands that the unused ones be 0.
    unsafe { mem::zeroed() }
}

/// # Safety
///
/// Each address among the attributes must be that of as much memory as `command` uses there.
unsafe fn call(command: bpf_cmd, attributes: &mut bpf_attr) -> io::Result<i32> {
    // SAFETY: the caller vouches for the addresses.
    let result = unsafe {
        libc::syscall(libc::SYS_bpf, command, std::ptr::from_mut(attributes), size_of::<bpf_attr>())
    };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as i32) }
}

/// # Safety
///
/// As for [`call`], and `command` must return a new descriptor.
unsafe fn open(command: bpf_cmd, attributes: &mut bpf_attr) -> io::Result<OwnedFd> {
    // SAFETY: the caller vouches for both.
    unsafe { call(command, attributes).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

/// Loads the types of an object.
pub(crate) fn load_types(btf: &[u8]) -> io::Result<OwnedFd> {
    let mut attributes = no_attributes();
    (attributes.__bindgen_anon_7.btf, attributes.__bindgen_anon_7.btf_size) =
        (btf.as_ptr() as u64, btf.len() as u32);
    // SAFETY: the kernel reads `btf`, and makes a descriptor.
    unsafe { open(bpf_cmd::BPF_BTF_LOAD, &mut attributes) }
}

/// Gives the map of a section of data its content.
pub(crate) fn fill(map: BorrowedFd<'_>, section: &aya_obj::Map) -> io::Result<()> {
    assert_eq!((section.key_size(), section.value_size() as usize), (4, section.data().len()));
    let (mut attributes, key) = (no_attributes(), 0_u32);
    attributes.__bindgen_anon_2.map_fd = map.as_raw_fd() as u32;
    attributes.__bindgen_anon_2.key = &raw const key as u64;
    attributes.__bindgen_anon_2.__bindgen_anon_1.value = section.data().as_ptr() as u64;
    // SAFETY: the kernel only reads a key and a value, of the sizes that were just checked.
    unsafe { call(bpf_cmd::BPF_MAP_UPDATE_ELEM, &mut attributes) }.map(drop)
}

/// Promises that a map will not change, so that the verifier takes its content as constants.
pub(crate) fn freeze(map: BorrowedFd<'_>) -> io::Result<()> {
    let mut attributes = no_attributes();
    attributes.__bindgen_anon_2.map_fd = map.as_raw_fd() as u32;
    // SAFETY: there is no address.
    unsafe { call(bpf_cmd::BPF_MAP_FREEZE, &mut attributes) }.map(drop)
}

/// Has the kernel verify and compile a linked program for the tracepoint with this BTF id. If it refuses, the verifier's
/// account goes to the debug log.
pub(crate) fn load_program(
    code: &Function,
    license: &CStr,
    types: BorrowedFd<'_>,
    tracepoint: u32,
) -> io::Result<OwnedFd> {
    let (functions, lines) = (code.func_info.func_info_bytes(), code.line_info.line_info_bytes());
    let load = |log: &mut [u8]| {
        let mut attributes = no_attributes();
        // SAFETY: any bits are valid.
        let own = unsafe { &mut attributes.__bindgen_anon_3 };
        own.prog_type = bpf_prog_type::BPF_PROG_TYPE_TRACING as u32;
        (own.expected_attach_type, own.attach_btf_id) =
            (bpf_attach_type::BPF_TRACE_RAW_TP as u32, tracepoint);
        own.prog_name[..15].iter_mut().zip(code.name.bytes()).for_each(|(place, byte)| *place = byte as _);
        (own.insns, own.insn_cnt) = (code.instructions.as_ptr() as u64, code.instructions.len() as u32);
        (own.license, own.prog_btf_fd) = (license.as_ptr() as u64, types.as_raw_fd() as u32);
        (own.func_info, own.func_info_cnt) = (functions.as_ptr() as u64, code.func_info.len() as u32);
        (own.line_info, own.line_info_cnt) = (lines.as_ptr() as u64, code.line_info.len() as u32);
        (own.func_info_rec_size, own.line_info_rec_size) =
            (code.func_info_rec_size as u32, code.line_info_rec_size as u32);
        if !log.is_empty() {
            (own.log_level, own.log_buf, own.log_size) = (1, log.as_mut_ptr() as u64, log.len() as u32);
        }
        // SAFETY: each address goes with the length of what it points to, and the kernel makes a descriptor.
        unsafe { open(bpf_cmd::BPF_PROG_LOAD, &mut attributes) }
    };
    load(&mut []).inspect_err(|_| {
        if log::log_enabled!(log::Level::Debug) {
            let mut log = vec![0; LOG_BYTES];
            drop(load(&mut log));
            log::debug!("{}: {}", code.name, String::from_utf8_lossy(&log).trim_end_matches('\0'));
        }
    })
}

/// Attaches a program to its tracepoint, until the returned descriptor is closed.
pub(crate) fn attach(program: BorrowedFd<'_>) -> io::Result<OwnedFd> {
    let mut attributes = no_attributes();
    attributes.raw_tracepoint.prog_fd = program.as_raw_fd() as u32;
    // SAFETY: there is no address, and the kernel makes a descriptor.
    unsafe { open(bpf_cmd::BPF_RAW_TRACEPOINT_OPEN, &mut attributes) }
}
