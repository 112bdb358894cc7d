"""The package's shape: what it offers, which way its imports point, and what importing it costs."""

import ast
import importlib.util
import inspect
import subprocess
import sys
from inspect import signature
from pathlib import Path

import numpy as np

import jaxenv
from jaxenv.core.pytree import Configurable, parameters

SOURCE = Path(jaxenv.__file__).parent
LAYERS = [
    ["specs"],
    ["core", "ops", "physics", "render"],
    ["batch", "wrappers", "envs"],
    ["learn", "data", "interop", "testing"],
    ["cli", "__main__"],
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def public_names():
    """Yield each exported name, with its parameters. The adapters' modules are read, not run."""
    parts = "data", "envs", "learn", "ops", "render", "specs", "testing", "wrappers"
    for name in "", *(f".{part}" for part in parts):
        module = importlib.import_module(f"jaxenv{name}")
        for export in module.__all__:
            yield from described(f"jaxenv{name}.{export}", getattr(module, export))
    for adapter in jaxenv.interop._MODULES:
        path = Path(importlib.util.find_spec(f"jaxenv.interop.{adapter}").origin)
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                yield from (f"jaxenv.interop.{adapter}.{n}" for n in ast.literal_eval(node.value))
            elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                yield f"jaxenv.interop.{adapter}.{node.name}"


def described(name, value):
    if inspect.ismodule(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        yield name
    elif inspect.isclass(value):
        given = (
            parameters(value) if issubclass(value, Configurable) else signature(value).parameters
        )
        yield f"{name}({', '.join(each for each in given if each[0] != '_')})"
        if value is jaxenv.Env or not issubclass(value, jaxenv.Env):
            for member, function in inspect.getmembers(value, inspect.isroutine):
                if member[0] != "_" and function.__module__.startswith("jaxenv"):
                    yield from described(f"{name}.{member}", function)
        for member, found in inspect.getmembers(value, lambda each: isinstance(each, property)):
            is_a_task = value is not jaxenv.Env and issubclass(value, jaxenv.Env)
            is_new = not (is_a_task and hasattr(jaxenv.Env, member))
            if member[0] != "_" and is_new and found.fget.__module__.startswith("jaxenv"):
                yield f"{name}.{member}"
    else:
        yield f"{name}({', '.join(signature(value).parameters)})"


def test_the_public_names_are_those_that_we_keep():
    """A line may be added to the list, or gain a parameter. None may be taken away."""
    assert (
        list(public_names())
        == Path(__file__).with_name("public_names.txt").read_text().splitlines()
    )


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
    assert [name for name, table in tables.items() if table.itemsize == 8] == []
