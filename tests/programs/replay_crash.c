// Crashes in one run of ten: the last slot of the table is never filled.
#include <stdio.h>
#include <sys/random.h>

static int values[10];
static int *table[10];

static int look_up(unsigned slot) {
    int *guilty = table[slot];
    return *guilty;
}

int main(void) {
    unsigned drawn;
    for (int slot = 0; slot < 9; slot++) table[slot] = &values[slot];
    if (getrandom(&drawn, sizeof drawn, 0) != sizeof drawn) return 1;
    printf("drew %u\n", drawn);
    fflush(stdout);
    return look_up(drawn % 10);
}
