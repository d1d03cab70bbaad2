"""A worker process for this benchmark's contenders."""

from benchmarks import worker
from benchmarks.relations.problem import WORKLOADS
from benchmarks.relations.roster import ROSTER

if __name__ == "__main__":
    worker.main(ROSTER, WORKLOADS)
