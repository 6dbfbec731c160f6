/* A signal interrupts an open, which the kernel then restarts. */
#include "monitor.h"

static void handle(int signal) { MUST(open("fifo", O_RDWR)); }

int main(void) {
    MUST(mkfifo("fifo", 0600));
    MUST(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART}, NULL));
    if (MUST(fork()) == 0) {
        await_call(getppid(), SYS_open);
        return kill(getppid(), SIGUSR1);
    }
    MUST(CALL(open, "fifo", O_RDONLY, 0));
    return 0;
}
