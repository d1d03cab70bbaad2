"""What a run records, and its JSON form."""

import json
import statistics
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from benchmarks import graphs
from benchmarks.roster import (
    DENSE,
    EDGEWISE,
    EDGEWISE_BUILTIN,
    EDGEWISE_IR,
    EDGEWISE_UDF,
    LIMITS,
    PEERS,
    SPARSIFIER,
    TWINS,
)
from benchmarks.workloads import FUSED, WORKLOADS

OK, WOULD_NOT_FIT = "ok", "would not fit"


@dataclass
class Measurement:
    estimated_bytes: int
    status: str = OK  # or WOULD_NOT_FIT, "out of memory", "wrong" or "failed"
    message: str = ""
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    error: float | None = None
    setup_seconds: dict[str, float] = field(default_factory=dict)

    @property
    def median(self) -> float | None:
        return statistics.median(self.seconds) if self.status == OK and self.seconds else None

    @property
    def is_fault(self) -> bool:
        return self.status not in (OK, WOULD_NOT_FIT)


@dataclass
class Comparison(ABC):
    """The contenders' measurements on one problem, whatever the device."""

    workload: str
    width: int
    graph: str
    training: bool  # forward plus backward
    generated: bool
    measurements: dict[str, Measurement] = field(default_factory=dict, kw_only=True)

    @property
    @abstractmethod
    def setting(self) -> str:
        """How it was timed. A mean never mixes settings."""

    @property
    @abstractmethod
    def subject(self) -> str:
        """The form of Edgewise that is compared with the peers."""

    @property
    @abstractmethod
    def edgewise_failed(self) -> bool: ...

    @property
    def passes(self) -> str:
        return "forward + backward" if self.training else "forward"

    @property
    def family(self) -> str:
        return WORKLOADS[self.workload].family

    @property
    def graph_label(self) -> str:
        return graphs.label(self.graph, self.generated)

    @property
    def title(self) -> str:
        return f"{self.workload}, {self.graph_label}, width {self.width}"

    def median(self, name: str) -> float | None:
        return self.measurements[name].median if name in self.measurements else None

    def fastest(self, names: Iterable[str]) -> str | None:
        medians = {name: median for name in names if (median := self.median(name))}
        return min(medians, key=medians.__getitem__, default=None)

    def ratio(self, numerator: str | None, denominator: str) -> float | None:
        above, below = self.median(numerator) if numerator else None, self.median(denominator)
        return above / below if above and below else None

    def is_mostly_dense(self) -> bool:
        return (self.ratio(DENSE, self.subject) or 0) > 0.5


@dataclass
class Case(Comparison):
    threads: int
    # False when the contenders did not fit in memory together, and ran in groups.
    interleaved: bool = True
    peers: ClassVar[tuple[str, ...]] = PEERS

    @property
    def key(self) -> tuple[str, int, str, int, bool]:
        return self.workload, self.width, self.graph, self.threads, self.training

    @property
    def setting(self) -> str:
        return str(self.threads)

    @property
    def subject(self) -> str:
        if self.training:
            return EDGEWISE_UDF if self.family == FUSED else EDGEWISE_BUILTIN
        return EDGEWISE_BUILTIN if self.graph == graphs.TINY else EDGEWISE_IR

    @property
    def has_twins(self) -> bool:
        return all(name in self.measurements for name in TWINS)

    @property
    def edgewise_failed(self) -> bool:
        names = self.measurements.keys() & {*EDGEWISE, SPARSIFIER}
        return any(self.measurements[name].is_fault for name in names)

    def best_peer(self) -> str | None:
        return self.fastest(self.peers)

    def speedup(self) -> float | None:
        return self.ratio(self.best_peer(), self.subject)

    def limit(self) -> str | None:
        """Moving the data or the arithmetic, whichever takes longer."""
        timed = {name: median for name in LIMITS if (median := self.median(name))}
        return max(timed, key=timed.__getitem__, default=None)

    def over_limit(self) -> float | None:
        limit = self.limit()
        return self.ratio(self.subject, limit) if limit else None


@dataclass
class ModelRun:
    """A few steps of training a GAT, in a process of its own."""

    graph_label: str
    num_edges: int
    threads: int
    failure: str = ""
    peak_resident_bytes: int = 0
    step_seconds: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    largest_saved: str = ""  # its shape and dtype
    largest_saved_bytes: int = 0


@dataclass
class Results:
    cpu: str
    versions: dict[str, str] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)
    model: ModelRun | None = None

    def add(self, case: Case) -> None:
        self.cases = [other for other in self.cases if other.key != case.key] + [case]

    def ordered_cases(self) -> list[Case]:
        workloads, names = list(WORKLOADS), list(graphs.SIZES)
        return sorted(
            self.cases,
            key=lambda c: (
                (c.training, c.threads, workloads.index(c.workload), names.index(c.graph), c.width)
            ),
        )

    def save(self, path: Path) -> None:
        write_json(self, path)

    @staticmethod
    def load(path: Path) -> "Results":
        fields = json.loads(path.read_text())
        for case in fields["cases"]:
            case["measurements"] = {
                name: Measurement(**values) for name, values in case["measurements"].items()
            }
        cases = [Case(**case) for case in fields["cases"]]
        model = fields["model"] and ModelRun(**fields["model"])
        return Results(**fields | {"cases": cases, "model": model})


def write_json(results: object, path: Path) -> None:
    # An interrupted write must not spoil what the file already holds.
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(results, default=vars) + "\n")
    partial.replace(path)
