"""A whole function in the loop form: its control flow, its memory, and its calls to kernels."""
