# Mounts the filesystem under test, at the start and for each remount. The settings define `filesystem`,
# `disk_type` and `mount_options`.

# Mounts the type $1 from $2 on $3. Only the filesystem under test gets the user's options, after any in $4.
mount_type() {
    options=$4
    [ "$1" != "$filesystem" ] || options=$options${options:+${mount_options:+,}}$mount_options
    /bin/busybox mount -t "$1" ${options:+-o "$options"} "$2" "$3"
}

# The working directory is /.kverdict.
mount_scratch() {
    case $filesystem in
        tmpfs) mount_type tmpfs tmpfs /scratch ;;
        overlay) mount_type overlay overlay /scratch lowerdir=disk/lower,upperdir=disk/upper,workdir=disk/work ;;
        *) mount_type "$disk_type" /dev/vda /scratch ;;
    esac
}

remount_scratch() {
    [ "$filesystem" != tmpfs ] || return 0
    # If the command has left a mount in /scratch, it stays as it is.
    umount /scratch || { echo "kverdict: /scratch is busy, so it is not remounted" >&2; return 0; }
    if [ "$filesystem" = overlay ]; then
        umount disk
        mount_type "$disk_type" /dev/vda disk
    fi
    mount_scratch
}

# Tells the host why the command cannot start, and waits for the host to end the guest.
refuse() {
    echo "refused $1" >&6
    while :; do /bin/busybox sleep 60; done
}

# Says why the type $1 could not be mounted.
refuse_mount() {
    /bin/busybox awk -v type="$1" '$NF == type { found = 1 } END { exit !found }' /proc/filesystems ||
        refuse "the kernel has no driver for $1, as a module or built in; give a kernel that has, or another --fs"
    refuse "the kernel cannot mount $1; check --mkfs-options and --mount-options, and load what they need with --module"
}
