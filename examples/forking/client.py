"""Asks the server to double a number: client.py SOCKET NUMBER."""

import logging
import socket
import sys

import flightrec

logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[flightrec.Handler()])
client = flightrec.Recorder("client", 64, "Questions and answers")

number = int(sys.argv[2])
client.record("asking for twice %d", number)
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(sys.argv[1])
    connection.sendall(b"%d\n" % number)
    logging.info("got %r", connection.recv(32))
