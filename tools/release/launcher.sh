#!/bin/sh
# Starts pkgbatch with the system's own Python if that looks right, or else with the newest.
python=
for folder in @FOLDERS@; do
    for version in @VERSIONS@; do
        candidate=$folder/python$version
        if [ "$candidate" -ef /usr/bin/python3 ] || { [ -z "$python" ] && [ -x "$candidate" ]; }; then
            python=$candidate
        fi
    done
done
[ -z "$python" ] || exec "$python" -I -- @PROGRAM@ "$@"

# Any Python from 3.6 can go on with the search, and say what is missing. RHEL 8's is in libexec.
for folder in @FOLDERS@ /usr/libexec; do
    for python in "$folder"/python3 "$folder"/python3.? "$folder"/python3.?? "$folder"/python3.??t "$folder"/platform-python; do
        if "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 6, 1))' </dev/null >/dev/null 2>&1; then
            exec "$python" -I -- @PROGRAM@ "$@"
        fi
    done
done

if grep -qsE '@DEBIAN_LIKE@' /etc/os-release; then
    cure='apt-get install python3 python3-apt'
elif [ -x /usr/bin/dnf5 ]; then
    cure='dnf install python3 python3-libdnf5'
else
    cure='@FROM_ELSEWHERE@'
fi
printf 'error: pkgbatch needs Python @OLDEST@ or later. Run this as root:\n    %s\n' "$cure" >&2
exit 3
