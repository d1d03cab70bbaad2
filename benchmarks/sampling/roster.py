"""Who is timed. A contender is a sampler, a type of ids and a use of the cores."""

from dataclasses import dataclass
from typing import ClassVar

from benchmarks import results, roster
from benchmarks.sampling.problem import SAMPLING

EDGEWISE, FUSED, PLAIN, GRAPHBOLT = "ew", "dgl-fused", "dgl-plain", "dgl-graphbolt"
LIBRARIES = {
    EDGEWISE: "edgewise_sampler.Edgewise",
    FUSED: "dgl_samplers.Fused",
    PLAIN: "dgl_samplers.Plain",
    GRAPHBOLT: "dgl_samplers.GraphBolt",
}
ID_TYPES = ("int32", "int64")


@dataclass(frozen=True)
class Entry(roster.Entry):
    worker_module: ClassVar[str] = "benchmarks.sampling.worker"
    library: str = EDGEWISE
    idtype: str = "int64"
    workers: int = 0  # processes that sample
    spared_cores: int = 0  # that training leaves to those


def _entry(library: str, idtype: str, workers: int = 0, spared_cores: int = 0) -> Entry:
    name = f"{library}-{idtype}" + "+worker" * workers + "-apart" * spared_cores
    implementation, is_peer = f"benchmarks.sampling.{LIBRARIES[library]}", library != EDGEWISE
    return Entry(
        name, implementation, {}, {}, is_peer, True, library, idtype, workers, spared_cores
    )


ROSTER = {
    entry.name: entry
    for library in LIBRARIES
    for idtype in ID_TYPES
    for cores in ([(0, 0)] if library == EDGEWISE else [(0, 0), (1, 0), (1, 1)])
    for entry in [_entry(library, idtype, *cores)]
}


class Case(results.Case):
    """`width` is the model's hidden width, or 0 for sampling alone."""

    peers = tuple(name for name, entry in ROSTER.items() if entry.is_peer)
    compilations: int | None = None  # Edgewise's, after its first batch

    @property
    def own_names(self) -> list[str]:
        return [name for name in self.measurements if name not in self.peers]

    @property
    def subject(self) -> str:
        return self.fastest(self.own_names) or self.own_names[0]

    @property
    def edgewise_failed(self) -> bool:
        is_fault = any(self.measurements[name].is_fault for name in self.own_names)
        return is_fault or bool(self.compilations)

    @property
    def target(self) -> float:
        return 2 if self.workload in SAMPLING else 1.5
