// Takes signals in a sleep, between calls, in a loop without calls, and from its own faults.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t alarms;
static sigjmp_buf recovery;

static void count(int signal, siginfo_t *info, void *context) { alarms += info->si_code == SI_KERNEL; }
static void recover(int signal) { siglongjmp(recovery, 1); }

static void ring(long first, long interval) {
    alarms = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, first}}, NULL);
}

static int descend(int depth) {
    volatile char frame[1000] = {1};
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

int main(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO}, NULL);
    struct timespec left;
    ring(2000, 2000);
    nanosleep(&(struct timespec){10}, &left);
    printf("left %ld\n", left.tv_nsec);

    unsigned long rounds = 0;
    for (ring(1000, 1000); alarms < 20; getppid())
        for (volatile int step = 0; step < 50000; step++) rounds += alarms;
    printf("between calls %lu\n", rounds);

    for (ring(1000, 0); !alarms;) rounds++;
    printf("without calls %lu\n", rounds);

    static char spare[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_ONSTACK}, NULL);
    if (sigsetjmp(recovery, 1) == 0) descend(0);
    puts("overflowed");
    fflush(stdout);
    raise(SIGTERM);
}
