"""What NumPy does to single elements, in terms: ufuncs, casts and the steps of reductions."""
