// Prints the time-stamp counter, random bytes from each source, and what else differs between runs.
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <unistd.h>
#include <x86intrin.h>

int main(void) {
    unsigned long called, device;
    unsigned processor;
    if (getrandom(&called, sizeof called, 0) != sizeof called) return 1;
    if (read(open("/dev/urandom", O_RDONLY), &device, sizeof device) != sizeof device) return 1;
    printf("rdtsc %llu\nrdtscp %llu\n", __rdtsc(), __rdtscp(&processor));
    printf("getrandom %lx\nurandom %lx\n", called, device);
    printf("AT_RANDOM %lx\npid %d\n", *(unsigned long *)getauxval(AT_RANDOM), getpid());
}
