"""What does not belong to the job. It stays until its input ends.

stranger.py call ADDRESS PORT SILENT   connects with bad greetings, and SILENT times with none
stranger.py listen PORT silent|echo    accepts connections
"""

import socket
import struct
import sys
import threading


def call(address, port, silent):
    wrong_token = bytes(16) + struct.pack("=III", 0, 1, 1)
    held = []
    for greeting in [b"GET / HTTP/1.0\r\n\r\n" * 9, b"\xff" * 4096, wrong_token, b"x"] + [b""] * int(silent):
        held.append(socket.create_connection((address, port)))
        held[-1].sendall(greeting)
    socket.create_connection((address, port)).close()
    return held


def listen(port, manner):
    listener = socket.create_server(("", int(port)))

    def echo():
        while connection := listener.accept()[0]:
            connection.sendall(connection.recv(4096))

    if manner == "echo":
        threading.Thread(target=echo, daemon=True).start()
    return listener


sockets = {"call": call, "listen": listen}[sys.argv[1]](*sys.argv[2:])
print("ready", flush=True)
sys.stdin.read()
