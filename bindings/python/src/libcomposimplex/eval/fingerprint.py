"""A digest of the source that a function rests on, to tell whether it changed between two runs.

Adding a second regulariser to a file must not disown the first one's completions. So the digest
leaves out comments, layout, docstrings and the top-level definitions that the function cannot reach.
"""

import ast
import contextlib
import hashlib
import importlib.util
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def fingerprint(reference: str, folder: Path) -> str:
    """The digest of `module:function`, which is already imported.

    It follows imports into the modules of the same package, and into those that lie in `folder`.
    """
    module, _, name = reference.partition(":")
    sources: dict[str, str] = {}
    waiting: list[tuple[str, str | None]] = [(module, name.partition(".")[0])]
    while waiting:
        current, root = waiting.pop()
        if current in sources or not (spec := _found(current)) or not spec.has_location:
            continue
        file = Path(str(spec.origin))
        if file.suffix != ".py":
            sources[current] = file.read_bytes().hex()
            continue
        statements = _reached(list(_statements(file)), root)
        sources[current] = "\n".join(filter(None, map(_without_docstrings, statements)))
        imported = _imports(statements, spec.parent)
        waiting += [(each, None) for each in imported if _is_the_users(each, module, folder)]
    return hashlib.sha256(ascii(sorted(sources.items())).encode()).hexdigest()


def _found(module: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(module)
    except ImportError:  # In `from a import b`, b need not be a module.
        return None


def _statements(file: Path) -> Iterator[ast.stmt]:
    """The top-level statements that run on import, with each import split into one for each name."""
    for statement in ast.parse(file.read_bytes()).body:
        match statement:
            case ast.Import(names=names):
                yield from (ast.Import([each]) for each in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                yield from (ast.ImportFrom(module, [each], level) for each in names)
            case ast.If(test=test, orelse=[]) if ast.unparse(test) == "__name__ == '__main__'":
                pass
            case _:
                yield statement


def _reached(statements: list[ast.stmt], root: str | None) -> list[ast.stmt]:
    """The statements that the name `root` may depend on, in order. With no root, all of them."""
    kept = [each for each in statements if root is None or not _defined_by(each)]
    while True:
        nodes = (node for each in kept for node in ast.walk(each))
        used = {root, *(node.id for node in nodes if isinstance(node, ast.Name))}
        reached = [each for each in statements if each in kept or _defined_by(each) & used]
        if len(reached) == len(kept):
            return reached
        kept = reached


def _defined_by(statement: ast.stmt) -> set[str]:
    """The names that a definition, assignment or import binds. Other statements give none."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
        case ast.Import(names=[only]) | ast.ImportFrom(names=[only]) if only.name != "*":
            return {only.asname or only.name.partition(".")[0]}
    return set()


def _without_docstrings(statement: ast.stmt) -> str:
    module = ast.Module([statement], [])
    for node in ast.walk(module):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(module)


def _imports(statements: list[ast.stmt], package: str | None) -> Iterator[str]:
    """The names that the statements import, of which some may not be modules."""
    for node in (node for each in statements for node in ast.walk(each)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = "." * node.level + (node.module or "")
            # A module may try a relative import, and fall back on another.
            with contextlib.suppress(ImportError):
                source = importlib.util.resolve_name(source, package)
                yield from (source, *(f"{source}.{each.name}" for each in node.names))


def _is_the_users(name: str, named_module: str, folder: Path) -> bool:
    package = name.partition(".")[0]
    spec = _found(package)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    is_beside = any(Path(place).parent == folder.resolve() for place in places if place)
    return is_beside or package == named_module.partition(".")[0]
