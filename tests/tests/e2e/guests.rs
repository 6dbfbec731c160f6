//! Booting guests. The tests that run inside them are the other modules.

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use vm::{Error, Guest, Kernel, Series};

fn kernel(series: Series) -> Kernel {
    let cache = env::var_os("KVERDICT_KERNELS").expect("no kernels; run `cargo xtask test`");
    Kernel::debian(series, Path::new(&cache)).unwrap()
}

#[test]
fn a_guest_runs_its_own_kernel_without_a_network_and_gives_back_output_files_and_status() {
    for series in Series::ALL {
        let kernel = kernel(series);
        let script = r#"uname -r >/out/release; ls /sys/class/net; echo "$GIVEN" "$0" >&2; exit 7"#;
        let guest = Guest::new(&kernel).include(["/bin/sh"]).env("GIVEN", "a 'b'");
        let mut output = Vec::new();
        let finished = guest.run_with_output(["/bin/sh", "-c", script, "$c"], &mut output).unwrap();
        assert_eq!((finished.code, str::from_utf8(&output).unwrap()), (7, "lo\na 'b' $c\n"));

        let results = tempfile::tempdir().unwrap();
        finished.unpack_into(results.path()).unwrap();
        let release = fs::read_to_string(results.path().join("release")).unwrap();
        assert!(release.starts_with(&format!("{}.", series.name())), "{release}");
    }
}

#[test]
fn a_guest_that_panics_is_an_error_with_its_console() {
    let crash = ["sh", "-c", "echo c >/proc/sysrq-trigger"];
    let error = Guest::new(&kernel(Series::Linux6_12)).run(crash).unwrap_err();
    assert!(matches!(&error, Error::Died { console } if console.contains("Kernel panic")), "{error}");
}

#[test]
fn a_guest_that_hangs_is_killed_at_its_limit() {
    let kernel = kernel(Series::Linux6_12);
    let error = Guest::new(&kernel).time_limit(Duration::from_secs(2)).run(["sleep", "1000"]).unwrap_err();
    assert!(matches!(error, Error::TimedOut { .. }), "{error}");
}

#[test]
fn a_missing_file_or_module_is_named_before_any_boot() {
    let kernel = kernel(Series::Linux6_1);
    for guest in
        [Guest::new(&kernel).include(["/no_such_thing"]), Guest::new(&kernel).modules(["no_such_thing"])]
    {
        let error = guest.run(["true"]).unwrap_err().to_string();
        assert!(error.contains("no_such_thing"), "{error}");
    }
}
