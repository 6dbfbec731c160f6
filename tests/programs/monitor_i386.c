/* 32-bit calls from a 64-bit program. Static data lies below 4 GiB, where they can point. */
#include "monitor.h"
#include <sys/un.h>

static long call32(long number, long a, long b, long c, long d, long e) {
    /* The kernel ignores the upper half of each register. */
    long junk = 0x5555555500000000;
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(junk | (uint32_t)a), "c"(junk | (uint32_t)b), "d"(c), "S"(d), "D"(e)
                     : "memory", "r8", "r9", "r10", "r11");
    return (int)number;
}

#define CALL32(number, ...) CALL32_(number, __VA_ARGS__, 0, 0, 0, 0)
#define CALL32_(number, a, b, c, d, e, ...) MUST(call32(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e)))

static char buffer[512];
static uint32_t words[4];

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "large") == 0) {
        MUST(ftruncate(MUST(creat("large", 0600)), 1L << 32));
        call32(106 /* stat */, (long)"large", (long)buffer, 0, 0, 0);
    }
    if (argc > 1) return 0;
    CALL32(39 /* mkdir */, "d", 0750);
    long fd = CALL32(295 /* openat */, AT_FDCWD, "d/f", O_CREAT | O_RDWR | 0100000 /* O_LARGEFILE */, 0640);
    CALL32(194 /* ftruncate64 */, fd, 5, 1);
    CALL32(197 /* fstat64 */, fd, buffer);
    CALL32(93 /* ftruncate */, fd, 9);
    CALL32(182 /* chown, 16 bits */, "d/f", 0xffff, 0x10007);
    CALL32(106 /* stat */, "d/f", buffer);
    CALL32(198 /* lchown32 */, "d/f", 100000, -1);
    static int32_t times[4] = {-5, 6, 7, 8};
    CALL32(320 /* utimensat */, AT_FDCWD, "d/f", times, 0);
    CALL32(141 /* getdents */, MUST(open("d", O_RDONLY)), buffer, sizeof buffer);
    static uint16_t groups[] = {20, 10};
    CALL32(81 /* setgroups, 16 bits */, 2, groups);

    static struct sockaddr_un address = {AF_UNIX, "socket"};
    words[0] = AF_UNIX, words[1] = SOCK_STREAM, words[2] = 0;
    words[0] = CALL32(102 /* socketcall */, 1 /* socket */, words);
    words[1] = (long)&address, words[2] = sizeof address;
    CALL32(102, 2 /* bind */, words);

    words[0] = (long)"again", words[1] = (long)"word", words[2] = 0;
    CALL32(11 /* execve */, "/proc/self/exe", words, 0);
    return 1;
}
