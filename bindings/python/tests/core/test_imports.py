"""The package's modules import each other in one direction."""

import ast
import graphlib
from importlib.util import resolve_name

import pytest


def import_graph(package):
    """What each module imports, anywhere in it: functions and TYPE_CHECKING blocks count."""
    paths = {}
    for path in package.rglob("*.py"):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        paths[name.removesuffix(".__init__")] = path
    graph = {}
    for name, path in paths.items():
        parent = name if path.name == "__init__.py" else name.rpartition(".")[0]
        imported = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), parent)
                members = (f"{source}.{alias.name}" for alias in node.names)
                imported.update(member if member in paths else source for member in members)
        graph[name] = imported & paths.keys()
    return graph


def test_there_is_no_import_cycle(repository):
    graph = import_graph(repository / "bindings" / "python" / "src" / "libcomposimplex")
    assert "libcomposimplex._batch" in graph["libcomposimplex._decoder"]
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize(
    "back",
    [
        "if TYPE_CHECKING:\n    from ..a import A",
        "def f():\n    import package.a",
        "from .. import a",
        "from .. import A",
    ],
)
def test_a_cycle_is_found_however_it_is_written(tmp_path, back):
    package = tmp_path / "package"
    (package / "inner").mkdir(parents=True)
    (package / "__init__.py").write_text("from .a import A")
    (package / "a.py").write_text("from .inner.b import B")
    (package / "inner" / "b.py").write_text(back)
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(package)).prepare()
