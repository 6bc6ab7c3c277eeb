"""Care for the Python workers in which Spark calls the data source."""

from __future__ import annotations

import sys
from zipimport import zipimporter


def speed_up_next_call() -> None:
    """Spare this worker some 60 ms before each later task.

    Spark begins each by invalidating Python's import caches. Before Python 3.13 that reads the whole directory of
    pyspark.zip again for every package in it that has been imported. The packages' finders all share the archive's
    directory, so its own finder is enough to keep that fresh, and Python makes the others anew when it needs them.
    """
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter) and finder.prefix and finder.archive in sys.path_importer_cache:
            sys.path_importer_cache.pop(path, None)
