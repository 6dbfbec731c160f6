//! Finds the kernel's reports of its own faults in what it printed.

use crate::notes::MARK;

/// An oops, a `WARN` or a panic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incident {
    /// Its first line, without times, CPUs, pids and addresses, so that a repeat has the same title.
    pub title: String,
    /// The whole report, as the console showed it.
    pub text: String,
    /// The number of the last [note](crate::Notes) that the command wrote before it.
    pub after_note: Option<u64>,
}

/// The texts with which a report begins. Stalls and lock-ups are left out, because an emulated guest on a
/// busy host reports those even when its kernel is sound.
const OPENINGS: &[&str] = &[
    "BUG: ",
    "Kernel panic - not syncing",
    "Oops: ",
    "PANIC: ",
    "UBSAN: ",
    "WARNING: ",
    "divide error: ",
    "double fault: ",
    "general protection fault",
    "int3: ",
    "invalid opcode: ",
    "kernel BUG at ",
    "stack segment: ",
];

/// `print_oops_end_marker` in kernel/panic.c.
const END: &str = "---[ end ";
const CUT: &str = "------------[ cut here ]";
const MOST_LINES: usize = 150;

/// The incidents in a console's text. Repeats of a title are left out.
pub(crate) fn incidents(console: &str) -> Vec<Incident> {
    let (lines, notes): (Vec<_>, Vec<_>) = kernel_lines(console).unzip();
    let (mut found, mut at) = (Vec::<Incident>::new(), 0);
    while let Some(first) = (at..lines.len()).find(|&index| opens(message(lines[index]))) {
        let opening = message(lines[first]);
        let is_warning = ["WARNING: ", "UBSAN: "].iter().any(|word| opening.starts_with(word));
        // A `WARN` prints its message between the "cut here" line and the "WARNING:" line, so the report
        // starts at the cut.
        let cut =
            (at.max(first.saturating_sub(3))..first).find(|&index| message(lines[index]).starts_with(CUT));
        let limit = lines.len().min(first + MOST_LINES);
        // An oops goes on to the panic that it causes, and the two are one fault.
        let end = (first + 1..limit).find_map(|index| match message(lines[index]) {
            line if is_warning && line.starts_with(END) => Some(index + 1),
            line if is_warning && (opens(line) || line.starts_with(CUT)) => Some(index),
            _ => None,
        });
        at = end.unwrap_or(limit);
        let report = &lines[cut.unwrap_or(first)..at];
        // Drivers print advice that also starts with "WARNING:", but without a call trace.
        let has_stack = report.iter().any(|line| message(line).starts_with("Call Trace:"));
        let title = title(opening);
        if (has_stack || !opening.starts_with("WARNING: ")) && found.iter().all(|other| other.title != title)
        {
            found.push(Incident { title, text: report.join("\n"), after_note: notes[first] });
        }
    }
    found
}

/// The lines of a console but for the marks of notes, each with the number of the last note before it.
pub(crate) fn kernel_lines(console: &str) -> impl Iterator<Item = (&str, Option<u64>)> {
    let mut note = None;
    console.lines().filter_map(move |line| {
        let mark = message(line).strip_prefix(MARK).and_then(|number| number.parse().ok());
        note = mark.or(note);
        mark.is_none().then_some((line, note))
    })
}

fn opens(message: &str) -> bool {
    OPENINGS.iter().any(|opening| message.starts_with(opening))
}

/// A line without `[   12.345678]`, and the `[  T123]` of `CONFIG_PRINTK_CALLER`.
fn message(line: &str) -> &str {
    let is_stamp = |inside: &str| inside.bytes().all(|byte| byte.is_ascii_digit() || b" .TC".contains(&byte));
    match line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((inside, rest)) if is_stamp(inside) => message(rest),
        _ => line.trim(),
    }
}

fn title(opening: &str) -> String {
    let mut words = opening.split_whitespace();
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        let is_address = word.len() >= 16 && word.trim_end_matches(':').bytes().all(is_of_address);
        match word {
            "CPU:" | "PID:" => _ = words.next(),
            // Since Linux 6.19 a `WARN` ends with its CPU and task.
            _ if word.starts_with("CPU#") => break,
            _ if is_address => kept.push("ADDRESS"),
            _ => kept.push(word.split_once("+0x").map_or(word, |(function, _)| function)),
        }
    }
    kept.join(" ")
}

fn is_of_address(byte: u8) -> bool {
    byte.is_ascii_hexdigit() || byte == b'x'
}

#[cfg(test)]
mod tests {
    use super::incidents;

    fn warning(pid: u32) -> String {
        format!(
            "[    3.1] ------------[ cut here ]------------\r\n\
             [    3.1][  T{pid}] WARNING: CPU: 1 PID: {pid} at fs/inode.c:332 drop_nlink+0x3e/0x50\r\n\
             [    3.2] Call Trace:\r\n[    3.2]  vfs_unlink+0x10/0x20\r\n\
             [    3.2] ---[ end trace 0000000000000000 ]---\r\n[    3.3] unrelated\r\n"
        )
    }

    #[test]
    fn a_repeated_warning_is_one_incident_from_its_cut_to_its_end() {
        let found = incidents(&(warning(71) + &warning(90)));
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].title, "WARNING: at fs/inode.c:332 drop_nlink");
        assert!(found[0].text.starts_with("[    3.1] ---") && found[0].text.ends_with("000 ]---"));
    }

    #[test]
    fn an_oops_and_the_panic_that_it_causes_are_one_incident() {
        let oops = "[ 4.0] BUG: kernel NULL pointer dereference, address: 0000000000000008\n\
                    [ 4.0] Oops: 0000 [#1] PREEMPT SMP NOPTI\n[ 4.0] Call Trace:\n\
                    [ 4.0] ---[ end trace 0000000000000000 ]---\n\
                    [ 4.1] Kernel panic - not syncing: Fatal exception\n";
        let found = incidents(&(warning(7) + oops));
        assert_eq!(found.len(), 2);
        assert_eq!(found[1].title, "BUG: kernel NULL pointer dereference, address: ADDRESS");
        assert!(found[1].text.ends_with("Fatal exception"));
    }

    #[test]
    fn an_incident_follows_the_last_note_before_it_and_shows_no_mark() {
        let mark = |number| format!("[    3.0] kverdict: note {number}\r\n");
        let interrupted = warning(7).replace("[    3.2] Call", &(mark(3) + "[    3.2] Call"));
        let found = incidents(&[mark(1), mark(2), interrupted, mark(4)].concat());
        assert_eq!(found[0].after_note, Some(2));
        assert_eq!(found[0].text, incidents(&warning(7))[0].text);
    }

    #[test]
    fn advice_and_stalls_are_no_incidents_and_hide_none() {
        let noise = "[ 0.1] WARNING: this is advice\n[ 0.2] Spectre V2 : WARNING: eBPF is enabled\n\
                     [ 0.3] watchdog: BUG: soft lockup - CPU#0 stuck for 22s!\n";
        assert_eq!(incidents(noise), []);
        assert_eq!(incidents(&format!("{noise}{}", warning(1))), incidents(&warning(1)));
    }
}
