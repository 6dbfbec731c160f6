/* Sets up an io_uring. With an argument, it also submits one request, which does nothing. */
#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int count, char **words) {
    struct io_uring_params parameters = {0};
    int ring = syscall(SYS_io_uring_setup, 1, &parameters);
    if (ring < 0 || count < 2 || !words[1])
        return ring < 0;
    char *queue = mmap(0, parameters.sq_off.array + sizeof(unsigned), PROT_READ | PROT_WRITE, MAP_SHARED, ring,
                       IORING_OFF_SQ_RING);
    if (queue == MAP_FAILED)
        return 1;
    /* The first request is all zeros, which is IORING_OP_NOP. */
    *(unsigned *)(queue + parameters.sq_off.tail) = 1;
    return syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, 0, 0) != 1;
}
