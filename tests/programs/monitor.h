/* Shared by the monitor_*.c programs. Each makes a few calls whose record a test then inspects. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(name, ...) syscall(SYS_##name, ##__VA_ARGS__)
#define MUST(step) must((long)(step), #step, __LINE__)
#define PAGE 4096

static inline long must(long result, const char *step, int line) {
    if (result < 0) {
        fprintf(stderr, "line %d: %s: %s\n", line, step, strerror(errno));
        _exit(1);
    }
    return result;
}

static inline pthread_t start_thread(void *run(void *), void *argument) {
    pthread_t thread;
    MUST(-pthread_create(&thread, NULL, run, argument));
    return thread;
}

static inline void reap(pid_t child) {
    int status;
    MUST(waitpid(child, &status, 0));
    MUST(status == 0 ? 0 : -1);
}

/* The text, on a page that this process has not touched: only a fault can bring it in. */
static inline char *cold(const char *text) {
    int fd = MUST(memfd_create("cold", MFD_CLOEXEC));
    MUST(write(fd, text, strlen(text) + 1));
    char *page = (char *)MUST(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0));
    close(fd);
    return page;
}

/* Returns once the task sleeps in this system call. */
static inline void await_call(pid_t tid, long number) {
    char path[64], text[32];
    snprintf(path, sizeof path, "/proc/%d/syscall", tid);
    for (int fd = MUST(open(path, O_RDONLY));; usleep(1000)) {
        text[MUST(pread(fd, text, sizeof text - 1, 0))] = 0;
        if (text[0] != 'r' && atol(text) == number) return (void)close(fd);
    }
}
