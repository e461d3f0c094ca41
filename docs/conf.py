"""Sphinx's settings. The site's source is the repository's root, and its first page the README."""

import re
import shutil
from pathlib import Path

import mlgcn

project = "mlgcn"
author = copyright = "The mlgcn authors"
release = mlgcn.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "build", "results"]
html_theme = "furo"
myst_heading_anchors = 3
highlight_language = "none"

default_role = "literal"  # So `name` in a docstring is code, as it is in Markdown.
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
napoleon_use_ivar = True
strip_signature_backslash = True  # Keeps the last underscore of `label_names_`.
toc_object_entries_show_parents = "hide"

# reStructuredText would take this for a substitution.
_NORM = re.compile(r"\|\S[^|]*\|")
_FOREIGN_MEMBER = re.compile(r"set_\w+_request|replace|activation|state_type")


def add_navigation(app, name, source):
    """Turns each group in the README's table of pages into a section of the sidebar."""
    if name != root_doc:
        return
    for caption, table in re.findall(r"^### (.+)\n\n((?:\|.*\n)+)", source[0], re.MULTILINE):
        rows = re.findall(r"^\| \[(.+?)\]\((.+?)\)", table, re.MULTILINE)
        pages = "".join(f"{title} <{path}>\n" for title, path in rows)
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}```\n"


def add_index(app, error):
    """Makes the README the page that a server shows first."""
    if not error and app.builder.name == "html":
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def tidy_docstring(app, what, name, obj, options, lines):
    """Drops the attributes' types, which name private modules, and keeps the bars of a norm |x|."""
    lines[:] = [
        line if line.lstrip().startswith((">>>", "...")) else _NORM.sub(r"\\\g<0>", line)
        for line in lines
        if not line.startswith(":vartype ")
    ]


def tidy_signature(app, what, name, obj, options, signature, returns):
    """Drops the arguments that Flax adds to a module."""
    return signature and re.sub(r", parent=<.*", ")", signature), returns


def skip_member(app, what, name, obj, skip, options):
    """Leaves out the members whose docstrings come from other libraries."""
    is_field = (obj.__doc__ or "").startswith("Alias for field number")
    return True if is_field or _FOREIGN_MEMBER.fullmatch(name) else None


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("build-finished", add_index)
    app.connect("autodoc-process-docstring", tidy_docstring)
    app.connect("autodoc-process-signature", tidy_signature)
    app.connect("autodoc-skip-member", skip_member)
