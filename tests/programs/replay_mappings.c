// Reads the file `input` through a mapping, shares memory with a child, and changes a mapped file both
// through memory and through its descriptor.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    char *input = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open("input", O_RDONLY), 0);
    input = mremap(input, 4096, 8192, MREMAP_MAYMOVE);
    printf("%.5s %.5s\n", input, input + 4096);
    fflush(stdout);

    int fd = open("shared", O_RDWR | O_CREAT, 0600);
    char *file = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    volatile long *total = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ftruncate(fd, 4096) != 0 || pwrite(fd, "written", 7, 0) != 7) return 1;
    pid_t child = fork();
    for (int round = 0; round < 50; round++) {
        *total = *total * 3 % 1000003 + getpid();
        usleep(10);
    }
    if (child == 0) return sprintf(file + 7, " by %d", getpid()) < 0;
    wait(NULL);
    printf("%s %ld\n", file, *total);
}
