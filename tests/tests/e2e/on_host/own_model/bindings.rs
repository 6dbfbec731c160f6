//! How a model's names and variables are tied to calls and to the built-in state.

use kverdict_tests::{Report, Run, Scratch};

use super::{broken, judge, model};

const CONTEXT: &str = "context C sets PROCS FILES STRINGS USERS PERMISSIONS constants S_IWOTH axioms @bit S_IWOTH ∈ PERMISSIONS end\n";

fn check(machine: &str, binding: &str, before: &str, script: &str) -> Report {
    let scratch = Scratch::new();
    scratch.prepare(before);
    let folder = model(&scratch, &format!("{CONTEXT}{machine}"), binding);
    judge(&scratch, "check", &folder, &["--min-judged", "0", "--scope", ".", "--", "sh", "-ec", script])
}

/// It keeps the modes of directories by itself, and has no event for chmod.
const OWN_MODES: &str = "machine M sees C variables Mode invariants @modes Mode ∈ FILES ⇸ ℙ(PERMISSIONS) events
    event INITIALISATION then @none Mode ≔ ∅ end
    event mkdir any file perms where @types file ∈ FILES ∧ perms ⊆ PERMISSIONS then @set Mode(file) ≔ perms end
    event rmdir any file where @is_private file ∈ dom(Mode) ∧ S_IWOTH ∉ Mode(file) end
end";

#[test]
fn what_a_call_without_an_event_has_changed_or_what_was_there_before_is_undetermined() {
    let script = "umask 0; mkdir changed kept; chmod 700 changed; rmdir changed old kept";
    let report = check(OWN_MODES, "", "mkdir -m 700 old", script);
    report.assert_undetermined(&[("call without an event", 1), ("unknown state", 1)]);
    assert!(report.violations.len() == 1 && broken(&report) == [("rmdir", "is_private")].into(), "{report}");
    assert_eq!(report.json["model"]["without_event"]["chmod"], 1, "{report}");
}

#[test]
fn a_mirrored_variable_knows_both() {
    let script = "umask 0; mkdir changed; chmod 700 changed; rmdir changed old";
    check(OWN_MODES, "mirror.Mode = 'modes'", "mkdir -m 700 old", script)
        .assert_conforms()
        .assert_undetermined(&[]);
}

#[test]
fn an_invariant_on_a_mirror_is_checked_after_a_call_without_an_event() {
    let machine = OWN_MODES.replace(" events\n", " @private ∀f · f ∈ dom(Mode) ⇒ S_IWOTH ∉ Mode(f) events\n");
    let report = check(&machine, "mirror.Mode = 'modes'", "mkdir -m 777 old", "mkdir -m 700 d; chmod 707 d");
    report.assert_findings(&["chmod breaks invariant `private`"]);
    assert!(report.json["violations"][0]["state"].to_string().contains("/d ↦ {S_IWOTH}"), "{report}");
}

#[test]
fn other_names_are_bound_and_a_variable_of_the_models_own_remembers() {
    let machine = "context D extends C constants SECRET axioms @name SECRET ∈ STRINGS end
    machine M sees D variables Knowing invariants @type Knowing ⊆ PROCS events
        event INITIALISATION then @nobody Knowing ≔ ∅ end
        event learn any who name where @types who ∈ PROCS @secret name = SECRET then @knows Knowing ≔ Knowing ∪ {who} end
        event make any who where @no_leak who ∉ Knowing end
    end";
    let binding = "assumptions = ['secret']\nown = ['Knowing']\nrefusals = []\nparameters.who = 'proc'\nlinux.SECRET = 'string key'
        events = { learn = 'open_exists', make = ['open_create', 'mkdir'] }";
    let report =
        check(machine, binding, "touch key other", ": <other; : >first; : <key; mkdir by-a-child; : >leak");
    assert!(report.violations.len() == 1 && broken(&report) == [("make", "no_leak")].into(), "{report}");
    assert!(report.json["violations"][0]["call"].as_str().unwrap().contains("leak"), "{report}");
}

#[test]
fn a_variable_that_has_no_column_for_what_a_call_without_an_event_changes_raises_no_alarm() {
    let machine = "machine M sees C variables Taken invariants @type Taken ⊆ STRINGS events
        event INITIALISATION then @none Taken ≔ ∅ end
        event mkdir any name where @is_free name ∉ Taken then @take Taken ≔ Taken ∪ {name} end
    end";
    let report = check(machine, "", ":", "mkdir d; rmdir d; mkdir d");
    report.assert_suspects(&[("call without an event", 1)]).outcome.assert_code(3);
    assert_eq!(broken(&check(machine, "", "mkdir a", "mkdir d a/d")), [("mkdir", "is_free")].into());
}

#[test]
fn strings_and_users_in_the_bindings_values_are_the_real_ones() {
    let machine = "context D extends C constants Secret Admins axioms @types Secret ⊆ STRINGS ∧ Admins ⊆ USERS end
    machine M sees D events event mkdir any name owner where @admin owner ∈ Admins @public name ∉ Secret end end";
    let report =
        check(machine, "constants = { Secret = ['key'], Admins = ['user 0'] }", ":", "mkdir open key");
    assert!(
        report.judged == 2 && report.violations.len() == 1 && broken(&report) == [("mkdir", "public")].into(),
        "{report}"
    );
}

#[test]
fn a_wrong_binding_is_refused_at_the_mistake_before_the_command_runs() {
    let scratch = Scratch::new();
    for (from, to, binding, expected) in [
        ("", "", "mirrors.Mode = 'modes'", "binding.toml:1:1: unknown field `mirrors`"),
        ("", "", "mirror.Modes = 'modes'", "binding.toml:1:8: the model has no variable"),
        ("", "", "mirror.Mode = 'mode'", "binding.toml:1:15: there is no"),
        ("", "", "mirror.Mode = 'owners'", "binding.toml:1:15: `Mode` cannot mirror `owners`"),
        ("", "", "\nevents.rmdir = 'remove'", "binding.toml:2:16: kverdict has no event"),
        ("", "", "parameters.file = 'inode'", "binding.toml:1:12: no event has a parameter"),
        ("", "", "refusals = ['EACCESS']", "binding.toml:1:13: this errno is unknown"),
        ("", "", "assumptions = ['private']", "binding.toml:1:16: machine M has no guard"),
        ("", "", "linux.S_IWOTH = 'user 0x'", "binding.toml:1:17:"),
        (
            "S_IWOTH axioms",
            "S_IWOTH TOP axioms @top TOP ∈ FILES",
            "",
            "m.eventb:1:72: `TOP` stands for none of the files",
        ),
        ("S_IWOTH", "OWRITE", "", "m.eventb:1:64: constant `OWRITE` stands for no bit"),
        (
            "file where",
            "file name where @name name = 1",
            "",
            "m.eventb:5:26: parameter `name` of rmdir cannot be",
        ),
        ("dir any", "_directory any", "", "no event of machine M stands for a call"),
    ] {
        let text = format!("{CONTEXT}{OWN_MODES}");
        let folder = model(&scratch, &if from.is_empty() { text } else { text.replace(from, to) }, binding);
        let outcome =
            scratch.kverdict().args(["check", "--model"]).arg(folder).args(["--", "touch", "ran"]).outcome();
        assert!(
            outcome.assert_code(2).stderr.contains(expected) && !scratch.join("ran").exists(),
            "{expected} in {outcome}"
        );
    }
}
