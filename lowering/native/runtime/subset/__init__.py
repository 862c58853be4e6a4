"""A subset of Python that stands in for C, since there is no C compiler at run time.

Every value is a 64-bit word: an `int`, or one of the pointers in `words`. A function may assign,
branch, loop (`while`, and `for` over a rising `range`) and call. `//` and `%` are for operands that
are not negative, and `and` and `or` give 0 or 1. A variable has the type of its first value. A
global `int` is a constant, and a global pointer is linked by its name, so the code has no address.

`loader.native(function)` compiles the module of such a function. Python itself never runs it.
"""
