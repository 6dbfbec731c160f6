/* Makes mounts through descriptors, as mount(8) does from util-linux 2.39 on, and uses them. */
#include "rules.h"

static void topics(void) {
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    MUST(unshare(CLONE_NEWNS));
    MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    EACH(text, name, "source", "bound", "moved", "fresh") MUST(mkdir(*name, 0755));

    int tree = MUST(open_tree(AT_FDCWD, "source", OPEN_TREE_CLONE));
    MUST(mkdirat(tree, "while-detached", 0755));
    MUST(move_mount(tree, "", AT_FDCWD, "bound", MOVE_MOUNT_F_EMPTY_PATH));
    MUST(rmdir("bound/while-detached"));
    CALL(rename, "source", "bound/other-mount");
    MUST(mount_setattr(AT_FDCWD, "bound", 0, &read_only, sizeof read_only));
    CALL(mkdir, "bound/refused", 0755);
    MUST(move_mount(AT_FDCWD, "bound", AT_FDCWD, "moved", 0));
    CALL(mkdir, "moved/refused", 0755);
    MUST(mkdir("bound/uncovered", 0755));

    int context = MUST(fsopen("tmpfs", 0));
    MUST(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
    MUST(move_mount(MUST(fsmount(context, 0, 0)), "", AT_FDCWD, "fresh", MOVE_MOUNT_F_EMPTY_PATH));
    MUST(mkdir("fresh/unjudged", 0755));
    MUST(mkdir("source/still-judged", 0755));
}
