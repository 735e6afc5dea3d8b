"""Values that come from files or from Python: rasters, time series and functions.

Readers raise `ValueError` with a sentence that lacks its subject, the file.
"""

from amr.inputs.formats import DataFile
from amr.inputs.function import Function
from amr.inputs.layers import Layers
from amr.inputs.raster import Raster
from amr.inputs.raster_series import RasterSeries
from amr.inputs.series import Series

__all__ = ["DataFile", "Function", "Layers", "Raster", "RasterSeries", "Series"]
