# Runs the command. Descriptors 3 and 4 carry its output to the host, 5 its files as tar archives, and 6
# the lines `up`, `alive`, `stuck`, `exit STATUS` and `refused WHY`. The settings define `filesystem`, `sends_early`,
# `takes_notes`, `run_command`, `find_files` and `find_directories`, and mounts.sh has been read.
umask 022
chmod 755 /
chmod 1777 /tmp /var/tmp
mkdir -m 1777 /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s /proc/self/fd/0 /dev/stdin
ln -s /proc/self/fd/1 /dev/stdout
ln -s /proc/self/fd/2 /dev/stderr

cd /.kverdict
case $filesystem in
    tmpfs)
        mount_scratch || refuse_mount tmpfs
        ;;
    overlay)
        mkdir disk/lower disk/upper disk/work
        cp -a seed/. disk/lower
        mount_scratch || refuse_mount overlay
        ;;
    *)
        mount --move disk /scratch
        rmdir /scratch/lost+found 2>/dev/null || true
        ;;
esac
[ "$filesystem" = overlay ] || cp -a seed/. /scratch ||
    refuse "the command's files cannot be copied to $filesystem; give them by absolute paths"
# A filesystem without modes, such as vfat, may refuse this. Its mount options decide then.
chmod 777 /scratch 2>/dev/null || true

# Sends what has changed in the directories since the last time, so that a crash loses little of it.
# Times are compared in whole seconds, so the rounds overlap.
send_changes() {
    touch -d "@$(($(date +%s) - 2))" round
    if find_directories -newer sent -type f -exec tar -c {} + >changes && cat changes >&5; then
        mv round sent
    fi
}

# Whether some task has slept uninterruptibly, without waking once, since the last time. That is what a deadlock
# in a filesystem looks like, while the rest of the kernel lives. The children of pid 2 are the kernel's own threads.
asleep=
is_any_stuck() {
    before=$asleep
    asleep=$(cat /proc/[0-9]*/task/*/status 2>/dev/null | awk '
        $1 == "State:" { state = $2 }
        $1 == "Pid:" { task = $2 }
        $1 == "PPid:" { parent = $2 }
        $1 == "voluntary_ctxt_switches:" && state == "D" && parent != 2 { printf " %s:%s ", task, $2 }')
    for task in $asleep; do
        case $before in *" $task "*) return 0 ;; esac
    done
    return 1
}

# What came with the archive has the time 0.
touch -d @1 start sent
# A port can be opened only once, and a pipe again through /dev/stdout.
mkfifo stdout stderr stop
cat stdout >&3 &
relays=$!
cat stderr >&4 &
relays="$relays $!"
exec 7<>stop
while ! read -r -t 2 _ <&7; do
    if [ "$takes_notes" ] && is_any_stuck; then echo stuck; else echo alive; fi >&6
    [ -z "$sends_early" ] || send_changes 2>/dev/null || true
done &
watcher=$!

echo up >&6
code=0
(cd /scratch && run_command) </dev/null >stdout 2>stderr 3>&- 4>&- 5>&- 6>&- 7>&- 8<&- || code=$?
echo >&7
wait $watcher || true

# A process that outlives the command may hold the pipes open. The relays may be waiting for a slow reader.
while sleep 3; do
    for held in /proc/[0-9]*/fd/*; do
        [ "$held" -ef stdout ] || [ "$held" -ef stderr ] || continue
        holder=${held#/proc/}
        case " $relays " in *" ${holder%%/*} "*) ;; *) kill -9 "${holder%%/*}" || true ;; esac
    done
done >/dev/null 2>&1 &
wait $relays 2>/dev/null || true
find_files -newer start \( -type f -o -type d \) -exec tar -c --no-recursion {} + >&5 2>/dev/null || true
for channel in 3 4 5; do printf '\377end of kverdict channel' >&$channel; done
echo "exit $code" >&6
# The host ends the guest when it has read all that is queued.
while :; do sleep 60; done
