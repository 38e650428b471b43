"""`service`."""

import os
import sys
from pathlib import Path

from pyraface.commands import run
from pyraface.commands.options import Arguments, Commands, log, path
from pyraface.edge.errors import PyrafaceError


def register(commands: Commands) -> None:
    example = "pyraface service --config door.toml --out pyraface.service"
    add = commands.add("service", service, "write a systemd unit that keeps edge-run running", example).add_argument
    add("--config", type=path, metavar="FILE", help="edge-run's settings (default: just --camera 0)")
    add("--user", help="who runs it, and whose gallery it uses (default: you)")
    add("--out", type=path, default=Path("pyraface.service"), metavar="FILE", help="(pyraface.service)")


def service(arguments: Arguments) -> None:
    import getpass
    import grp
    import pwd

    from pyraface.systemd import unit

    caller = os.environ.get("SUDO_USER") or getpass.getuser()
    user = arguments.user or caller
    if user not in (account.pw_name for account in pwd.getpwall() if account.pw_uid):
        raise PyrafaceError(f"{user} is not an unprivileged account on this machine; name one with --user")
    # Settings stay in their own file, because anyone can read a unit and they may hold passwords.
    options = ["--config", str(arguments.config.resolve())] if arguments.config else ["--camera", "0"]
    settings = run.parse(options)
    if (
        settings.web is not None
        and settings.web_host not in ("127.0.0.1", "localhost", "::1")
        and not settings.web_token
    ):
        raise PyrafaceError(
            f"{arguments.config}: a service does not see your PYRAFACE_TOKEN; add web-token to the file"
        )
    home = os.environ.get("PYRAFACE_HOME") if user == caller else None
    groups = [group.gr_name for group in grp.getgrall() if group.gr_name in ("video", "render", "gpio")]
    arguments.out.write_text(
        unit([sys.executable, "-m", "pyraface.commands.run", *options], user, groups, home and os.path.abspath(home)),
        "utf-8",
    )
    name = arguments.out.name
    steps = f"sudo cp {arguments.out} /etc/systemd/system/\n  sudo systemctl enable --now {name}"
    log.info("wrote %s; to start it now and at every boot:\n  %s", arguments.out, steps)
