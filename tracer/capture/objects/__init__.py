"""Stand-ins for Python objects: reads are guarded, and stores are kept for the compiled call."""
