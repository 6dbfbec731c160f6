/* Prints its effective user and group. */
#include <stdio.h>
#include <unistd.h>

int main(void) {
    printf("%u:%u\n", geteuid(), getegid());
    return 0;
}
