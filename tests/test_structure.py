"""Rules of the source that import-linter cannot see."""

import ast
from collections import defaultdict
from pathlib import Path

import firmline

SOURCE = Path(firmline.__file__).parent
TREES = {
    path.relative_to(SOURCE): ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")
}


def attributes():
    for path, tree in TREES.items():
        yield from ((path, node) for node in ast.walk(tree) if isinstance(node, ast.Attribute))


def test_no_package_reads_anothers_private_attributes():
    own = defaultdict(lambda: {"_replace", "_repr_mimebundle_"})
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            match node:
                case (
                    ast.Attribute(attr=name, ctx=ast.Store())
                    | ast.Name(id=name, ctx=ast.Store())
                    | ast.FunctionDef(name=name)
                ):
                    own[path.parts[0]].add(name)
    foreign = [
        f"{path}:{node.lineno}"
        for path, node in attributes()
        if node.attr.startswith("_")
        and not node.attr.startswith("__")
        and node.attr not in own[path.parts[0]] | {"_repr_html_"}
    ]
    assert foreign == []


def test_only_the_outermost_calls_touch_warnings():
    uses = {
        (path.as_posix(), node.attr)
        for path, node in attributes()
        if isinstance(node.value, ast.Name) and node.value.id == "warnings"
    }
    assert uses == {("_base/notes.py", "warn"), ("_cli/reproduce.py", "filterwarnings")}
