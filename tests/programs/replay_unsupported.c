// Makes a call that cannot be recorded. With an argument, its next call depends on memory which that wrote.
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    unsigned long context = 0;
    puts("before");
    fflush(stdout);
    if (syscall(SYS_io_setup, 1, &context) != 0) return 1;
    if (argc > 1 && context == 0) getppid();
    puts("after");
}
