/* What the fs.protected_* settings forbid. The program runs under whatever values they have. */
#include "rules.h"

static void hard_links(void) {
    file("file", 0);
    node("fifo", S_IFIFO, 0666);
    soft_link("link", "file");
    EACH(mode_t, mode, 0666, 0664, 0662, 04666, 02666, 02676) {
        MUST(chmod("file", *mode));
        EACH(identity, who, OWNER, OTHER, OTHER_WITH(CAP(FOWNER)), OTHER_WITH(CAP(DAC_OVERRIDE))) AS(*who)
            EACH(text, path, "file", "fifo", "link") if (CALL(link, *path, "new") == 0) CALL(unlink, "new");
    }
}

static void shared_directories(void) {
    directory("dir", 0777);
    directory("shared", 0);
    file("shared/file", 0666);
    node("shared/fifo", S_IFIFO, 0666);
    soft_link("shared/link", "../dir");
    soft_link("indirect", "shared/link");
    EACH(mode_t, mode, 01777, 01775, 01755, 0777) EACH(uid_t, owner, ALICE, BOB, CAROL) {
        MUST(chmod("shared", *mode));
        EACH(text, path, "shared/file", "shared/fifo", "shared/link") MUST(lchown(*path, *owner, -1));
        EACH(identity, who, OTHER, ROOT) AS(*who) {
            EACH(text, path, "shared/link", "shared/link/", "shared/link/.", "indirect", "indirect/.")
                try_open(*path, O_RDONLY);
            look("shared/link");
            try_open("shared/file", O_RDWR);
            try_open("shared/file", O_RDWR | O_CREAT);
            try_open("shared/fifo", O_RDWR | O_CREAT);
        }
    }
}

static void topics(void) {
    TOPIC(hard_links);
    TOPIC(shared_directories);
}
