"""Sphinx's settings for `make docs`.

The source folder is the repository's root, so that a link means the same in the site as in a
checkout. The README is the front page, and its tables of pages are the site's navigation.
"""

import re
from pathlib import Path

from docutils import nodes
from pygments.lexers.special import TextLexer
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

import edgewise

ROOT = Path(__file__).parents[2]

project = html_title = "Edgewise"
release = edgewise.__version__
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc"]

root_doc = "README"
include_patterns = ["README.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "build*", "dist"]  # so that Sphinx does not even list them
myst_heading_anchors = 4

html_theme = "furo"
html_copy_source = html_show_copyright = False
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
python_use_unqualified_type_names = True

breathe_default_project = "edgewise"
breathe_projects = {"edgewise": ROOT / "build/docs/xml"}
breathe_domain_by_extension = {"h": "c"}
breathe_default_members = ("members", "undoc-members")
breathe_show_include = False


def toctree_of(table: str, caption: str = "") -> str:
    """The pages that a Markdown table links to in its first column."""
    entries = re.findall(r"^\| \[(.*?)\]\((.*?)\)", table, re.MULTILINE)
    pages = "".join(f"{title} <{path}>\n" for title, path in entries)
    options = ":hidden:\n" + (f":caption: {caption}\n" if caption else "")
    return f"\n```{{toctree}}\n{options}\n{pages}```\n"


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """A page that no table lists fails the build."""
    if page == root_doc:
        for table in source[0].partition("\n## Documentation\n")[2].split("\n\n"):
            if table.startswith("|"):
                source[0] += toctree_of(table, caption=table.split("|")[1].strip())
    elif page == "docs/reference":
        source[0] += toctree_of(source[0])


def unlink_folders(app: Sphinx, doctree: nodes.document) -> None:
    """A link to a source file becomes a download, but the site has nothing to show for a folder."""
    folder = (ROOT / app.env.docname).parent
    for link in list(doctree.findall(pending_xref)):
        if link["reftype"] == "myst" and (folder / link["reftarget"]).is_dir():
            link.replace_self(link.children)


def setup(app: Sphinx) -> None:
    app.add_lexer("mlir", TextLexer)
    app.connect("source-read", add_navigation)
    app.connect("doctree-read", unlink_folders)
