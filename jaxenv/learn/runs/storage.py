"""Groups of named arrays as the files of an Orbax checkpoint, held in memory.

Orbax never sees a user's folder. It takes parts of a path for a pattern or a URL, and it needs a
file system with locks.
"""

import json
import tempfile
from pathlib import Path
from typing import TypeAlias

import jax

from jaxenv.learn.contract.arrays import Arrays

Files: TypeAlias = dict[str, bytes]

_INDEX = "manifest.ocdbt"


def files_in(folder: Path) -> Files:
    """Return the content of every file below a folder, by its relative path."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def encoded(groups: dict[str, Arrays]) -> Files:
    import orbax.checkpoint as orbax  # It takes a second, which a run with no folder is spared.

    # Only whole arrays reach here, so Orbax has no need to wait for other processes.
    own = jax.process_index()
    alone = orbax.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = orbax.PyTreeCheckpointHandler(
        use_ocdbt=True, use_zarr3=False, multiprocessing_options=alone
    )
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "checkpoint").resolve()
        orbax.Checkpointer(handler, multiprocessing_options=alone).save(path, groups)
        return files_in(path)


def decoded(files: Files) -> dict[str, Arrays]:
    """Undo `encoded`, or raise `ValueError`.

    Orbax's storage library reads the arrays one by one. Orbax itself would read them all at once,
    and after a failure the rest would each print a traceback.
    """
    import tensorstore

    context = tensorstore.Context()
    memory = tensorstore.KvStore.open("memory://", context=context).result()
    for name, content in files.items():
        memory[name] = content
    # Below a path that it took for a pattern, Orbax left just the index of the writing process.
    store = {
        "driver": "ocdbt",
        "base": "memory://" + ("" if _INDEX in files else "ocdbt.process_0/"),
    }
    groups: dict[str, Arrays] = {}
    try:
        for entry in json.loads(files["_METADATA"])["tree_metadata"].values():
            group, name = (step["key"] for step in entry["key_metadata"])
            kvstore = store | {"path": f"{group}.{name}"}
            spec = {"driver": "zarr", "kvstore": kvstore, "fill_missing_data_reads": False}
            array = tensorstore.open(spec, context=context, read=True).result()
            groups.setdefault(group, {})[name] = array.read().result()
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("its arrays cannot be read") from error
    return groups
