#!/.busybox/sh -e
# Unmounts /scratch and mounts it again, so that what is read afterwards comes from the disk.
PATH=/.busybox
cd /.kverdict
. ./settings
. ./mounts
remount_scratch
