"""Making arrays, and arranging, picking and ordering their elements."""
