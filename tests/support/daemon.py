"""The real daemon, in its own process."""

import os
import re
import signal
import subprocess
from pathlib import Path

from .paths import BIN
from .processes import wait_for


class Daemon:
    """A context manager. Everything that it prints, over all its starts, is in `log`."""

    def __init__(self, config, program=(BIN / "rackcast",), env=None, **options):
        self.process = None
        self._command = [*program, "run", "--config", config]
        self._options = {"env": os.environ | (env or {}), "cwd": config.parent} | options
        self._log = config.with_suffix(".log")

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(30)

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def usage(self):
        """What the process has used so far, from /proc."""
        folder = Path(f"/proc/{self.process.pid}")
        text = (folder / "status").read_text() + (folder / "io").read_text()
        fields = {name: int(value) for name, value in re.findall(r"(?m)^(\w+):\s+(\d+)", text)}
        user, system = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
        return {
            "cpu_s": (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"),
            "resident_mb": fields["VmRSS"] / 1024,
            "threads": fields["Threads"],
            "descriptors": len(list((folder / "fd").iterdir())),
            "written_mb": fields["write_bytes"] / 1e6,
        }

    def wait_log(self, text, count=1):
        wait_for(lambda: self.log.count(text) >= count, what=f"{text!r} in the log")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, error, *_):
        self.stop(signal.SIGKILL)
        if error:
            print(self.log)


def set_key(config, table, key, value):
    """Set one key of a site file; `value` is TOML text."""
    text = config.read_text()
    if f"[{table}]\n" not in text:
        text += f"\n[{table}]\n"
    head, body = text.split(f"[{table}]\n", 1)
    own, bracket, rest = body.partition("\n[")
    own = re.sub(rf"(?m)^{key} = .*\n?", "", own)
    config.write_text(f"{head}[{table}]\n{key} = {value}\n{own}{bracket}{rest}")
