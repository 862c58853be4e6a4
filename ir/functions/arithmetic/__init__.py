"""Functions of each element, reductions, and calculus on samples."""
