"""``python -m edgewise``, and what missing names say."""

import os
import subprocess
import sys

import pytest

import edgewise as ew

REPORTER = """
import atexit, sys
import neighbor

class Mine: ...

print(sys.argv, sys.path[0], __name__, __file__, __spec__ and __spec__.name, sys.flags)
print(input())
atexit.register(lambda: print(sys.modules["__main__"].Mine is Mine))
if "exit" in sys.argv:
    sys.exit(3)
neighbor.fail()
"""

DGL_SCRIPT = """
import multiprocessing
import torch
import dgl
import dgl.function as fn
import dgl.nn.pytorch.conv
import dgl.batch
from dgl.base import DGLError
from dgl.data import CoraGraphDataset
from dgl.heterograph import DGLGraph
from dgl.nn.functional import edge_softmax
from dgl.nn.pytorch import GraphConv, edge_softmax
from dgl.nn.pytorch.conv.gatconv import GATConv
from dgl.nn.pytorch.hetero import HeteroGraphConv
from dgl.nn.pytorch.utils import Identity
from dgl.nn.utils import Sequential
from dgl.ops import gspmm
from dgl.ops.segment import segment_reduce
from dgl.udf import EdgeBatch
from dgl.utils import expand_as_pair
import edgewise

def describe(g):
    print(dgl.__name__, g.ndata["h"].tolist(), flush=True)

if __name__ == "__main__":
    assert dgl is edgewise and fn is edgewise.function and fn.__spec__.name == "edgewise.function"
    assert dgl.nn.pytorch.conv is edgewise.nn.conv and GATConv is edgewise.nn.GATConv
    g = dgl.batch([dgl.heterograph({("a", "r", "a"): ([0, 1], [1, 1])})])
    g.ndata["x"] = torch.tensor([1.0, 2.0])
    g.update_all(fn.copy_u("x", "m"), fn.sum("m", "h"))
    child = multiprocessing.get_context("spawn").Process(target=describe, args=[g])
    child.start()
    child.join()
    for line in ["import dgl.geometry", "from dgl.utils.checks import x", "from dgl import cuda"]:
        try:
            exec(line)
        except ImportError as error:
            print(str(error).split(". ")[0])
"""


def python(folder, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | environment,
        input="typed\n",
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("options", "runner", "program", "status"),
    [
        ([], ["-m", "edgewise"], ["my scripts/report.py", "-h", "$HOME x"], 1),
        (["-Bs"], ["-Bsm", "edgewise"], ["-m", "report", "exit"], 3),
    ],
)
def test_a_program_runs_as_under_plain_python(tmp_path, options, runner, program, status):
    folder = tmp_path / "my scripts"
    folder.mkdir()
    (folder / "report.py").write_text(REPORTER)
    (folder / "neighbor.py").write_text("def fail():\n    raise KeyError('lost')\n")
    start = folder if program[0] == "-m" else tmp_path
    plain = python(start, *options, *program)
    assert plain[0] == status and plain[1].endswith("typed\nTrue\n")
    assert python(start, *runner, *program) == plain


def test_a_dgl_script_gets_edgewise_even_where_dgl_is_installed(tmp_path):
    (tmp_path / "installed").mkdir()
    (tmp_path / "installed" / "dgl.py").write_text("raise SystemExit('the other dgl')")
    (tmp_path / "train.py").write_text(DGL_SCRIPT)
    status, printed, errors = python(tmp_path, "-m", "edgewise", "train.py", PYTHONPATH="installed")
    assert status == 0, errors
    assert printed.splitlines() == [
        "edgewise [0.0, 3.0]",
        "Edgewise lacks dgl.geometry",
        "Edgewise lacks dgl.utils.checks",
        "Edgewise lacks dgl.cuda",
    ]


@pytest.mark.parametrize(
    ("line", "error", "name"),
    [
        ("ew.metis_partition", AttributeError, "dgl.metis_partition"),
        ("ew.nn.pytorch.TWIRLSConv", AttributeError, "dgl.nn.TWIRLSConv"),
        ("ew.DGLGraph().sample_labors", AttributeError, "DGLGraph.sample_labors"),
        ("from edgewise import knn_graph", ImportError, "dgl.knn_graph"),
        ("from edgewise.utils import toindex", ImportError, "dgl.utils.toindex"),
        ("from edgewise.data import RedditDataset", ImportError, "dgl.data.RedditDataset"),
    ],
)
def test_a_missing_name_says_so(line, error, name):
    with pytest.raises(error, match=f"Edgewise lacks {name}"):
        exec(line)


def test_probing_for_names_still_works():
    assert not hasattr(ew, "geometry") and not hasattr(ew.DGLGraph(), "prop_nodes")
    assert getattr(ew.ops, "scatter_add", None) is None
    names = {}
    exec("from edgewise import *\nfrom edgewise.ops import *", names)
    assert names["graph"] is ew.graph and names["u_dot_v"] is ew.ops.u_dot_v
