/* A filter answers mkdir with success and rmdir with EPERM. */
#include "monitor.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#define ANSWER(name, error) \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | error)

int main(void) {
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ANSWER(mkdir, 0), ANSWER(rmdir, EPERM),
                                  BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, rules}));
    CALL(mkdir, "never", 0700);
    CALL(rmdir, "never");
    CALL(access, "never", F_OK);
    return 0;
}
