//! Where constants get their values.

use serde_json::{Value, json};

use crate::{Run, load_files};

/// The value of an expression in a context with these clauses.
fn value(context: &str, values: &str, ty: &str, expression: &str) -> Result<Value, String> {
    let text = format!(
        "context C {context} end
        machine M sees C variables v invariants @type v ∈ {ty} events event INITIALISATION then @set v ≔ {expression} end end"
    );
    load_files(&[("m.eventb", &text)], values).map(|model| Run::new(&model).variable("v"))
}

#[test]
fn partitions_of_partitions_close_a_carrier_set_and_an_equation_makes_another_name() {
    let context = "sets BITS constants LOW HIGH a b c alias axioms
        @all partition(BITS, LOW, HIGH) @low partition(LOW, {a}, {b}) @high HIGH = {c} @alias alias = b";
    assert_eq!(value(context, "", "ℙ(BITS)", "BITS ∖ {alias}"), Ok(json!(["a", "c"])));
}

#[test]
fn the_rest_of_a_partition_of_an_open_set_stays_symbolic() {
    let context =
        "sets FDS constants REAL CWD other axioms @all partition(FDS, REAL, {CWD}) @other other ∈ REAL";
    assert_eq!(
        value(context, "", "BOOL × BOOL", "bool(CWD ∈ REAL) ↦ bool(other ∈ REAL)"),
        Ok(json!({"pair": [false, true]}))
    );
}

#[test]
fn a_list_of_elements_must_agree_with_a_partition() {
    let error =
        value("sets L constants lo hi axioms @all partition(L, {lo}, {hi})", "sets.L = ['a']", "ℤ", "0")
            .unwrap_err();
    assert!(error.contains("axiom `all`"), "{error}");
}

#[test]
fn a_constant_that_its_axioms_leave_one_value_has_that() {
    assert_eq!(value("constants n axioms @range n ∈ 1 ‥ 9 @square n ∗ n = 49", "", "ℤ", "n"), Ok(json!(7)));
}

#[test]
fn the_values_file_gives_what_the_axioms_leave_open_and_must_satisfy_them() {
    let context = "sets USERS constants limit admin axioms @limit limit ∈ ℕ1 @admin admin ∈ USERS";
    let with = |values| value(context, values, "ℤ × ℙ(USERS)", "limit ↦ USERS ∖ {admin}");
    let given = "sets.USERS = ['ann', 'bob']\nconstants = { limit = 3, admin = 'ann' }";
    assert_eq!(with(given), Ok(json!({"pair": [3, ["bob"]]})));
    let [missing, wrong, misspelt] =
        ["", "constants.limit = 0", "constants.limits = 1"].map(|it| with(it).unwrap_err());
    assert!(missing.starts_with("m.eventb:2:") && missing.contains("`limit` has no value"), "{missing}");
    assert!(wrong.contains("axiom `limit` is false") && wrong.contains("limit = 0"), "{wrong}");
    assert!(misspelt.starts_with("values.toml:1:11: the model has no constant"), "{misspelt}");
}
