"""The most that a case may ask for. Each limit is checked before anything is allocated."""

MAX_FILE_BYTES = 2**18
MAX_NESTING = 16  # tables and lists within each other
MAX_FAULTS = 50  # that are reported at once
MAX_NAME_BYTES = 200  # leaves room for a suffix within the 255 bytes of a file name

MAX_EXPRESSION_LENGTH = 10_000  # characters, and items of the program
MAX_EXPRESSION_DEPTH = 200
MAX_STACK = 32  # values that the device's interpreter can hold at once
MAX_PARAMETERS = 256

MAX_LEVEL = 20
MAX_LATITUDE = 89  # degrees
MAX_FINEST_CELLS = 2**30 - 1  # along one axis, so that cell indices fit 32 bits with room to spare
MAX_ROOT_CELLS = 2**31
MAX_BLOCK_CELLS = 2**24
MAX_CUT_CELLS = 2**21  # of one level, that the surface of a solid may cross
MAX_SOLID_GRID_CELLS = 2**62  # of the whole finest level, so that one integer numbers them

MAX_SNAPSHOTS = 10_000  # file names have four digits
MAX_GAUGES = 1000
MAX_GAUGE_ROWS, MAX_GAUGE_VALUES = 10**6, 10**8  # with output.gauge_every
MAX_SECTIONS, MAX_SECTION_POINTS = 256, 64
MAX_FIELDS = 64  # that a case defines
MAX_REGIONS = 256
# These are compiled into the solver.
MAX_INTEGRALS = 32
MAX_FIELD_REGIONS = 16
MAX_FORMULA_LENGTH = 1000
MAX_WORKERS = 4096

MAX_DATA_BYTES = 2**30  # of a raster or series, packed or unpacked
MAX_SAMPLES = 2**27  # of a raster
MAX_WINDOW_SAMPLES = 2**32  # that are read from a larger file, to be averaged down
MAX_AXIS_SAMPLES = 2**24  # along one axis of a NetCDF file
MAX_FRAMES = 10_000  # the times of a series of maps
MAX_CRS_LENGTH = 10_000  # characters
MAX_POLYGON_POINTS, MAX_POLYGON_FILES = 2 * 10**6, 10_000
MAX_POLYGON_COORDINATE = 1e100  # so that products of two are finite
MAX_LISTED_POINTS = 4000  # of polygons in the case itself, so that it can be written within MAX_FILE_BYTES
MAX_SOLID_PARTS = 256
MAX_LAYERS = 256  # of one value
MAX_SERIES_ROWS = 10**6
MAX_COOLING_ROWS = 10_000
MAX_TITLE_LINES = 1000
MAX_CODE_BYTES = 2**20  # of a file of equations
MAX_TRACERS = 32
MAX_INLETS, MAX_CULVERTS, MAX_RATING_ROWS = 256, 256, 1000
MAX_RUPTURES = 1000  # the faults of an earthquake
MAX_PARTS = 32  # of one side of the domain
