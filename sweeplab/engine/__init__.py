"""From a grid to blocks, and from blocks to Dask."""
