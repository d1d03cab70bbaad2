"""Edge lists as people save them give the clean file's graph, or an error that names the line."""

import gzip
import io
import random
import re

import numpy as np
import pandas
import pytest
import torch
from file_checks import NO_WARNINGS, edges_of, fields_of

import edgewise as ew
from edgewise.base import DGLWarning

pytestmark = NO_WARNINGS

EDGES = [(0, 1), (2, 0), (2, 2), (0, 1), (3, 1)]
WEIGHTS = [0.5, -2.0, 0.0, 1e-3, 7.0]


def table(form, header=""):
    rows = [form.format(u=u, v=v, w=w) for (u, v), w in zip(EDGES, WEIGHTS, strict=True)]
    return "".join(f"{line}\n" for line in [header, *rows] if line)


def in_layouts(text):
    first, rest = text.split("\n", 1)
    yield from (text, text[:-1], "\ufeff" + text, gzip.compress(text.encode()))
    yield from (text.replace("\n", end) for end in ("\r\n", "\r", "\n\n", " \n", "\t\n", "\n \t\n"))
    yield f"# 4 nodes, 5 edges\n% 1 2\n\n{first}\n  # 1 2\n#3,4\n{rest}#end\n"
    yield from (
        f"{title}\n\n{text}" for title in ("Friends", "Who knows whom in the club", "sep=;")
    )


@pytest.mark.parametrize("sep", [",", ", ", ";", "\t", " ", "   ", "|"])
@pytest.mark.parametrize("header", ["", "source,target,weight", "SRC,Dst,Weight"])
@pytest.mark.parametrize("width", [2, 3])
def test_layouts(read, sep, header, width):
    text = table(sep.join(["{u}", "{v}", "{w}"][:width]), sep.join(header.split(",")[:width]))
    quoted = re.sub(r"[-.\w]+", r'"\g<0>"', text)
    trailing = text.replace("\n", f"{sep}\n") + f"{sep * 2}\n"
    for content in *in_layouts(text), quoted, trailing, text[:-1] + sep:
        g = read(content)
        assert (edges_of(g), g.num_nodes(), dict(g.ndata)) == (EDGES, 4, {}), content
        assert fields_of(g.edata) == ({"weight": WEIGHTS} if width == 3 else {}), content


@pytest.mark.parametrize(
    "text",
    [
        table("{w},{v},{u}", "weight,target,source"),
        table("{v}\t{u}\t{w}", "# ToNodeId\tFromNodeId\tWeight"),
        table("{u}\t{v}\t{w}", "source node\ttarget node\tweight"),
        table("{w} {u} {v}", "weight a b"),
        table("{u},{v},{w}", "user,friend,weight"),
        table("{u} {v} {w}", "My weighted graph"),
        table("{u},{v},{w}", "candidate,donor,weight"),
        table("{u},{v},{w}", "u,i,weight"),
        table("{u},{v},{w}", "s,t,weight"),
        table("{v} {u} {w}", "j i weight"),
        table("+{u} +{v} {w:+.3E}").replace("E", "D"),
        table("{u}.0,{v}.0,{w}"),
        table("{u:.18e} {v:.18e} {w:.18e}"),
        table("\t{u}\t\t{v} {w}"),
        table("{u},,{v},{w}", "from,label,to,weight"),
        table("{u},{v},{w}", "Export,,\nBy,me,today\nsource,target,weight"),
    ],
)
def test_columns_and_numbers_in_other_forms(read, text):
    g = read(text)
    assert (edges_of(g), fields_of(g.edata)) == (EDGES, {"weight": WEIGHTS})


@pytest.mark.parametrize("sep", [",", "\t", ";"])
@pytest.mark.parametrize("columns", [["src", "dst"], ["a", "b"], None])
def test_a_pandas_index_is_left_out(read, sep, columns):
    text = pandas.DataFrame(EDGES, index=[3, 5, 6, 8, 9], columns=columns).to_csv(sep=sep)
    for content in text, pandas.read_csv(io.StringIO(text), sep=sep).to_csv(sep=sep):
        g = read(content)
        assert (edges_of(g), dict(g.edata)) == (EDGES, {})


def test_triples_have_their_relation_in_the_middle(read):
    g = read(table("{u},{w},{v}", "h,r,t"))
    assert (edges_of(g), fields_of(g.edata)) == (EDGES, {"r": WEIGHTS})


@pytest.mark.parametrize("header", ["time,i,j", "time i j", "# time\ti\tj"])
def test_contacts_have_their_time_first(read, header):
    g = read(table(header[-2].join(["{w}", "{u}", "{v}"]), header))
    assert (edges_of(g), fields_of(g.edata)) == (EDGES, {"time": WEIGHTS})


@pytest.mark.parametrize("sep", [" ", "\t", ","])
def test_the_row_names_of_r_are_left_out(read, sep):
    def written(header, rows):
        lines = [header, *(f'"{label}" {row}' for label, row in rows)]
        return "\n".join(lines).replace(" ", sep)

    rows = [(2 * n + 3, row) for n, row in enumerate(table("{u} {v} {w}").splitlines())]
    g = read(written('"V1" "V2" "weight"', rows))
    assert (edges_of(g), fields_of(g.edata)) == (EDGES, {"weight": WEIGHTS})
    g = read(written('"from" "to"', [(1, '"b" "a"'), (2, '"a" "c"')]))
    assert (edges_of(g), g.node_names) == ([(1, 0), (0, 2)], ["a", "b", "c"])
    unquoted = written("from to", enumerate(table("{u} {v}").splitlines() * 2, 1)).replace('"', "")
    assert edges_of(read(unquoted)) == EDGES * 2


def test_each_end_can_have_its_own_ids(read):
    text = "userId,movieId,rating\n7,1,4.5\n1,9,3\n7,9,2\n"
    g = read(text, bipartite=True)
    assert (edges_of(g), g.canonical_etypes) == ([(1, 0), (0, 1), (1, 1)], [("_U", "_E", "_V")])
    assert (g.srcdata[ew.NID].tolist(), g.dstdata[ew.NID].tolist()) == ([1, 7], [1, 9])
    assert fields_of(g.edata) == {"rating": [4.5, 3, 2]}
    kept = read(text, bipartite=True, relabel=False)
    assert (kept.num_src_nodes(), kept.num_dst_nodes(), edges_of(kept)[0]) == (8, 10, (7, 1))
    assert read(text).num_nodes() == 3


def test_each_end_can_have_its_own_names(read):
    g = read("from,to\nb,b\na,c\n", bipartite=True)
    assert (edges_of(g), g.node_names) == ([(1, 0), (0, 1)], {"_U": ["a", "b"], "_V": ["b", "c"]})
    g = read("user,film\nbob,5\nann,3\n", bipartite=True)
    assert (g.node_names, g.dstdata[ew.NID].tolist()) == ({"_U": ["ann", "bob"]}, [3, 5])
    with pytest.raises(ew.DGLError, match="cannot tell what line 1"):
        read("user,film\nann,Up\n", bipartite=True)


def test_konect_says_which_files_are_bipartite(read):
    text = "% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 2\n"
    g = read(text)
    assert (edges_of(g), g.ntypes, g.num_nodes()) == ([(0, 0), (0, 1), (1, 1)], ["_U", "_V"], 4)
    assert read(text, bipartite=False).num_nodes() == 2
    assert read(text.replace("bip", "asym")).num_nodes() == 2


def test_weights_are_exact(read):
    rng = np.random.default_rng(0)
    weights = (rng.normal(size=2000) * 10.0 ** rng.integers(-300, 300, 2000)).tolist()
    assert read("".join(f"0 1 {w!r}\n" for w in weights)).edata["weight"].tolist() == weights
    assert read(f"0 1 {2**62 + 1}\n").edata["weight"].tolist() == [2**62 + 1]
    special = read("0 1 nan\n0 1 -inf\n0 1 0.1\n").edata["weight"].tolist()
    assert str(special) == "[nan, -inf, 0.1]"


def test_other_columns_are_fields_unless_they_are_text(read):
    with pytest.warns(DGLWarning, match="column 'kind' is left out, since line 2 .* has 'x'"):
        g = read('kind,head,Year,tail,note\nx,0,1999,1,\n"y, z",1,2001,0,\n')
    assert (edges_of(g), fields_of(g.edata)) == ([(0, 1), (1, 0)], {"Year": [1999, 2001]})
    with pytest.warns(DGLWarning, match="column 2 is left out"):
        assert edges_of(read(table("{u} {v} {{}}"))) == EDGES


@pytest.mark.parametrize("ids", [[1, 2, 3, 4], [0, 1, 2, 4], [7, 2**53, 2**53 + 1, 2**63 - 1]])
def test_ids_with_gaps_are_numbered_in_ascending_order(read, ids):
    g = read("".join(f"{ids[u]} {ids[v]}\n" for u, v in EDGES))
    assert (edges_of(g), g.ndata[ew.NID].tolist()) == (EDGES, ids)


def test_large_ids_stay_exact_beside_floats(read):
    assert read(f"1.0 {2**53 + 1}\n2 3.0\n").ndata[ew.NID].tolist() == [1, 2, 3, 2**53 + 1]


def test_ids_can_be_kept(read):
    g = read("5 2\n", relabel=False, idtype=torch.int32)
    assert (edges_of(g), g.num_nodes(), dict(g.ndata), g.idtype) == ([(5, 2)], 6, {}, torch.int32)
    with pytest.raises(ew.DGLError, match="claims 1,000,000,000,001 nodes .* raise max_nodes"):
        read(f"0 {10**12}\n", relabel=False)
    assert read(f"0 {10**12}\n", relabel=False, max_nodes=2**40).num_nodes() == 10**12 + 1


@pytest.mark.parametrize("header", ["", "Source,Target\n", "Friends\nfrom,to\n", "#src,dst\n"])
def test_names(read, header):
    names = ["Ann Lee", "NA", "None", "Zoë, Jr."]
    g = read(
        header
        + "".join(
            f'{names[u]}, "{names[v]}"\n'.replace("Zoë, Jr.,", '"Zoë, Jr.",') for u, v in EDGES
        )
    )
    assert (edges_of(g), g.node_names) == (EDGES, names)
    g.remove_nodes(0)
    assert [g.node_names[position] for position in g.ndata[ew.NID]] == names[1:]


def test_options_settle_what_a_file_leaves_open(read):
    assert read("a,b\nc,d\n", header=True).node_names == ["c", "d"]
    assert read("a,b\nc,d\n", header=False).num_edges() == 2
    assert read("a,b\n007,7\n", names=True, header=False).node_names == ["007", "7", "a", "b"]
    assert read("from,to\n#a,b\nb,c\n", comments="").node_names == ["#a", "b", "c"]
    assert edges_of(read("0,1\n1,0\n", header=True)) == [(1, 0)]
    assert edges_of(read("Graph 1\n! x\n0:1\n", sep=":", comments="!", skip_lines=1)) == [(0, 1)]
    assert edges_of(read("id,a,b\n9,0,1\n", columns=("b", "a"))) == [(1, 0)]
    assert fields_of(read("9 0 1 5\n", columns=(1, 2)).edata) == {"column3": [5]}
    assert edges_of(read(table("{u}\t{v}").encode("utf-16"), encoding="utf-16")) == EDGES


@pytest.mark.parametrize("header", ["a b", "Title\na b", "# src dst", "src dst", "a\tb", "0 1"])
def test_a_header_that_is_announced_costs_no_edge(read, header):
    assert edges_of(read(table("{u} {v}", header), header=True)) == EDGES


def test_columns_by_name_announce_a_header(read):
    assert edges_of(read(table("{v} {u}", "b a"), columns=("a", "b"))) == EDGES
    assert read("b,a\nx,y\n", columns=("a", "b")).node_names == ["x", "y"]


@pytest.mark.parametrize("other", ["zoë b", "Zoe\u0308 B", "Zoë\xa0B", "Zoë B.", "Ｚoë B"])
def test_names_that_look_alike_get_a_warning(read, other):
    with pytest.warns(DGLWarning, match="look alike, but are different nodes"):
        assert read(f"from,to\nZoë B,{other}\n").num_nodes() == 2


def test_a_header_alone_is_a_graph_without_nodes(read):
    assert read("source,target\n").num_nodes() == 0


COUNTED = "".join(f"{row},{row * 7 % 5},{row % 3}\n" for row in range(12))
REFUSED = [
    ("", "the file is empty"),
    ("# nothing\n", "no edges, only comments"),
    ("0\n1\n", "line 1 .* has one column"),
    ("0,1\n\n# c\n2\n", "line 4 .* has 1 column, but line 1 .* has 2"),
    ("0 1\n1 2 3\n", "line 2 .* has 3 columns"),
    ("0 1 5\n1 2\n", "line 2 .* has 2 columns"),
    ("0,1,5\n1,2\n", "line 2 .* has 2 columns"),
    ("src,dst\n0,1,5\n1,2,5\n", "line 2 .* has 3 columns, but line 1"),
    ("src,dst,weight\n0,1,0,5\n", "line 2 .* has 4 columns"),
    ("0,1\n1;2\n2,3\n", "line 2 .* has 1 column"),
    ("0,1\n,2\n", "line 2 .* is empty"),
    (",0,1\n,1,2\n", "line 1 .* is empty"),
    ("l,2\n2,3\n", "line 1 .* 'l' is no number"),
    ("1O,2O\n2,3\n4,5\n", "line 1 .* '1O' is no number"),
    ("Graph 1\n0 1\n", "line 1 .* title"),
    ("a,b\nc,d\n1,2\n", "line 3 .* is a number among names"),
    ("0,1\n#N/A,2\n", "line 2 .* '#N/A' is no number"),
    ("src,dst\n0,1\nsrc,dst\n1,2\n", "line 3 .* 'src' is no number"),
    ("0,1\n1,-1\n", "line 2 .* is negative"),
    ("0,1\n1,2.5\n", "line 2 .* not a whole number"),
    ("0;1\n1;1.000\n", "line 2 .* thousands separator"),
    ("0,1\n1,1.23457E+11\n", "line 2 .* may have rounded"),
    ("0,1\n1,9007199254740992.0\n", "line 2 .* may have rounded"),
    (f"0,1\n1,{2**63}\n", "line 2 .* does not fit int64"),
    ("0,1\n1,1e999999999999\n", "line 2 .* does not fit int64"),
    ("(0, 1)\n(1, 2)\n", "line 1 .* not a plain number"),
    ("0 1 {'a': 1, 'b': 2}\n", "line 1 .* nx.write_weighted_edgelist"),
    ("0 1 {}\n1 2 {'weight': 4}\n", "line 2 .* nx.write_weighted_edgelist"),
    ("a,b,{'weight': 4}\n", "line 1 .* nx.write_weighted_edgelist"),
    *(
        (f"{header}\n20,5,6\n", "line 1 .* does not tell the edges' two ends")
        for header in ("time,a,b", "t,a,b", "a,startDate,b", "edge_weight,a,b", "Rating,user,item")
    ),
    ("timestamp a b\n20 5 6\n", "line 1 .* does not tell"),
    ('"src","dst"\n"1","2","5"\n"2","0","5"\n', "line 2 .* has 3 columns.* row.names=FALSE"),
    ("0;1;0,5\n", "line 1 .* '0,5', which is no number, as its weight"),
    ("u,v,weight\n0,1,2\n1,2,\n", "line 3 .* as its weight"),
    ('u,v\n"a,b\nc",d\n', "line 2 .* quote"),
    ('0,1\n1,"2\n', "line 2 .* quote"),
    ("0,1,1,0\n1,0,0,1\n", "line 1 .* 4 unnamed columns"),
    ("id,a,b\n7,0,1\n", "line 1 .* does not tell the edges' two ends"),
    ("target,origin\n0,1\n", "line 1 .* does not tell"),
    ("u,v,w,w\n0,1,2,3\n", "two columns for the field 'w'"),
    (COUNTED, "first column counts the rows from line 1"),
    ("a,b,c\n" + COUNTED, "first column counts the rows from line 2"),
    ("13 12\n" + "0 12\n" * 12, "line 1 .* numbers of nodes and edges"),
    ("13 13 12\n" + "1 13 0.5\n" * 12, "line 1 .* numbers of nodes and edges"),
    ("user,friend\nann,bob\n", "cannot tell what line 1 .* header=True"),
    ("ann,bob\n3M,eve\n", "cannot tell what line 1"),
    ("Zachary network\n" + "Zachary Ann\n" * 12, "cannot tell what line 1"),
    ("u,v\nv,w\n", "line 1 .* looks like a header, but line 2"),
    ("from,to\n#a,b\nb,c\n", "line 2 .* comment or an edge"),
    ("a,likes,b\na,knows,c\n", "line 1 .* three names"),
    ("0,1\n".encode("utf-16"), "line 1 .* not utf-8.* encoding='utf-16'"),
    ("0,1\n".encode("utf-16-le"), "line 1 has a NUL.* encoding='utf-16'"),
    ("u,v\nZoë,a\n".encode("cp1252"), "line 2 .* not utf-8"),
    (gzip.compress(b"0,1\n" * 99, mtime=0)[:-9], "gzip data is damaged or cut short"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[case[1] for case in REFUSED])
def test_refused(read, content, message):
    with pytest.raises(ew.DGLError, match=f"graph: .*{message}"):
        read(content)


def test_in_a_few_rows_a_pattern_gets_only_a_warning(read):
    with pytest.warns(DGLWarning, match="may be an index"):
        assert edges_of(read("0 1 5\n1 2 3\n2 0 4\n")) == [(0, 1), (1, 2), (2, 0)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sep": r"\s+"}, "sep must be"),
        ({"header": 0}, "header must be True or False, got 0"),
        ({"bipartite": "yes"}, "bipartite must be True or False, got 'yes'"),
        ({"columns": "ab"}, "columns must be a pair"),
        ({"columns": (0, 2)}, "position below 2, got 2"),
        ({"columns": (1, 1)}, "two different"),
        ({"skip_lines": -1}, "skip_lines must not be negative"),
        ({"encoding": "utf-9"}, "encoding='utf-9'"),
        ({"idtype": torch.float32}, "idtype must be"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(ew.DGLError, match=message):
        read("0,1\n", **options)


@pytest.mark.filterwarnings("ignore::edgewise.base.DGLWarning")
@pytest.mark.parametrize("sep", [",", " ", "\t"])
def test_a_stray_character_loses_no_edge_and_changes_no_other(read, sep):
    rng = random.Random(0)
    for _ in range(150):
        edges = [(rng.randrange(99), rng.randrange(99)) for _ in range(6)]
        lines = [f"{u}{sep}{v}" for u, v in edges]
        row, at = rng.choice([0, 0, 3, 5]), rng.randrange(4)
        stray = rng.choice(',;|\t "x.-e\x0c\xa0\u2028\ufeff\\')
        lines[row] = lines[row][:at] + stray + lines[row][at + rng.randrange(2) :]
        try:
            found = edges_of(read("\n".join(lines), relabel=False))
        except ew.DGLError as error:
            assert f"line {row + 1} " in str(error), lines
        else:
            assert found[:row] + found[row + 1 :] == edges[:row] + edges[row + 1 :], lines


def test_a_table_of_nothing_but_a_byte_order_mark(tmp_path):
    path = tmp_path / "edges.txt"
    path.write_text("src dst\n\ufeff", encoding="utf-8")
    with pytest.raises(ew.DGLError, match="line 2 .* has 1 column"):
        ew.read_graph(path)
