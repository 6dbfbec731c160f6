/* The work that `cargo xtask bench` measures: workload RESULT KIND ARGUMENT...
 *
 * It times itself, so that no tracer's start-up counts, and writes "SECONDS CALLS PEAK_KIB CPU_SECONDS" to RESULT. The
 * last two are those of its descendants. It is C so that its loops are no slower than a real program's, however xtask
 * was built. */
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static long open_and_close(long calls) {
    for (long made = 0; made < calls; made += 2)
        if (close(openat(AT_FDCWD, "file", O_RDONLY)) < 0) err(2, "file");
    return calls;
}

#include "shapes.c"

enum { BLOCK = 4096 };

/* Writes a block and reads another, in turn, all over a file of 4 MiB. No two blocks are alike. */
static long write_and_read(long calls) {
    static long block[BLOCK / sizeof(long)], room[BLOCK / sizeof(long)];
    int fd = open("blocks", O_RDWR | O_CREAT | O_TRUNC, 0644);
    for (long turn = 0; turn < calls / 2; turn++) {
        block[0] = turn;
        if (pwrite(fd, block, BLOCK, turn % 1024 * BLOCK) != BLOCK || pread(fd, room, BLOCK, turn * 7 % 1024 * BLOCK) < 0)
            err(2, "blocks");
    }
    return unlink("blocks") == 0 && close(fd) == 0 ? calls : 0;
}

/* Writes files of 1 GB in blocks of 64 KiB. Each replaces the one before it. */
static long write_gigabytes(long count) {
    static long block[16 * BLOCK / sizeof(long)];
    long calls = 0;
    for (long file = 0; file < count; file++) {
        int fd = open("large", O_WRONLY | O_CREAT | O_TRUNC, 0644);
        for (long size = 0; size < 1000000000; size += sizeof block) {
            block[0] = ++calls;
            if (write(fd, block, sizeof block) != sizeof block) err(2, "large");
        }
        close(fd);
    }
    return unlink("large") == 0 ? calls : 0;
}

/* The cheapest call that kverdict would record. */
static long close_nothing(long calls) {
    for (long made = 0; made < calls; made++) close(-1);
    return calls;
}

/* Returns the exit status. */
static int run(char **command) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        execvp(command[0], command);
        err(127, "%s", command[0]);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status)) errx(2, "%s died", command[0]);
    return WEXITSTATUS(status);
}

/* A program that only returns: the least that any tracer costs every process. */
static void attach_empty_program(const char *tracepoint) {
    struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    union bpf_attr load, attach;
    memset(&load, 0, sizeof load);
    load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    load.insn_cnt = 2;
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "Dual MIT/GPL";
    memset(&attach, 0, sizeof attach);
    attach.raw_tracepoint.name = (uintptr_t)tracepoint;
    attach.raw_tracepoint.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    if (syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof attach) < 0) err(2, "%s", tracepoint);
}

int main(int argc, char **argv) {
    if (argc < 4) errx(2, "usage: workload RESULT KIND ARGUMENT...");
    const char *kind = argv[2];
    long amount = atol(argv[3]), calls = 0;
    int status = 0;
    double start = now();
    if (strcmp(kind, "loop") == 0) {
        calls = open_and_close(amount);
    } else if (strcmp(kind, "loop-for") == 0) {
        while (now() - start < amount) calls += open_and_close(10000);
    } else if (strcmp(kind, "blocks") == 0) {
        calls = write_and_read(amount);
    } else if (strcmp(kind, "gigabytes") == 0) {
        calls = write_gigabytes(amount);
    } else if (strcmp(kind, "close") == 0) {
        calls = close_nothing(amount);
    } else if (strcmp(kind, "processes") == 0) {
        for (long made = 0; made < amount && status == 0; made++)
            status = run((char *[]){argv[0], "/dev/null", "loop", "2", NULL});
    } else if (strcmp(kind, "run") == 0) {
        status = run(argv + 3);
    } else if (strcmp(kind, "run-with-empty-programs") == 0) {
        attach_empty_program("sys_enter");
        attach_empty_program("sys_exit");
        status = run(argv + 3);
    } else {
        make_shape(kind, amount);
    }
    double seconds = now() - start;

    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    FILE *result = fopen(argv[1], "w");
    if (!result) err(2, "%s", argv[1]);
    struct timeval cpu;
    timeradd(&children.ru_utime, &children.ru_stime, &cpu);
    fprintf(result, "%.9f %ld %ld %ld.%06ld\n", seconds, calls, children.ru_maxrss, cpu.tv_sec, cpu.tv_usec);
    return fclose(result) == 0 ? status : 2;
}
