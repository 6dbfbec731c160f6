//! Numbers, each in the notation of its kind.

use std::fmt::{self, Formatter};

use linux_raw_sys::general as g;
use monitor_common::calls::Kind;

use super::SignalName;
use super::constants::{self as names, Names};

pub(super) fn write_number(f: &mut Formatter<'_>, kind: Kind, value: i64) -> fmt::Result {
    let bits = value as u64;
    match kind {
        Kind::DirFd if value == i64::from(g::AT_FDCWD) => f.write_str("AT_FDCWD"),
        Kind::Id if bits == u64::from(u32::MAX) => f.write_str("-1"),
        Kind::Size => write!(f, "{bits}"),
        Kind::Flags | Kind::Hex => write_flags(f, &[], bits),
        Kind::Mode => write!(f, "0{bits:02o}"),
        Kind::TypeAndMode => write_type_and_mode(f, bits),
        // `new_decode_dev` in include/linux/kdev_t.h.
        Kind::Device => {
            write!(f, "makedev({:#x}, {:#x})", (bits >> 8) & 0xfff, (bits & 0xff) | ((bits >> 12) & 0xfff00))
        }
        Kind::Signal => write!(f, "{}", SignalName(value)),
        Kind::OpenFlags => {
            let access = bits & u64::from(g::O_ACCMODE);
            write_constant(f, names::ACCESS_MODES, access)?;
            write_more_flags(f, names::OPEN, bits & !access)
        }
        Kind::DescriptorFlags => write_flags(f, names::OPEN, bits),
        Kind::AtFlags => write_flags(f, names::AT, bits),
        Kind::AccessFlags => write_flags(f, names::ACCESS_AT, bits),
        Kind::AccessMode => write_flags(f, names::ACCESS, bits),
        Kind::RenameFlags => write_flags(f, names::RENAME, bits),
        Kind::CloseRangeFlags => write_flags(f, names::CLOSE_RANGE, bits),
        Kind::CloneFlags => write_flags(f, names::CLONE, bits),
        Kind::MountFlags => write_flags(f, names::MOUNT, bits),
        Kind::UmountFlags => write_flags(f, names::UMOUNT, bits),
        Kind::XattrFlags => write_flags(f, names::XATTR, bits),
        Kind::StatxMask => write_flags(f, names::STATX, bits),
        Kind::FcntlCommand => write_constant(f, names::FCNTL, bits),
        Kind::PrctlOption => write_constant(f, names::PRCTL, bits),
        Kind::IoctlRequest => write_constant(f, names::IOCTL, bits),
        Kind::Resource => write_constant(f, names::RESOURCES, bits),
        _ => write!(f, "{value}"),
    }
}

/// The flags of `clone` itself, whose low byte is the signal to send on exit.
pub(super) fn write_clone_flags(f: &mut Formatter<'_>, bits: u64) -> fmt::Result {
    let signal = bits & u64::from(g::CSIGNAL);
    match (bits & !signal, SignalName(signal as i64)) {
        (flags, SignalName(0)) => write_flags(f, names::CLONE, flags),
        (0, signal) => write!(f, "{signal}"),
        (flags, signal) => write_flags(f, names::CLONE, flags).and_then(|()| write!(f, "|{signal}")),
    }
}

pub(super) fn write_type_and_mode(f: &mut Formatter<'_>, mode: u64) -> fmt::Result {
    match (mode & u64::from(g::S_IFMT), mode & 0o7000) {
        (0, _) => write!(f, "0{mode:02o}"),
        (kind, special) => {
            write_constant(f, names::FILE_TYPES, kind)?;
            write_more_flags(f, names::SPECIAL_BITS, special)?;
            write!(f, "|0{:02o}", mode & 0o777)
        }
    }
}

pub(super) fn write_constant(f: &mut Formatter<'_>, names: Names, value: u64) -> fmt::Result {
    match names.iter().find(|&&(known, _)| known == value) {
        Some((_, name)) => f.write_str(name),
        None if value == 0 => f.write_str("0"),
        None => write!(f, "{value:#x}"),
    }
}

pub(super) fn write_flags(f: &mut Formatter<'_>, names: Names, mut bits: u64) -> fmt::Result {
    if bits == 0 {
        return write_constant(f, names, 0);
    }
    let mut separator = "";
    for &(flag, name) in names {
        if flag != 0 && bits & flag == flag {
            write!(f, "{separator}{name}")?;
            (bits, separator) = (bits & !flag, "|");
        }
    }
    if bits == 0 { Ok(()) } else { write!(f, "{separator}{bits:#x}") }
}

fn write_more_flags(f: &mut Formatter<'_>, names: Names, bits: u64) -> fmt::Result {
    if bits == 0 { Ok(()) } else { f.write_str("|").and_then(|()| write_flags(f, names, bits)) }
}
