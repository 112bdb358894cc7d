"""Groups of named arrays as the files of an Orbax checkpoint, held in memory.

TensorStore, on which Orbax rests, makes and reads them there. Orbax itself needs a folder on a file
system with locks, and takes parts of its path for a pattern or a URL. It also handles all arrays at
once, so that after one failure the rest would each print a traceback.
"""

import json
from pathlib import Path
from typing import Any, TypeAlias

from jaxenv.learn.contract.arrays import Arrays

Files: TypeAlias = dict[str, bytes]

_INDEX, _METADATA = "manifest.ocdbt", "_METADATA"
_KEY_OF_DICT = 2


def files_in(folder: Path) -> Files:
    """Return the content of every file below a folder, by its relative path."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def encoded(groups: dict[str, Arrays]) -> Files:
    import tensorstore

    context, transaction = tensorstore.Context(), tensorstore.Transaction(atomic=True)
    store = {"driver": "ocdbt", "base": "memory://"}
    entries = {}
    for group, arrays in groups.items():
        for name, array in arrays.items():
            spec = {
                "driver": "zarr",
                "kvstore": store | {"path": f"{group}.{name}"},
                "metadata": {"chunks": array.shape, "compressor": {"id": "zstd"}},
                "store_data_equal_to_fill_value": True,
            }
            new = tensorstore.open(
                spec,
                create=True,
                dtype=array.dtype,
                shape=array.shape,
                context=context,
                transaction=transaction,
            )
            new.result().write(array).result()
            entries[str((group, name))] = _entry(group, name)
    transaction.commit_sync()
    memory = tensorstore.KvStore.open("memory://", context=context).result()
    files = {name.decode(): memory[name] for name in memory.list().result()}
    about = {"use_ocdbt": True, "use_zarr3": False, "store_array_data_equal_to_fill_value": True}
    notes = json.dumps({"tree_metadata": entries} | about).encode()
    # Orbax takes a folder without the last for one that is still being written.
    return files | {_METADATA: notes, "commit_success.txt": b""}


def _entry(*keys: str) -> dict[str, Any]:
    """Return what Orbax notes of a NumPy array under these keys of nested dicts."""
    return {
        "key_metadata": [{"key": key, "key_type": _KEY_OF_DICT} for key in keys],
        "value_metadata": {"value_type": "np.ndarray", "skip_deserialize": False},
    }


def decoded(files: Files) -> dict[str, Arrays]:
    """Undo `encoded`, or raise `ValueError`."""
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
        for entry in json.loads(files[_METADATA])["tree_metadata"].values():
            group, name = (step["key"] for step in entry["key_metadata"])
            kvstore = store | {"path": f"{group}.{name}"}
            spec = {"driver": "zarr", "kvstore": kvstore, "fill_missing_data_reads": False}
            array = tensorstore.open(spec, context=context, read=True).result()
            groups.setdefault(group, {})[name] = array.read().result()
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("its arrays cannot be read") from error
    return groups
