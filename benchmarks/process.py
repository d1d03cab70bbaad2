"""The harness's handle on a worker process."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.exchange import Exchange
from benchmarks.graphs import REPOSITORY
from benchmarks.memory import ALLOCATOR_ENVIRONMENT, HEAP_COUNTER
from benchmarks.native import build_library
from benchmarks.roster import Entry


class WorkerError(Exception):
    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class Worker:
    """Runs only while it answers a request: a stopped thread pool cannot spin on others' time."""

    def __init__(self, entry: Entry, exchange: Exchange, memory_cap: int, logs: Path) -> None:
        self.entry = entry
        self._exchange = exchange
        self._memory_cap = memory_cap
        self._log = logs / f"{entry.name}.log"
        self._log.write_text("")
        self._process: subprocess.Popen[str] | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def launch(self) -> None:
        """Returns at once, while the worker loads its library."""
        if not self.entry.python().exists():
            raise WorkerError("failed", f"there is no interpreter at {self.entry.python()}")
        # A temporary folder of its own leaves the compilers nothing from an earlier run to reuse.
        scratch = tempfile.mkdtemp(dir=self._exchange.folder)
        settings = {
            "TMPDIR": scratch,
            "TORCHINDUCTOR_CACHE_DIR": scratch,
            "EDGEWISE_CACHE": scratch,
            "DGLBACKEND": "pytorch",
            "LD_PRELOAD": str(build_library(HEAP_COUNTER, Path(scratch))),
        }
        arguments = (self.entry.name, self._exchange.folder, str(self._memory_cap))
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                [self.entry.python(), "-m", self.entry.worker_module, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=REPOSITORY,
                env=os.environ | ALLOCATOR_ENVIRONMENT | settings,
                start_new_session=True,
            )

    def ask(self, request: str, **arguments: object) -> dict[str, Any]:
        """Sends a request to `worker.Server`. A worker that has died is started again."""
        if not self.is_running:
            self.launch()
        process = self._process
        assert process is not None and process.stdin is not None and process.stdout is not None
        process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps({"request": request, **arguments}), file=process.stdin, flush=True)
        line = process.stdout.readline()
        if not line:
            status = process.wait()
            self.close()
            last_words = "".join(self._log.read_text(errors="replace").splitlines()[-1:])
            raise WorkerError("failed", f"exit status {status}; {self._log} ends: {last_words}")
        os.kill(process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

        reply: dict[str, Any] = json.loads(line)
        if "status" in reply:
            raise WorkerError(reply["status"], reply["message"])
        return reply

    def close(self) -> None:
        if self._process is not None:
            with contextlib.suppress(BrokenPipeError), self._process:
                self._process.kill()
            self._process = None
