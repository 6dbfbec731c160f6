//! Compiles each `programs/NAME.c`. They are linked statically, so that they run in a guest as they
//! are and make no calls of a dynamic loader.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=programs");
    let built = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("programs");
    fs::create_dir_all(&built)?;
    println!("cargo::rustc-env=BUILT_PROGRAMS={}", built.display());

    let files = fs::read_dir("programs")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let ending_in =
        |end: &'static str| files.iter().filter(move |file| file.extension() == Some(end.as_ref()));
    let newest_header = ending_in("h").filter_map(|header| modified(header)).max();
    for source in ending_in("c") {
        let program = built.join(source.file_stem().expect("a file with an extension has a stem"));
        if modified(&program) <= modified(source).max(newest_header) {
            compile(source, &program)?;
        }
    }
    Ok(())
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

fn compile(source: &Path, program: &Path) -> io::Result<()> {
    let output = Command::new("cc")
        .args(["-static", "-s", "-O1", "-Wall", "-pthread", "-D_GNU_SOURCE=", "-o"])
        .args([program, source])
        .output()?;
    let level = if output.status.success() { "warning" } else { "error" };
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        println!("cargo::{level}={line}");
    }
    Ok(())
}
