#!/bin/sh
# Makes the samples of a release: what its users stored, and what it said about each. Run it as root:
#
#     tests/stored/make.sh path/to/the/released/kverdict tests/stored/VERSION
#
# The samples are made in a new root with an empty environment, so that they say nothing of this machine but its
# kernel's release and the names in /usr. Those of a release are never made again.
set -eu
if [ "$1" != inside ]; then
    mkdir "$2"
    exec env -i PATH=/usr/bin:/usr/sbin unshare --mount --pid --fork sh "$0" inside "$(realpath "$1")" "$(realpath "$2")"
fi
tests=$(realpath "$(dirname "$0")/..")
exec 3<"$3"

mount -t tmpfs -o mode=755 root /srv
cd /srv
mkdir -p usr proc sys dev tmp old bin test/scope test/faulty test/race test/long samples
cp "$2" bin/kverdict
for name in faulty_fuse race; do cc -static -O1 -pthread -D_GNU_SOURCE= -o bin/$name "$tests/programs/$name.c"; done
ln -s usr/lib usr/lib64 .
mount --bind -o ro /usr usr
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mknod -m 666 dev/null c 1 3
mknod dev/fuse c 10 229
pivot_root . old
umount -l /old
export PATH=/bin:$PATH

make_samples() {
    cd /test/scope
    mkdir old; touch old/file
    kverdict record --scope . -o /samples/conforming.kvt -- sh -ec \
        'umask 27; mkdir a; : >a/f; ln a/f g; ln -s a l; chmod 600 l/f; chown 7:8 g; mv g a/h; ! rmdir a; rm -r old'

    faulty_fuse /test/faulty chmod-after-rename
    cd /test/faulty
    kverdict record --scope . -o /samples/faulty.kvt -- sh -ec ': >a; : >b; mv a c; mv b d; chmod 600 c d; stat c'

    cd /test/race
    kverdict record --scope . -o /samples/race.kvt -- race 2 3000 3

    # Only the first part knows the scope, and only it has a violation.
    cd /test/faulty
    kverdict record --scope . --rotate 32K -o /samples/rotated.kvt -- sh -ec \
        ': >e; mv e f; chmod 600 f; stat f; cd ../long; for i in $(seq 3500); do : >file; done; sleep 2; mkdir last'

    cd /samples
    rm -f /test/faulty/?
    printf '%s\n' "mkdir(&AUTO='d\\x00', 0x1ed)" "rmdir(&AUTO='d\\x00')" "rmdir(&AUTO='d\\x00') # ENOENT" >sound.syz
    printf '%s\n' "mkdir(&AUTO='a\\x00', 0x1ed)" "rename(&AUTO='a\\x00', &AUTO='b\\x00')" "chmod(&AUTO='b\\x00', 0x1c0)" >faulty.syz
    kverdict run --dir /test/faulty --save cases.kvt sound.syz faulty.syz || [ $? = 1 ]
    kverdict fuzz --dir /test/faulty --corpus corpus --seed 1 --runs 4 faulty.syz || [ $? = 1 ]
    rm sound.syz faulty.syz

    kverdict check --coverage coverage.json conforming.kvt
    printf '%s\n' '[[waiver]]' 'event = "chmod"' 'guard = "file_mode"' 'filesystem = "fuse.faulty"' \
        'reason = "a file that was renamed ignores chmod"' >waivers.toml
    kverdict check --waivers waivers.toml faulty.kvt

    for name in faulty cases; do kverdict show --json -o $name.jsonl $name.kvt; done
    for trace in *.kvt* *.jsonl; do
        kverdict check --json "$trace" | python3 -c 'import json, sys
report = json.load(sys.stdin)
found = [[one["seq"], one["event"], one["guard"]] for one in report["violations"]]
print(json.dumps({"trace": sys.argv[1], "records": int(sys.argv[2]), "violations": found}))' \
            "$trace" "$(kverdict show --json "$trace" | wc -l)"
    done >/tmp/verdicts
    mv /tmp/verdicts verdicts.json
}
(make_samples) </dev/null >/dev/null 2>/tmp/errors 3<&- || { cat /tmp/errors; exit 1; }
chmod -R a+rX /samples
cp -r /samples/. /proc/self/fd/3/
