"""`torch.save` and `torch.load`, which also take whole objects, such as a model.

What `minigrad.save` cannot store is pickled. Opening a pickle runs its code, so, as in PyTorch,
that needs `weights_only=False`.
"""

import os
import pickle
from typing import Any

from ..nn import Module
from ..tools import files


def save(obj: Any, f: files.File, *, _use_new_zipfile_serialization: bool = True) -> None:
    try:
        return files.save(obj, f)
    except (TypeError, RecursionError):  # raised before anything is written
        pass
    with files.replacing(f) as file:
        file.write(files.PICKLED)
        pickle.dump(obj, file)


def load(f: Any, map_location: Any = None, *, weights_only: Any = None, mmap: Any = None) -> Any:
    """Of a whole object, `map_location` moves only a module that was saved by itself."""
    if weights_only is False:
        with files.opened(f, "rb") as file:
            first_eight = file.read(8)
            if first_eight == files.PICKLED:
                obj = pickle.load(file)
                moves = map_location is not None and isinstance(obj, Module)
                return obj.to(files.device_of(map_location)) if moves else obj
            file.seek(-len(first_eight), os.SEEK_CUR)
    return files.load(f, map_location)
