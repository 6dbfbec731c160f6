//! A small state in which all of the base model's invariants hold.
//!
//! One user, `ann`, runs one process, which holds every role. The root directory has a directory and a
//! file in it. `staff` and `board` are roles that new ones can descend from.

use crate::naive::{Names, Value, evaluate};

/// Sets of elements. The `spare` ones are for what events create, and they keep the state small.
const POOLS: [(&str, &str); 9] = [
    ("Accesses", "ReadA WriteA"),
    ("AccessRights", "Read Write Execute Own"),
    ("SpecialAdmRoles", "EntitiesAR SubjectsAR UsersAR RolesAR ARolesAR"),
    ("Names", "n0 n1 n2 n3 n4 n5 n6 n7 n8 n9 n10 n11 n12 n13"),
    ("existing", "Root SRoot CommonRole ann annOrd annAdm staff board home notes"),
    ("spareUsers", "bob"),
    ("spareRoles", "role1 role2"),
    ("spareSubjects", "process1 process2"),
    ("spareEntities", "entity1 entity2 entity3 entity4"),
];

/// Each may use those before it.
const DEFINITIONS: [(&str, &str); 26] = [
    ("Union", "existing ∪ SpecialAdmRoles ∪ spareUsers ∪ spareRoles ∪ spareSubjects ∪ spareEntities"),
    ("CurrUnion", "existing ∪ SpecialAdmRoles"),
    ("UserAccs", "{ann}"),
    ("UserAdmRole", "{ann ↦ annAdm}"),
    ("UserOrdRole", "{ann ↦ annOrd}"),
    ("OrdRoles", "{CommonRole, annOrd, staff}"),
    ("AdmRoles", "SpecialAdmRoles ∪ {annAdm, board}"),
    ("Roles", "OrdRoles ∪ AdmRoles"),
    ("RParents", "Roles × {∅}"),
    (
        "RoleName",
        "{EntitiesAR ↦ n0, SubjectsAR ↦ n1, UsersAR ↦ n2, RolesAR ↦ n3, ARolesAR ↦ n4, CommonRole ↦ n5,
          annOrd ↦ n6, annAdm ↦ n7, staff ↦ n8, board ↦ n9}",
    ),
    (
        "RoleAdmRights",
        "(AdmRoles × {Roles × {Execute}})
         <+ {RolesAR ↦ (Roles × {Execute}) ∪ (OrdRoles × {Own}),
             ARolesAR ↦ (Roles × {Execute}) ∪ (AdmRoles × {Own}),
             annAdm ↦ Roles × {Read, Write, Execute}}",
    ),
    ("Containers", "{Root, home}"),
    ("Objects", "{notes}"),
    ("Entities", "Containers ∪ Objects"),
    ("Parent", "{home ↦ Root}"),
    ("EntityNames", "{home ↦ {Root ↦ n0}, notes ↦ {Root ↦ n1}}"),
    ("EntityMP", "Entities × {Root}"),
    ("Direct", "(Entities ∪ Roles) × {TRUE}"),
    ("Shared", "(Containers × {FALSE}) ∪ (Roles × {TRUE})"),
    ("RoleRights", "(Roles × {∅}) <+ {annOrd ↦ Entities × AccessRights, CommonRole ↦ Entities × {Execute}}"),
    ("Subjects", "{SRoot}"),
    ("SParent", "∅"),
    ("SubjectUser", "{SRoot ↦ ann}"),
    ("SubjectOwner", "∅"),
    ("SubjectAccesses", "{SRoot ↦ Entities × {WriteA}}"),
    ("SubjectAdmAccesses", "{SRoot ↦ Roles × Accesses}"),
];

pub fn state() -> Names {
    let mut names = Names::new();
    for (pool, elements) in POOLS {
        names.extend(elements.split(' ').map(|it| (it.to_owned(), Value::element(it))));
        names.insert(pool.to_owned(), Value::set(elements.split(' ').map(Value::element)));
    }
    for (name, text) in DEFINITIONS {
        let expression = rossi::parse_expression_str(text).unwrap_or_else(|error| panic!("{name}: {error}"));
        let value = evaluate(&names, |it| it.value(&expression)).value.expect("a well-defined expression");
        names.insert(name.to_owned(), value);
    }
    names
}
