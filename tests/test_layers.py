import ast
from pathlib import Path

import mojax

LAYERS = [
    {
        "archive",
        "arrays",
        "checks",
        "compiling",
        "display",
        "files",
        "labels",
        "loops",
        "meshes",
        "objectives",
        "padding",
        "parallel",
        "pareto",
        "progress",
        "pytree",
        "series",
        "tabular",
        "vectorise",
    },
    {"graphs", "sets"},
    {"solvers"},
    {"coverage", "learning"},
    {"bandits"},
    {"io", "plot"},
    {"cli"},
    {"__init__"},
]
LAYER_OF = {name: layer for layer, names in enumerate(LAYERS) for name in names}


def imported_packages(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            modules = [node.module]
        else:
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for top, package, *_ in ([*module.split("."), "__init__"] for module in modules):
            if top == "mojax":
                yield package


def test_imports_point_down():
    root = Path(mojax.__file__).parent
    pairs = {
        (path.relative_to(root).parts[0].removesuffix(".py"), imported)
        for path in root.rglob("*.py")
        for imported in imported_packages(path.read_text(encoding="utf-8"))
    }

    assert ("coverage", "solvers") in pairs
    assert [(a, b) for a, b in pairs if a != b and LAYER_OF[b] >= max(LAYER_OF[a], 1)] == []
