"""Plays a recording of JSON Lines to ``xapp.py``: a datagram for each line, then an empty one."""

import argparse
import socket
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("port", type=int, help="the port that xapp.py printed")
    parser.add_argument("--pause", type=float, default=0.01, help="seconds between records")
    arguments = parser.parse_args()
    address = "127.0.0.1", arguments.port
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender, arguments.trace.open("rb") as lines:
        for line in filter(bytes.strip, lines):
            sender.sendto(line, address)
            time.sleep(arguments.pause)
        sender.sendto(b"", address)


if __name__ == "__main__":
    main()
