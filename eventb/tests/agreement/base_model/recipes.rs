//! For each event of the base model, how to choose parameters that are likely to enable it.
//!
//! A recipe is a list of steps with `|` between them. `p ∈ S` draws `p` from a set, and `p = E` computes
//! it. A step may use those before it, and may name a value that is no parameter.

/// Every recipe starts by choosing who acts. The first process has the most rights, so it acts most.
pub const ACTOR: &str = "anyone ∈ Subjects ∪ {SRoot} | subject ∈ {SRoot, anyone}";

const OUTPUT: &str = "object ∈ Objects ∩ dom(SubjectAccesses(subject))";

const NEW_ENTITY: &str = "new ∈ spareEntities ∖ CurrUnion | object = new | container = new
    | parent ∈ Containers | name ∈ Names | role = UserOrdRole(SubjectUser(subject)) | dLabel ∈ BOOL
    | mountPoint = {TRUE ↦ Root, FALSE ↦ {TRUE ↦ parent, FALSE ↦ EntityMP(parent)}(Direct(parent))}(dLabel)
    | roleRights = (λr · r ∈ Roles ∣ RoleRights(r) ∪ ({new} ×
        {TRUE ↦ {role ↦ Own}[{r}], FALSE ↦ RoleRights(r)[{mountPoint}]}(dLabel)))";

const NEW_SUBJECT: &str = "newSubject ∈ spareSubjects ∖ CurrUnion | user ∈ UserAccs | object ∈ Objects
    | admAccesses ∈ {Roles × Accesses, {UserAdmRole(user), UserOrdRole(user), CommonRole} × Accesses}";

/// `scope` is an entity with all that is mounted on it.
const RIGHTS: &str = "role ∈ Roles | entity ∈ Entities | accessRights ∈ ℙ1({Read, Write, Execute})
    | scope = {entity} ∪ (EntityMP∼[{entity}] ∩ Direct∼[{FALSE}])";

const NAMED_ENTITY: &str = "entity ∈ dom(EntityNames) | parent ∈ dom(EntityNames(entity))
    | oldName ∈ EntityNames(entity)[{parent}]";

const CHILD_ROLE: &str = "role ∈ dom(RParents ⩥ {∅}) | parent ∈ RParents(role)";

/// `gone` is a set of roles.
const WITHOUT_ROLES: &str = "roleAdmRights = (λr · r ∈ AdmRoles ∖ gone ∣ gone ⩤ RoleAdmRights(r))
    | subjectAdmAccesses = (λs · s ∈ Subjects ∣ gone ⩤ SubjectAdmAccesses(s))";

/// `newOrd` and `newAdm` are the ordinary and the administrative roles that an event creates.
const WITH_ROLES: &str = "roles = newOrd ∪ newAdm
    | owned = ({RolesAR} × newOrd) ∪ ({ARolesAR} × newAdm)
    | grown = (λr · r ∈ AdmRoles ∣ RoleAdmRights(r) ∪ (roles × {Execute}) ∪ (owned[{r}] × {Own}))";

pub const RECIPES: [(&str, &[&str]); 36] = [
    (
        "create_user",
        &[
            "user ∈ spareUsers ∖ CurrUnion | userOrdRole ∈ spareRoles ∖ CurrUnion
             | userAdmRole ∈ (spareRoles ∖ CurrUnion) ∖ {userOrdRole}
             | newOrd = {userOrdRole} | newAdm = {userAdmRole}",
            WITH_ROLES,
            "roleAdmRights = grown
                ∪ {userAdmRole ↦ ((Roles ∪ roles) × {Execute}) ∪ ((roles ∪ {CommonRole}) × {Read, Write})}
             | roleName ∈ roles → Names ∖ ran(RoleName) | roleRights = roles × {∅} | rParents = roleRights",
        ],
    ),
    ("get_user_attr", &["user ∈ UserAccs", OUTPUT]),
    (
        "delete_user",
        &[
            "user ∈ UserAccs | gone = (UserAdmRole ∪ UserOrdRole)[{user}] | roles = gone
             | rParents = (λr · r ∈ Roles ∖ gone ∣ RParents(r) ∖ gone)",
            WITHOUT_ROLES,
        ],
    ),
    ("create_object", &[NEW_ENTITY]),
    ("create_container", &[NEW_ENTITY]),
    (
        "set_entity_labels",
        &["role ∈ Roles | rights ∈ ℙ({Read, Write, Execute})
           | roleRights = RoleRights <+ {role ↦ RoleRights(role) ∪ (Entities × rights)}"],
    ),
    (
        "set_entity_owner",
        &["entity ∈ Entities | owner ∈ Roles | oldOwner ∈ {r ∣ r ∈ Roles ∧ entity ↦ Own ∈ RoleRights(r)}
           | roleRights = RoleRights <+ {oldOwner ↦ RoleRights(oldOwner) ∖ {entity ↦ Own}}
                <+ {owner ↦ RoleRights(owner) ∪ {entity ↦ Own}}"],
    ),
    ("create_hard_link", &["object ∈ Objects | parent ∈ Containers | name ∈ Names"]),
    ("delete_hard_link", &[NAMED_ENTITY, "object ∈ {entity} ∩ Objects | name = oldName"]),
    ("rename_entity", &[NAMED_ENTITY, "name ∈ Names"]),
    ("set_container_attr", &["container ∈ Containers | shared ∈ BOOL"]),
    ("read_container", &["container ∈ Containers", OUTPUT]),
    ("get_entity_attr", &["entity ∈ Entities", OUTPUT]),
    (
        "delete_entity",
        &[
            NAMED_ENTITY,
            "name = oldName | roleRights = (λr · r ∈ Roles ∣ {entity} ⩤ RoleRights(r))
             | subjectAccesses = (λs · s ∈ Subjects ∣ {entity} ⩤ SubjectAccesses(s))",
        ],
    ),
    ("create_first_subject", &[NEW_SUBJECT]),
    ("create_subject", &[NEW_SUBJECT]),
    (
        "set_subject_owner",
        &["chSubject ∈ Subjects | owner ∈ Roles | oldOwner ∈ SubjectOwner[{chSubject}] ∪ {owner}"],
    ),
    ("get_subject_attr", &["chSubject ∈ Subjects", OUTPUT]),
    ("access_read_entity", &["entity ∈ Entities"]),
    ("access_read_role", &["role ∈ Roles"]),
    ("access_write_entity", &["entity ∈ Entities"]),
    ("access_write_role", &["role ∈ Roles"]),
    ("delete_access_entity", &["entity ∈ Entities | access ∈ Accesses"]),
    ("delete_access_role", &["role ∈ Roles | access ∈ Accesses"]),
    ("delete_subject", &["delSubject ∈ Subjects"]),
    (
        "create_role",
        &[
            "role ∈ spareRoles ∖ CurrUnion | parent ∈ Roles ∩ ({staff, board} ∪ spareRoles)
             | name ∈ Names ∖ ran(RoleName)
             | newOrd = {parent ↦ role}[OrdRoles] | newAdm = {parent ↦ role}[AdmRoles]
             | ordRoles = newOrd | admRoles = newAdm",
            WITH_ROLES,
            "roleAdmRights = (λr · r ∈ AdmRoles ∣ grown(r) ∪ ({role ↦ parent} ; (RoleAdmRights(r) ▷ {Read})))
                ∪ (newAdm × {(Roles ∪ roles) × {Execute}})",
        ],
    ),
    // One of its guards tries every set of roles, which is slow. So only a role that is new gets a link.
    (
        "create_hard_link_role",
        &["role ∈ {r ∣ r ∈ Roles ∧ card(RParents(r)) = 1 ∧ r ↦ WriteA ∉ SubjectAdmAccesses(subject)}
           | kind ∈ {k ∣ k ∈ {OrdRoles, AdmRoles} ∧ role ∈ k}
           | parent ∈ (kind ∩ ({staff, board, UsersAR} ∪ spareRoles)) ∖ (RParents(role) ∪ {role})
           | roleAdmRights = (λr · r ∈ AdmRoles ∣
                RoleAdmRights(r) ∪ ({role ↦ parent} ; (RoleAdmRights(r) ▷ {Read})))"],
    ),
    ("delete_hard_link_role", &[CHILD_ROLE]),
    ("rename_role", &["role ∈ Roles ∖ SpecialAdmRoles | name ∈ Names ∖ ran(RoleName)"]),
    ("read_container_role", &["container ∈ Roles", OUTPUT]),
    ("get_role_attr", &["role ∈ Roles", OUTPUT]),
    ("grant_rights", &[RIGHTS, "changedEntities = scope"]),
    ("remove_rights", &[RIGHTS, "rights = (scope × accessRights) ∩ RoleRights(role)"]),
    (
        "grant_admin_rights",
        &["admRole ∈ AdmRoles | role ∈ Roles | accessRights ∈ ℙ1({Read, Write})
           | admRights = {role} × accessRights"],
    ),
    (
        "remove_admin_rights",
        &["admRole ∈ AdmRoles | role ∈ dom(RoleAdmRights(admRole) ▷ {Read, Write})
           | accessRights ∈ ℙ1({Read, Write}) | admRights = {role} × accessRights"],
    ),
    ("delete_role", &[CHILD_ROLE, "gone = {role}", WITHOUT_ROLES]),
];
