/* Input on pages that are not present when the call enters. */
#include "monitor.h"

int main(int argc, char **argv) {
    if (argc > 1) return 0;
    MUST(mkdir(cold("made"), 0755));
    MUST(rename(cold("made"), cold("moved")));
    /* The kernel refuses the flags before it reads the path. */
    CALL(unlinkat, AT_FDCWD, cold("never read"), 0x1);
    MUST(symlink("target", "link"));
    char *both = cold("link");
    MUST(CALL(readlink, both, both, 6));

    if (MUST(fork()) == 0) execv(cold(argv[0]), (char *[]){"by path", cold("word"), NULL}), _exit(1);
    wait(NULL);
    int directory = MUST(open("/run/programs", O_PATH));
    CALL(execveat, directory, cold("monitor_cold_input"), (char *[]){"by descriptor", "word", NULL}, NULL, 0);
    return 1;
}
