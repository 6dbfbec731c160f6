/* Junk in the upper halves of registers, and numbers that name no call. */
#include "monitor.h"

#define JUNK 0x1234567800000000

static void handle(int signal) {}

int main(void) {
    MUST(syscall(JUNK | SYS_mkdirat, JUNK | (uint32_t)AT_FDCWD, "made", JUNK | 0x70000 | 0750));
    MUST(CALL(chown, "made", -1L, JUNK | 7));
    signal(SIGUSR1, handle);
    raise(SIGUSR1);
    syscall(-1);
    syscall(400);
    syscall(100000);
    CALL(io_uring_enter, -1, 0, 0, 0, NULL, 0);
    return 0;
}
