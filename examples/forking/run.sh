#!/bin/sh
# A forking server and three clients, read as one timeline. One client is Python, and one is killed.
#     run.sh DIRECTORY      PYTHON names a Python that can import flightrec
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# pipx keeps the package from python3, but its own Python lies beside the real command.
python=$(dirname "$(readlink -f "$(command -v flightrec)")")/python3
[ -x "$python" ] || python=python3
mkdir -p "${1:?give a directory to work in}"
cd "$1"
rm -f socket output rings/*.ring
mkfifo output

for program in server client; do
    # shellcheck disable=SC2046
    "${CC:-cc}" $(flightrec config --cflags) "$here/$program.c" $(flightrec config --libs) -o $program
done

export FLIGHTREC_DIR=rings
./server socket 3 >output &
server=$!
trap 'kill $server' EXIT
read -r _ <output
rm output
mkfifo output

./client socket 1
"${PYTHON:-$python}" "$here/client.py" socket 20
./client socket 300 hang >output &
read -r _ <output
kill -KILL $!
wait $server
trap - EXIT

flightrec dump rings server worker client logging
