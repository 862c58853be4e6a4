"""Python code as data, and what makes it tidy. Nothing here knows the IR."""
