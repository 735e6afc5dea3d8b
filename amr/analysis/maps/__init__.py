"""Maps for a GIS: a 2D output on any grid of pixels, as GeoTIFF or CF NetCDF."""
