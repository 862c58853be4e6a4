"""The NumPy backend: a function as Python source that reads as if a person wrote it.

`memory` and `nesting` decide what is written in place and what gets a variable, `rules` spell each
op, `writer` makes statements of them, and `syntax` merges variables, names them and prints.
`running` compiles the text in this process, and `module` makes a standalone file of it.
"""

from lowering.numpy_source.module import save, to_source
from lowering.numpy_source.running import compile_function

__all__ = ["compile_function", "save", "to_source"]
