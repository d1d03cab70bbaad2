"""What a run records, and its JSON form."""

import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import graphs
from benchmarks.roster import DENSE, EDGEWISE, PEERS
from benchmarks.workloads import WORKLOADS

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
class Case:
    workload: str
    width: int
    graph: str
    threads: int
    generated: bool
    # False when the contenders did not fit in memory together, and ran in groups.
    interleaved: bool = True
    measurements: dict[str, Measurement] = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, int, str, int]:
        return self.workload, self.width, self.graph, self.threads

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

    def best_peer(self) -> str | None:
        medians = {name: median for name in PEERS if (median := self.median(name))}
        return min(medians, key=medians.__getitem__, default=None)

    def ratio(self, numerator: str | None, denominator: str) -> float | None:
        above, below = self.median(numerator) if numerator else None, self.median(denominator)
        return above / below if above and below else None

    def speedup(self) -> float | None:
        return self.ratio(self.best_peer(), EDGEWISE)

    def is_mostly_dense(self) -> bool:
        return (self.ratio(DENSE, EDGEWISE) or 0) > 0.5


@dataclass
class Results:
    cpu: str
    versions: dict[str, str] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)

    def add(self, case: Case) -> None:
        self.cases = [other for other in self.cases if other.key != case.key] + [case]

    def save(self, path: Path) -> None:
        # An interrupted write must not spoil the file that a later run resumes from.
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(self, default=vars) + "\n")
        partial.replace(path)

    @staticmethod
    def load(path: Path) -> "Results":
        fields = json.loads(path.read_text())
        for case in fields["cases"]:
            case["measurements"] = {
                name: Measurement(**values) for name, values in case["measurements"].items()
            }
        return Results(**fields | {"cases": [Case(**case) for case in fields["cases"]]})
