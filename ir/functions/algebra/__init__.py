"""Products, factorisations and norms."""
