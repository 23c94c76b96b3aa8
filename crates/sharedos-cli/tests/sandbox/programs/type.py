"""Asks its terminal for its size, and then to take a key as if it had been pressed."""

import errno
import fcntl
import termios

for request in ["TIOCGWINSZ", "TIOCSTI"]:
    try:
        fcntl.ioctl(0, getattr(termios, request), b"x" * 8)
        print(request, "worked")
    except OSError as error:
        print(request, "gave", errno.errorcode[error.errno])
