/* The calls that change ids, groups and capabilities. */
#include "rules.h"
#include <linux/securebits.h>
#include <pthread.h>

#define UNKNOWN_CAPABILITY 63

/* Uses the filesystem ids and CAP_DAC_OVERRIDE. */
static void act(void) {
    look_and_close(CALL(open, ".", O_TMPFILE | O_WRONLY, 0600));
    try_open("locked", O_WRONLY);
}

typedef struct { long one, two, three, filesystem; } id_calls;

/* From three different ids and a filesystem id that is not the effective one. */
static void change(id_calls calls, int privileged, long call, int a, int b, int c) {
    IN_CHILD {
        MUST(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0));
        MUST(syscall(calls.three, 11, 12, 13));
        syscall(calls.filesystem, 13);
        if (!privileged) MUST(set_capabilities(0, 0, 0));
        syscall(call, a, b, c);
        act();
    }
}

static void ids(void) {
    file("locked", 0);
    EACH(id_calls, calls, {SYS_setuid, SYS_setreuid, SYS_setresuid, SYS_setfsuid},
         {SYS_setgid, SYS_setregid, SYS_setresgid, SYS_setfsgid})
        EACH(int, privileged, 0, 1) EACH(int, id, -1, 11, 12, 13, 14) {
            change(*calls, *privileged, calls->one, *id, 0, 0);
            change(*calls, *privileged, calls->filesystem, *id, 0, 0);
            change(*calls, *privileged, calls->two, *id, -1, 0);
            change(*calls, *privileged, calls->two, -1, *id, 0);
            change(*calls, *privileged, calls->three, *id, -1, -1);
            change(*calls, *privileged, calls->three, -1, *id, -1);
            change(*calls, *privileged, calls->three, -1, -1, *id);
        }
}

static void leaving_root(void) {
    file("locked", 0);
    EACH(int, keep, 0, 1) IN_CHILD {
        MUST(prctl(PR_SET_KEEPCAPS, *keep, 0, 0, 0));
        MUST(set_capabilities(permitted_capabilities(), permitted_capabilities(), CAP(CHOWN)));
        MUST(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_CHOWN, 0, 0));
        EACH(uid_t, uid, BOB, 0) CALL(setfsuid, *uid), act();
        EACH(uid_t, uid, BOB, 0) CALL(setresuid, -1, *uid, -1), act();
        CALL(setfsuid, BOB), CALL(setresuid, -1, 0, -1), act();
        CALL(setuid, BOB), act();
        set_capabilities(CAP(DAC_OVERRIDE), CAP(DAC_OVERRIDE), 0), act();
        CALL(setuid, 0);
    }
}

static void groups(void) {
    static gid_t many[65537];
    file("for_staff", 0060);
    AS(OTHER) CALL(setgroups, 0, NULL);
    AS(OTHER_WITH(CAP(SETGID))) {
        CALL(setgroups, 4, (gid_t[]){GUESTS, 7, STAFF, 7}), try_open("for_staff", O_RDWR);
        CALL(setgroups, COUNT(many), many);
        CALL(setgroups, -1, many);
        CALL(setgroups, 1, (gid_t[]){-1});
        CALL(setgroups, 1, UNMAPPED), try_open("for_staff", O_RDWR);
        CALL(setgroups, 0, NULL), try_open("for_staff", O_RDWR);
    }
}

static void capability_sets(void) {
    uint64_t held = CAP(CHOWN) | CAP(DAC_OVERRIDE), more = held | CAP(FOWNER);
    struct __user_cap_data_struct none[2] = {0};
    file("locked", 0);
    AS(OTHER_WITH(held)) {
        set_capabilities(held, more, 0);
        set_capabilities(held, CAP(CHOWN), 0);
        set_capabilities(held, held, more);
        set_capabilities(0, held, held), act();
        set_capabilities(held, held | 1ULL << UNKNOWN_CAPABILITY, 0), act();
        CALL(capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, getppid()}, none);
        CALL(capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, -1}, none);
        CALL(capset, &(struct __user_cap_header_struct){1}, none);
        CALL(capset, UNMAPPED, none);
        CALL(capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, UNMAPPED);
        CALL(capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_1, getpid()}, none), act();
    }
    AS(OTHER_WITH(CAP(SETPCAP))) {
        set_capabilities(CAP(SETPCAP), CAP(SETPCAP), CAP(FOWNER));
        prctl(PR_CAPBSET_DROP, CAP_CHOWN, 0, 0, 0);
        prctl(PR_CAPBSET_DROP, UNKNOWN_CAPABILITY, 0, 0, 0);
        set_capabilities(CAP(SETPCAP), CAP(SETPCAP), CAP(CHOWN));
    }
    AS(OTHER) prctl(PR_CAPBSET_DROP, CAP_CHOWN, 0, 0, 0);
}

static void ambient(int operation, int capability) { prctl(PR_CAP_AMBIENT, operation, capability, 0, 0); }

static void process_controls(void) {
    AS(OTHER) {
        prctl(PR_SET_KEEPCAPS, 2, 0, 0, 0);
        prctl(PR_SET_SECUREBITS, SECBIT_NOROOT, 0, 0, 0);
        prctl(PR_SET_NO_NEW_PRIVS, 0, 0, 0, 0);
        prctl(PR_SET_NO_NEW_PRIVS, 1, 1, 0, 0);
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    }
    IN_CHILD {
        prctl(PR_SET_SECUREBITS, 1 << 20, 0, 0, 0);
        prctl(PR_SET_SECUREBITS, SECBIT_KEEP_CAPS_LOCKED, 0, 0, 0);
        prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0);
        prctl(PR_SET_SECUREBITS, SECBIT_KEEP_CAPS_LOCKED | SECBIT_KEEP_CAPS, 0, 0, 0);
        prctl(PR_SET_SECUREBITS, 0, 0, 0, 0);
    }
    uint64_t held = CAP(CHOWN) | CAP(FOWNER) | CAP(SETPCAP);
    MUST(set_capabilities(held, held, CAP(CHOWN) | CAP(KILL)));
    EACH(int, capability, CAP_CHOWN, CAP_FOWNER, CAP_KILL, UNKNOWN_CAPABILITY)
        ambient(PR_CAP_AMBIENT_RAISE, *capability);
    ambient(PR_CAP_AMBIENT_LOWER, CAP_CHOWN);
    ambient(PR_CAP_AMBIENT_RAISE, CAP_CHOWN);
    ambient(PR_CAP_AMBIENT_CLEAR_ALL, 1);
    ambient(PR_CAP_AMBIENT_CLEAR_ALL, 0);
    ambient(99, 0);
    ambient(PR_CAP_AMBIENT_RAISE, CAP_CHOWN);
    IN_CHILD set_capabilities(held, held, 0);
    MUST(prctl(PR_SET_SECUREBITS, SECBIT_NO_CAP_AMBIENT_RAISE, 0, 0, 0));
    ambient(PR_CAP_AMBIENT_RAISE, CAP_CHOWN);
}

static void *drop_and_act(void *unused) {
    become(OTHER);
    act();
    return NULL;
}

static void one_thread_only(void) {
    pthread_t thread;
    file("locked", 0);
    MUST(-pthread_create(&thread, NULL, drop_and_act, NULL));
    MUST(-pthread_join(thread, NULL));
    act();
}

static void topics(void) {
    TOPIC(ids);
    TOPIC(leaving_root);
    TOPIC(groups);
    TOPIC(capability_sets);
    TOPIC(process_controls);
    TOPIC(one_thread_only);
}
