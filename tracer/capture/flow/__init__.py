"""Python's branches, loops and jumps, as regions."""
