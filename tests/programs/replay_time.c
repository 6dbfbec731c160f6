// Prints the time by each way that the C library has, all of which use the vDSO.
#include <stdio.h>
#include <sys/time.h>
#include <time.h>

int main(void) {
    struct timeval day;
    struct timespec monotonic, used;
    gettimeofday(&day, NULL);
    clock_gettime(CLOCK_MONOTONIC, &monotonic);
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    printf("%ld %ld %ld %ld\n", time(NULL), day.tv_usec, monotonic.tv_nsec, used.tv_nsec);
}
