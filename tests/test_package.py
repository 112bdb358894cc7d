"""The package's shape: which way its imports point, and what importing it costs."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np

import jaxenv

SOURCE = Path(jaxenv.__file__).parent
LAYERS = [
    ["specs"],
    ["core"],
    ["compiler"],
    ["ops", "render"],
    ["physics"],
    ["batch", "wrappers", "envs"],
    ["learn", "data", "interop", "testing"],
    ["cli", "__main__"],
]
WIDE = np.float64, np.int64, np.uint64
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way_and_at_nothing_private_to_jax():
    for path in set(SOURCE.rglob("*.py")) - {SOURCE / "__init__.py"}:
        own = HEIGHTS[path.relative_to(SOURCE).parts[0].removesuffix(".py")]
        for module in imported_modules(path):
            package, part, *_ = [*module.split("."), ""]
            assert not (package == "jax" and part.startswith("_")), (path, module)
            if package == "jaxenv":
                assert HEIGHTS.get(part, len(LAYERS) - 1) <= own, (path, module)


def test_importing_loads_no_other_large_library_and_starts_no_backend():
    script = """
import sys, jax, jaxenv
jax.config.update("jax_num_cpu_devices", 3)  # This raises once an array has been made.
print(*{name.partition(".")[0] for name in sys.modules})
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "jaxenv" in loaded
    assert not {"chex", "flax", "gymnasium", "optax", "orbax", "PIL", "rich", "scipy"} & set(loaded)


def test_no_shared_table_has_64_bits():
    """JAX 0.10 remembers an array's dtype, so such a table fails once x64 has been on and off."""
    modules = [module for name, module in sys.modules.items() if name.startswith("jaxenv.")]
    tables = {n: x for m in modules for n, x in vars(m).items() if isinstance(x, np.ndarray)}
    assert "_DIGITS" in tables
    assert [name for name, table in tables.items() if table.dtype in WIDE] == []
