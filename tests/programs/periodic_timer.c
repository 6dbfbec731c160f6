// Runs a timer with a period of argv[1] milliseconds on processor 0, until it is killed.
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

int main(int argc, char **argv) {
    cpu_set_t first;
    CPU_ZERO(&first);
    CPU_SET(0, &first);
    if (argc != 2 || sched_setaffinity(0, sizeof first, &first)) return 1;

    struct timespec period = {.tv_nsec = atol(argv[1]) * 1000000};
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    if (timerfd_settime(timer, 0, &(struct itimerspec){.it_interval = period, .it_value = period}, NULL)) return 1;
    for (uint64_t expiries; read(timer, &expiries, sizeof expiries) > 0;) {}
    return 1;
}
