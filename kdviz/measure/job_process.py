"""The process that computes for the app, so that no page shares an interpreter with PyTorch.

Pickles pass through its standard input and output. It gets one piece of work at a time, and each
report of progress is answered with whether to go on. It ends as soon as its input closes, which
happens however the server ends.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue
from typing import IO, TYPE_CHECKING, Any, TypeVar

from kdviz.errors import KdvizError, QuestionError

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

T = TypeVar("T")
Work = Callable[["ModelRunner", "Reporter"], T]  # it must pickle, and so must what it returns

NICENESS = 5  # a page gets about three times the job's share of a core that both want


class Interrupted(BaseException):
    """Unwinds a piece of work from its report of progress."""


def _send(sink: IO[bytes], value: object) -> None:
    """The value is pickled twice, so that one that cannot be written or read spoils no other."""
    pickle.dump(pickle.dumps(value), sink)
    sink.flush()


@dataclass(frozen=True)
class Reporter:
    """What work is given: call it with the fraction done, and `show` it previews."""

    sink: IO[bytes]
    received: SimpleQueue[bytes]

    def __call__(self, fraction: float) -> None:
        _send(self.sink, ("progress", float(fraction)))
        if not pickle.loads(self.received.get()):
            raise Interrupted

    def show(self, preview: object) -> None:
        _send(self.sink, ("preview", preview))


class JobProcess:
    """The server's hold on the process, which is started whenever there is work and none lives.

    A `nice` one has a lower priority than the server.
    """

    def __init__(self, make_runner: Callable[[], "ModelRunner"], nice: bool) -> None:
        self._make_runner, self._nice = pickle.dumps(make_runner), nice
        self._process: subprocess.Popen[bytes] | None = None
        self._talking = threading.RLock()

    def run(self, work: Work[T], go_on: Callable[[float], bool], show: Callable[[Any], None]) -> T:
        """`go_on` gets the fraction done. If it says no, this raises `Interrupted`."""
        with self._talking:
            if self._process is None or self._process.poll() is not None:
                self.end()
                self._process = _started(self._nice)
            process = self._process
            assert process.stdin and process.stdout
            try:
                _send(process.stdin, (self._make_runner, work))
                outcome: T | BaseException = self._follow(
                    process.stdout, process.stdin, go_on, show
                )
            except (EOFError, OSError, pickle.UnpicklingError):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)  # for its own exit code
                self.end()
                raise _ended(process.returncode) from None
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def end(self) -> None:
        if process := self._process:
            process.kill()
            with self._talking, suppress(OSError), process:  # which closes its pipes
                process.wait()

    def _follow(
        self,
        source: IO[bytes],
        sink: IO[bytes],
        go_on: Callable[[float], bool],
        show: Callable[[Any], None],
    ) -> Any:
        """Answer the work's reports, and give what it returns or raises."""
        while True:
            pickled = pickle.load(source)
            try:
                kind, value = pickle.loads(pickled)
            except Exception as error:
                self.end()  # the work may be going on, and the next would get its messages
                return failure(error)
            if kind == "progress":
                _send(sink, go_on(value))
            elif kind == "preview":
                show(value)
            else:
                return value


def _started(nice: bool) -> "subprocess.Popen[bytes]":
    """Start the process. `multiprocessing` would run Streamlit's latest script again in it."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({nice})"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0) if nice else 0,
    )


def _ended(code: int) -> KdvizError:
    how = f"was ended by signal {-code}" if code < 0 else f"ended with code {code}"
    return KdvizError(
        f"The process that runs the networks {how}. The usual cause is too little memory. "
        "Trying again starts a new one."
    )


def serve(nice: bool) -> None:
    """Work until the server is gone. What a user's factory prints goes to standard error."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's, which ends this
    if nice and sys.platform != "win32":
        os.nice(NICENESS)
    reporter = Reporter(sink, SimpleQueue())

    def listen() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                reporter.received.put(pickle.load(source))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    runner = cache(lambda pickled: pickle.loads(pickled)())
    with suppress(BrokenPipeError):
        while True:
            _work(reporter.received.get(), runner, reporter)
    os._exit(0)


def _work(pickled: bytes, runner: Callable[[bytes], "ModelRunner"], reporter: Reporter) -> None:
    """Errors go back as plain ones, since the module of another kind may import PyTorch."""
    try:
        make_runner, work = pickle.loads(pickled)
        _send(reporter.sink, ("returned", work(runner(make_runner), reporter)))
    except (Interrupted, QuestionError) as error:
        _send(reporter.sink, ("raised", error))
    except KdvizError as error:
        _send(reporter.sink, ("raised", KdvizError(str(error))))
    except Exception as error:
        _send(reporter.sink, ("raised", failure(error)))
        logging.getLogger("kdviz").exception("A job failed")


def failure(error: Exception) -> KdvizError:
    return KdvizError(f"The computation failed: {type(error).__name__}: {error}")
