"""Runs the Go binary as a child of this process. cli/attached.go is the other end."""

import codecs
import contextlib
import errno
import json
import os
import re
import selectors
import signal
import site
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from starling._binary import binary
from starling._config import Config, config_arguments
from starling._errors import Error, Interrupted, Refused

__all__ = ["Engine", "Progress", "binary", "write_stderr"]

_PROTOCOL = 1
_EXIT_REFUSED = 2
_EXIT_INTERRUPTED = 130
_READ_BYTES = 1 << 20  # no pipe holds more, so one read empties it
_TAIL_CHARACTERS = 2000
_FLAGS_WITH_VALUES = ("out", "machine", "without", "metrics")


@dataclass(frozen=True)
class Progress:
    """The state of the whole run. `unit` says what `round` and `rounds` count: "rounds" or "queries".

    Where rounds do not tell how far the run is, `position` words that, and `share` is the part that is done.
    """

    round: int
    rounds: int
    unit: str
    bytes_sent: int
    metrics: dict[str, float]
    position: str | None = None
    share: float | None = None


class Engine:
    """One `starling run`, which starts at once and ends when this process does, at the latest.

    `env` adds to this process's environment. A background thread calls `on_progress`, and passes the run's notices
    and its stderr to `on_output`, which by default writes to `sys.stderr`. If either raises, the run is interrupted
    and `wait` raises the same.
    """

    def __init__(
        self,
        config: Config,
        *,
        out: str | os.PathLike[str] | None = None,
        machine: int | None = None,
        resume: bool = False,
        without: Sequence[int | str] = (),
        metrics: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
        on_progress: Callable[[Progress], None] | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        if "STARLING_WORKER" in os.environ:  # each worker of that run would start another, without end
            raise Error('the file starts a run as it is imported; put that under `if __name__ == "__main__":`')
        arguments = ["run", f"--attached={_PROTOCOL}"]
        if out is not None:
            arguments.append(f"--out={os.path.expanduser(out)}")
        if machine is not None:
            arguments.append(f"--machine={machine}")
        if resume:
            arguments.append("--resume")
        arguments += [f"--without={gone}" for gone in ([without] if isinstance(without, str) else without)]
        if metrics is not None:
            arguments.append(f"--metrics={metrics}")
        arguments += config_arguments(config, overrides)

        self._on_progress = on_progress
        self._on_output = on_output or write_stderr
        self._callback_error: BaseException | None = None
        self._end: dict[str, str] | None = None  # the protocol's last line
        self._tail = ""  # the end of stderr, which explains an exit without that line
        self._done = threading.Event()
        self._binary = binary()
        self._process = _start([self._binary, *arguments], _environment(env or {}), pass_fds)
        _engines.add(self)
        threading.Thread(target=self._follow, name="starling-engine", daemon=True).start()

    def interrupt(self) -> None:
        """Asks for a stop that saves, as Ctrl-C does. It does nothing once the run has ended."""
        self._process.send_signal(signal.SIGINT)

    def kill(self) -> None:
        """Ends the run at once, without saving."""
        self._process.kill()

    def wait(self) -> Path:
        """Waits for the run's end, and returns its folder or raises its error. It may be called again."""
        self._done.wait()  # Thread.join cannot be repeated after a KeyboardInterrupt
        if self._callback_error is not None:
            raise self._callback_error
        status = self._process.returncode
        if self._end is None:
            raise self._early_exit(status)
        folder = Path(self._end["folder"]) if self._end["folder"] else None
        if status == 0 and folder is not None:
            return folder
        message = self._end["error"] or f"{self._binary} exited with status {status}"
        if status == _EXIT_REFUSED:
            raise Refused(message + _flags_in_python(message), folder)
        if status == _EXIT_INTERRUPTED:
            raise Interrupted(message, folder)
        raise Error(message, folder)

    def _early_exit(self, status: int) -> Error:
        """Explains an exit that came without the last line."""
        if status in (_EXIT_INTERRUPTED, -signal.SIGINT):
            return Interrupted("interrupted at once, without saving")
        if status < 0:
            hint = "; the system does that when memory runs out" if status == -signal.SIGKILL else ""
            return Error(f"{self._binary} was ended by signal {-status} ({signal.strsignal(-status)}){hint}")
        if "unknown flag: --attached" in self._tail:
            return Refused(f"the Python package and {self._binary} do not match; install both from one version")
        # Go's runtime also exits with 2 when it crashes.
        kind = Refused if status == _EXIT_REFUSED and self._tail.startswith("starling:") else Error
        return kind(f"{self._binary} exited with status {status}: {self._tail.strip() or 'it printed nothing'}")

    def _follow(self) -> None:
        try:
            self._read_pipes()
        finally:
            self._process.wait()
            self._close_pipes()
            self._done.set()

    def _read_pipes(self) -> None:
        """Reads until stdout ends. Stderr may never end: a process that a learner has left behind can hold it open."""
        stdout = cast(IO[bytes], self._process.stdout)
        stderr = cast(IO[bytes], self._process.stderr)
        os.set_blocking(stderr.fileno(), False)
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        unfinished = b""
        with selectors.DefaultSelector() as selector:
            selector.register(stdout, selectors.EVENT_READ)
            selector.register(stderr, selectors.EVENT_READ)
            while stdout in selector.get_map():
                for ready, _ in selector.select():
                    data = os.read(ready.fd, _READ_BYTES)
                    if not data:
                        selector.unregister(ready.fileobj)
                    elif ready.fileobj is stderr:
                        self._take_stderr(decoder.decode(data))
                    else:
                        *lines, unfinished = (unfinished + data).split(b"\n")
                        for line in lines:
                            self._take_line(line)
        self._take_stderr(decoder.decode(stderr.read(_READ_BYTES) or b"", final=True))

    def _take_stderr(self, text: str) -> None:
        if text:
            self._tail = (self._tail + text)[-_TAIL_CHARACTERS:]
            self._call(self._on_output, text)

    def _take_line(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        match message:
            case {"type": "progress"}:
                del message["type"]
                self._call(self._on_progress, Progress(**message))
            case {"type": "notice", "message": text}:
                self._call(self._on_output, f"{text}\n")
            case {"type": "end"}:
                self._end = message
            case _:  # from a wrapper script, or a user's Go code in a binary of their own
                self._take_stderr(line.decode(errors="replace") + "\n")

    def _call(self, callback: Callable[[Any], None] | None, argument: object) -> None:
        """Calls a callback. Its exception must not end the thread, since the run needs a reader in order to stop."""
        if callback is None or self._callback_error is not None:
            return
        try:
            callback(argument)
        except BaseException as error:
            self._callback_error = error
            self.interrupt()

    def _close_pipes(self) -> None:
        for pipe in (self._process.stdin, self._process.stdout, self._process.stderr):
            cast(IO[bytes], pipe).close()


def _flags_in_python(message: str) -> str:
    """Returns what to add to a message that names flags of the command, for someone who called a function."""
    spellings = {"--resume": "resume=True"} | {f"--{name}": f"{name}=" for name in _FLAGS_WITH_VALUES}
    named = [f"{flag} is {argument}" for flag, argument in spellings.items() if re.search(rf"{flag}\b", message)]
    return f" (in Python, {' and '.join(named)})" if named else ""


def _start(command: list[str], env: dict[str, str], pass_fds: Sequence[int]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,  # a buffer has a lock, which a forked child could find taken
            env=env,
            pass_fds=pass_fds,
            start_new_session=True,  # a terminal's Ctrl-C reaches only this process, which decides what it means
        )
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise Refused("the config is too large; put bulky values in a file, and give its path instead") from None
        raise Error(f"{command[0]} cannot be started: {error.strerror}") from None


def _environment(extra: Mapping[str, str]) -> dict[str, str]:
    """Returns an environment in which workers use this interpreter and this copy of the package."""
    env = {**os.environ, "STARLING_PYTHON": sys.executable, **extra}
    home = Path(__file__).absolute().parent.parent
    # An installed package is found anyway, and site-packages on PYTHONPATH would leak into other interpreters.
    installed = [Path(folder).resolve() for folder in (*site.getsitepackages(), site.getusersitepackages())]
    if home.resolve() not in installed:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(home), env.get("PYTHONPATH")]))
    return env


def write_stderr(text: str) -> None:
    """Writes to the current sys.stderr, which a notebook replaces. A stream that is gone is no reason to stop a run."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(text)
            sys.stderr.flush()


_engines: "weakref.WeakSet[Engine]" = weakref.WeakSet()


def _close_inherited_pipes() -> None:
    """The binary learns of our death from the end of its stdin, so a DataLoader's worker must not hold that open."""
    for engine in _engines:
        engine._close_pipes()


os.register_at_fork(after_in_child=_close_inherited_pipes)
