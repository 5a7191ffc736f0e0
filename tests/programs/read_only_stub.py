"""Stands between GDB and a gdbserver, and refuses writes to memory as rr does in a replay."""

import os
import re
import subprocess
import sys

server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, bufsize=0)
pending = b""
while data := os.read(0, 65536):
    pending += data
    while packet := re.match(rb"[^$]+|\$[^#]*#..", pending, re.DOTALL):
        pending = pending[packet.end() :]
        if packet[0].startswith((b"$M", b"$X")):
            os.write(1, b"$E01#a6")
        else:
            server.stdin.write(packet[0])
server.stdin.close()
server.wait()
