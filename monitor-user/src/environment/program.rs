//! Finds the interpreter of a program, as the kernel's loaders do.

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;

use bstr::ByteSlice;
use bytes::Bytes;
use object::LittleEndian as Le;
use object::elf::{EM_X86_64, ET_DYN, ET_EXEC, FileHeader64, PT_INTERP, ProgramHeader64};
use object::pod::{from_bytes, slice_from_all_bytes};
use object::read::elf::FileHeader;
use trace::Answer;

use super::paths::open_to_read;

/// What the kernel reads of a program to choose a loader: `BINPRM_BUF_SIZE` bytes, padded with zeros.
pub(super) type Head = [u8; 256];

pub(super) fn read_head(fd: BorrowedFd<'_>) -> Option<(File, Head)> {
    let (file, mut head) = (open_to_read(fd).ok()?, [0; size_of::<Head>()]);
    file.read_at(&mut head, 0).ok().map(|_| (file, head))
}

/// How the regular file behind `fd` starts. `None` unless it is a sound script or x86-64 program.
pub(super) fn read_interpreter(fd: BorrowedFd<'_>) -> Option<Answer> {
    let (file, head) = read_head(fd)?;
    Some(match head.strip_prefix(b"#!") {
        Some(line) => Answer::Interpreter { script: true, path: Some(script_interpreter(line)?) },
        None => Answer::Interpreter { script: false, path: elf_interpreter(&file, &head)? },
    })
}

/// `load_script` in fs/binfmt_script.c. A word that runs to the end of the buffer may have been cut.
fn script_interpreter(line: &[u8]) -> Option<Bytes> {
    let word = &line[line.find_not_byteset(b" \t")?..];
    let length = word.find_byteset(b" \t\n\0").filter(|&length| length > 0)?;
    Some(Bytes::copy_from_slice(&word[..length]))
}

/// `load_elf_binary` in fs/binfmt_elf.c. The inner `None` is a static program.
fn elf_interpreter(file: &File, head: &[u8]) -> Option<Option<Bytes>> {
    let read = |offset, length| {
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    let (header, _) = from_bytes::<FileHeader64<Le>>(head).ok()?;
    let entry = size_of::<ProgramHeader64<Le>>();
    let table = usize::from(header.e_phnum.get(Le)) * entry;
    let sound = header.is_supported()
        && matches!(header.e_type.get(Le), ET_EXEC | ET_DYN)
        && header.e_machine.get(Le) == EM_X86_64
        && usize::from(header.e_phentsize.get(Le)) == entry
        && (1..=4096).contains(&table);
    let table = sound.then(|| read(header.e_phoff.get(Le), table))??;
    let segments = slice_from_all_bytes::<ProgramHeader64<Le>>(&table).ok()?;
    let Some(segment) = segments.iter().find(|segment| segment.p_type.get(Le) == PT_INTERP) else {
        return Some(None);
    };
    let length =
        Some(segment.p_filesz.get(Le)).filter(|length| (2..=libc::PATH_MAX as u64).contains(length))?;
    let path = read(segment.p_offset.get(Le), length as usize).filter(|path| path.ends_with(b"\0"))?;
    Some(Some(Bytes::copy_from_slice(&path[..path.find_byte(0)?])))
}

#[cfg(test)]
mod tests {
    use super::script_interpreter;

    #[test]
    fn a_scripts_interpreter_is_the_first_whole_word() {
        assert_eq!(script_interpreter(b" \t/bin/sh -e\n").unwrap(), "/bin/sh");
        assert_eq!(script_interpreter(b"/bin/sh\r\n").unwrap(), "/bin/sh\r");
        assert_eq!(script_interpreter(b"sh\0\0").unwrap(), "sh");
        assert_eq!(script_interpreter(b" \n/bin/sh\n"), None);
        assert_eq!(script_interpreter(b"/bin/cut-off"), None);
    }
}
