"""The systemd unit for `edge-run`, and the watchdog calls that it expects."""

import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress


def notifier() -> Callable[[], None]:
    """A function that tells systemd, once a second at most, that the loop turns. Outside systemd it does nothing."""
    address, last = os.environ.get("NOTIFY_SOCKET", ""), -1.0

    def notify() -> None:
        nonlocal last
        if address and time.monotonic() - last >= 1:
            last = time.monotonic()
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
                channel.setblocking(False)
                channel.sendto(b"READY=1\nWATCHDOG=1", "\0" + address[1:] if address[0] == "@" else address)

    return notify


def _quoted(word: str) -> str:
    return '"' + word.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"})) + '"'


def _command(words: list[str]) -> str:
    return " ".join(map(_quoted, words)).replace("$", "$$")


def unit(command: list[str], user: str, groups: list[str], home: str | None) -> str:
    return f"""[Unit]
Description=Pyraface face recognition
After=network.target
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={_command(command)}
# After a crash or SIGKILL the program cannot lower its GPIO pin itself.
ExecStopPost=-{_command([*command, "--lower-gpio"])}
Restart=always
RestartSec=3
WatchdogSec=30
# TensorRT builds its engine at the first start.
TimeoutStartSec=600
User={user}
SupplementaryGroups={" ".join(groups)}
Environment={_quoted(f"PYRAFACE_HOME={home}") if home else ""}
# lgpio makes its pipes in the working directory.
RuntimeDirectory=%N
RuntimeDirectoryMode=0700
WorkingDirectory=%t/%N
UMask=0077
NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=full
ProtectKernelModules=yes
ProtectControlGroups=yes
RestrictSUIDSGID=yes

[Install]
WantedBy=multi-user.target
"""
