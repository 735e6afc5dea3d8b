"""The pool of blocks, the tree over them, halos, transfers between levels, error estimates and subdivision."""
