"""Values that come from files or from Python: rasters, time series and functions.

Readers raise `ValueError` with a sentence that lacks its subject, the file.
"""

from amr.case.data.formats import DataFile
from amr.case.data.function import Function
from amr.case.data.raster import Raster
from amr.case.data.series import Series

__all__ = ["DataFile", "Function", "Raster", "Series"]
