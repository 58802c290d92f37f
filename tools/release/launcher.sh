#!/bin/sh
# Starts pkgbatch with the system's own Python if that will do, or else with the newest.
python=
for folder in /usr/bin /usr/local/bin; do
    for version in @PYTHONS@; do
        candidate=$folder/python$version
        if [ "$candidate" -ef /usr/bin/python3 ] || { [ -z "$python" ] && [ -x "$candidate" ]; }; then
            python=$candidate
        fi
    done
done
[ -z "$python" ] || exec "$python" -I -- @PROGRAM@ "$@"
echo "error: pkgbatch needs one of these versions of Python: @PYTHONS@" >&2
exit 3
