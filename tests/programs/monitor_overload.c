/* Stops kverdict twice, each time for more calls than its ring holds. Every path is a call's number. */
#include "monitor.h"

static void calls(int count) {
    static int next;
    while (count--) {
        char path[16];
        sprintf(path, "%d", next++);
        access(path, F_OK);
    }
}

int main(void) {
    calls(10);
    MUST(kill(getppid(), SIGSTOP));
    usleep(200000);
    calls(5000);
    MUST(kill(getppid(), SIGCONT));
    for (int i = 0; i < 100; i++) usleep(10000), calls(1);
    /* The test wakes kverdict only when this process is gone, so no record follows the loss. */
    MUST(kill(getppid(), SIGSTOP));
    usleep(200000);
    calls(5000);
    printf("%d\n", getpid());
    return 0;
}
