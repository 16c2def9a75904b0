"""Imports run only downwards, with no cycle between files or between folders."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
LIBRARY, MODULE = ROOT / "ProstateSegmentationLib", ROOT / "ProstateSegmentation" / "ProstateSegmentationSlicer"
NUMERICAL = ["registration", "features", "fusion", "levelset", "network"]
#: Lowest first. Each may import from itself and from those before it.
LAYERS = [
    *["errors", "_shared", "structures", "imaging", *NUMERICAL, "parameters", "data", "io", "atlas"],
    *["corrections", "quality", "result", "measurement", "comparison", "export", "stages", "contouring", "learning"],
    *["pipeline", "cohort", "batch", "node", "cli", "__main__"],
]


def module_name(path, package):
    return ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")


def imports(package):
    """For each module of a package, all that it imports, also within functions and for type checkers."""
    paths = {module_name(path, package): path for path in package.rglob("*.py")}
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), module_name(path.parent, package))
                graph[name] |= {f"{base}.{a.name}" if f"{base}.{a.name}" in paths else base for a in node.names}
    # The library's root only names what the others define.
    graph.pop(LIBRARY.name, None)
    return graph


def layer(name):
    return name.split(".")[1]


def inner_imports():
    graph = imports(LIBRARY)
    return [(name, other) for name, others in graph.items() for other in others if other in graph]


def test_the_library_imports_only_downwards():
    assert [pair for pair in inner_imports() if LAYERS.index(layer(pair[0])) < LAYERS.index(layer(pair[1]))] == []


def test_the_numerical_packages_know_nothing_of_files():
    assert [name for name, other in inner_imports() if layer(name) in NUMERICAL and other.endswith(".files")] == []


def test_the_library_never_imports_slicer():
    outside = {other.partition(".")[0] for others in imports(LIBRARY).values() for other in others}
    assert not outside & {"slicer", "qt", "ctk", MODULE.name}


@pytest.mark.parametrize("package", [LIBRARY, MODULE], ids=lambda package: package.name)
@pytest.mark.parametrize("depth", [2, 3, None], ids=["folders", "subfolders", "files"])
def test_there_is_no_cycle(package, depth):
    def part(name):
        return ".".join(name.split(".")[:depth])

    graph, sorter = imports(package), TopologicalSorter()
    for name, others in graph.items():
        sorter.add(part(name), *{part(other) for other in others if other in graph} - {part(name)})
    assert len(list(sorter.static_order())) > 1
