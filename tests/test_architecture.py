"""Imports run one way, down the table in docs/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("mot_plugins."): path
    for folder in ("mot_plugins", "adapters")
    for path in (ROOT / folder).rglob("[a-z]*.py")
}


def imports(node):
    """Our modules that are imported at run time, inside functions too."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return set()
    if isinstance(node, ast.ImportFrom) and node.module.startswith("mot_plugins"):
        names = [node.module, *(f"{node.module}.{each.name}" for each in node.names)]
        return {name.removeprefix("mot_plugins.") for name in names} & FILES.keys()
    return set().union(*map(imports, ast.iter_child_nodes(node)))


def test_no_module_imports_a_higher_layer_or_in_a_circle():
    table = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("\n## ")[0]
    rows = re.findall(r"(?m)^\| (`.*?) \|", table)
    depth = {name: n for n, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    graph = {name: imports(ast.parse(path.read_bytes())) for name, path in FILES.items()}
    assert "pipeline.tracker" in graph["pipeline.loop"]
    for name, used in graph.items():
        for other in used:
            assert depth[other.split(".")[0]] >= depth[name.split(".")[0]], (name, other)
    TopologicalSorter(graph).prepare()
