"""A program in plain NumPy, with each inexact operation off by as much as the promise allows.

Such runs show how far each element of a result may be from NumPy's, through any cancellation or
loop. An element that none of them moves must have NumPy's bits.
"""

import ast
import copy
import operator

import numpy as np

FUNCTIONS = {
    *"exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt hypot power pow".split(),
    *"arcsin arccos arctan arctan2 arcsinh arctanh".split(),
}
SUMS = {"sum", "nansum", "mean", "matmul", "dot", "einsum", "convolve"}
SOLVERS = {"inv", "solve"}
EXTREMES = {"maximum", "minimum", "fmax", "fmin", "max", "min", "clip", "sort", "accumulate"}
"""Which of two zeros these give is the platform's choice."""
SCALINGS = {"mul", "imul", "multiply", "truediv", "abs", "absolute"}
"""Inexact on complex numbers."""
ARITHMETIC = {
    *"add iadd sub isub subtract sqrt square reciprocal mod fmod floordiv diff astype".split(),
    *"cumsum accumulate float16 float32 float64".split(),
    *SCALINGS,
}
"""Inexact in a file."""

BY_SIGN = {"truediv", "floordiv", "reciprocal", "arctan2", "copysign", "signbit", "pow", "power"}
"""These show the sign of a zero, which a file need not keep."""

DIVISORS = {
    "truediv": lambda a, b: b,
    "reciprocal": lambda x: x,
    "tan": np.cos,
    **dict.fromkeys(("pow", "power"), lambda base, exponent: np.where(exponent < 0, base, 1)),
}
"""Near a pole, no number of runs shows how large a result may be."""

STEEP_AT = {"sqrt": 0, "cbrt": 0, "arcsin": 1, "arccos": 1}

ULPS = 4
CHAOS = 0.25
"""An element that rounding moves by this share of itself may be anything."""
SINGLE = np.finfo(np.float32)

_OPERATORS = {"Mult": "mul", "Div": "truediv", "MatMult": "matmul", "Pow": "pow", "Mod": "mod"}
_OPERATORS |= {"Add": "add", "Sub": "sub", "FloorDiv": "floordiv"}


class _Hooks(ast.NodeTransformer):
    """Makes each call and arithmetic operator go through `blur`."""

    def visit_Call(self, node):
        self.generic_visit(node)
        return ast.Call(ast.Name("blur", ast.Load()), [node.func, *node.args], node.keywords)

    def visit_BinOp(self, node):
        return self._operator(node, "", node.left, node.right) or self.generic_visit(node)

    def visit_Subscript(self, node):
        if isinstance(self.generic_visit(node).ctx, ast.Store):
            node.value = ast.Call(ast.Name("written", ast.Load()), [node.value], [])
        return node

    def visit_AugAssign(self, node):
        before = copy.deepcopy(node.target)
        before.ctx = ast.Load()
        value = self._operator(node, "i", before, node.value)
        return ast.Assign([node.target], value) if value else self.generic_visit(node)

    def _operator(self, node, prefix, *operands):
        if name := _OPERATORS.get(type(node.op).__name__):
            function = ast.parse(f"operator.{prefix}{name}", mode="eval").body
            return self.visit(ast.Call(function, list(operands), []))
        return None


class Blurred:
    """The function `f` of a source. With `coarse`, it has the errors of a model file."""

    def __init__(self, source, coarse=False, watches_range=False):
        tree = ast.fix_missing_locations(_Hooks().visit(ast.parse(source)))
        names = {"blur": self._call, "operator": operator, "written": _Written}
        exec(compile(tree, "<blurred>", "exec"), names)
        self._function, self.coarse, self.watches_range = names["f"], coarse, watches_range
        self._divisors, self._earlier, self._marks = [], iter(()), None
        self.random = np.random.default_rng(0)
        self.is_exact = True
        """Whether all runs so far were NumPy's own."""
        self.is_moderate = True
        """Whether all that they computed was NaN or well within the range of float32."""
        self.is_finite = True
        self.is_steep = False
        """Whether they met an infinite slope, as that of a root of zero."""
        self.has_lost = False
        """Whether a run has put NaN for what may be anything."""

    def function(self, *arguments):
        self._divisors, self._earlier = [], iter(self._divisors)
        return self._function(*arguments)

    def marking(self, marks, *arguments):
        """A run that gives NaN for all "roundings", "ties" or "overflows", to show what follows."""
        self._marks = marks
        try:
            return self._function(*arguments)
        finally:
            self._marks = None

    def _call(self, function, *arguments, **options):
        name, owner = function.__name__, getattr(function, "__self__", None)
        operands = [owner, *arguments] if isinstance(owner, np.ndarray | np.generic) else arguments
        numbers = [x for x in operands if isinstance(x, np.ndarray | np.generic | float | complex)]
        had_negative_zero = name == "at" and _has_negative_zero(numbers)
        if self.coarse and name in BY_SIGN:
            arguments, self.is_exact = map(self._with_any_zeros, arguments), False
        result = function(*arguments, **options)
        if name == "at" and owner.__name__ in EXTREMES:
            name, result = owner.__name__, arguments[0]
        elif name == "at" and self.coarse and owner.__name__ in ARITHMETIC:
            result = arguments[0]
        truncates = name == "astype" and owner.dtype.kind == "f" and result.dtype.kind in "iu"
        if truncates and np.any(result != np.trunc(owner)):
            raise FloatingPointError("the platform decides what this cast gives")
        if not isinstance(result, np.ndarray | np.generic) or result.dtype.kind not in "fc":
            return result
        with np.errstate(all="ignore"):
            self.note_range([*numbers, result] if self.watches_range else [])
            self.is_steep |= name in STEEP_AT and bool(np.any(abs(operands[0]) == STEEP_AT[name]))
            slack = self._slack(name, operands, options, numbers, result)
            has_zeros = self.coarse or had_negative_zero or _has_negative_zero(numbers)
            may_tie = name in EXTREMES and has_zeros
            if self._marks == "ties":
                hides_marks = name in ("fmin", "fmax") and any(np.isnan(x).any() for x in numbers)
                new = np.where((may_tie | hides_marks) & (result == 0), np.nan, result)
            elif self._marks == "overflows":
                new = np.where(slack is not None and np.isinf(slack), result * np.nan, result)
            elif self._marks:
                new = result if slack is None else result * np.nan
            elif name in DIVISORS and (is_lost := self._is_lost(DIVISORS[name](*operands))).any():
                new, self.has_lost = np.where(is_lost, np.nan, result), True
            elif slack is not None:
                new = self._moved(np.asarray(result), slack)
            elif may_tie:
                new = self._with_any_zeros(result)
            else:
                return result
            self.is_exact &= bool(self._marks)
            if not isinstance(result, np.ndarray):
                return result.dtype.type(new)
            np.copyto(result, new, "unsafe", options.get("where", True))
        return result

    def note_range(self, numbers):
        for sizes in (np.abs(x) for x in numbers if np.asarray(x).dtype.kind in "fc"):
            self.is_finite &= bool(np.isfinite(sizes).all())
            extreme = (sizes > np.float32(1e18)) | ((sizes < np.float32(1e-18)) & (sizes > 0))
            self.is_moderate &= not extreme.any()

    def _slack(self, name, operands, options, numbers, result):
        """The largest error of each element, which is infinite where anything may come out."""
        is_complex = any(np.iscomplexobj(x) for x in numbers)
        rounds = name in FUNCTIONS or (name in ARITHMETIC and self.coarse)
        if name in ("bincount", "at"):
            return self._slack_of_scatter(result, *operands[-2:])
        if not (rounds or name in SUMS | SOLVERS or (name in SCALINGS and is_complex)):
            return None
        if name == "pow" and not is_complex and np.ndim(result) and _is_two(operands[1]):
            return None
        limits, sizes = np.finfo(result.dtype), np.abs(result).astype(np.float64)
        eps = float(max(limits.eps, SINGLE.eps) if self.coarse else limits.eps)
        if name in SUMS:
            sizes = getattr(np, name)(*map(_finite_sizes, operands), **options)
            terms = max(np.size(x) // max(result.size, 1) for x in numbers)
            terms = max(terms, *np.shape(numbers[0])[-1:], 1) if len(numbers) > 1 else terms
            partial = sizes * (terms if name == "mean" else 1)
            sizes = np.where(partial < float(limits.max) / 2, sizes * (1 + terms / 16), np.inf)
        elif name in SOLVERS:
            sizes = sizes + 8 * sizes.max(initial=0)
        else:
            sizes = np.where(np.isfinite(sizes), sizes, 0)
        if self.coarse and name == "tan":  # A sine over a cosine, each with an absolute error.
            sizes = sizes + sizes**2
        if self.coarse and name == "truediv" and np.isinf(operands[0]).any():
            sizes = np.where(np.isinf(operands[1]), np.inf, sizes)  # It may be a softmax.
        if is_complex:
            # NumPy's own results overflow, or not, by the formula that the platform has.
            wild = [~(np.abs(x) < float(limits.max) ** 0.5) for x in (*numbers, result)]
            wild = wild if name not in SUMS else [any(x.any() for x in wild)]
            for unknown in wild:
                sizes = np.where(unknown, np.inf, sizes)
        return ULPS * (eps * (sizes + self.coarse) + float(limits.smallest_subnormal))

    def _slack_of_scatter(self, result, index, values):
        limits, terms = np.finfo(result.dtype), np.zeros(result.shape)
        sizes = _finite_sizes(result)
        np.add.at(terms, index, 1)
        np.add.at(sizes, index, _finite_sizes(values))
        sizes = np.where(sizes < float(limits.max) / 2, sizes * (1 + terms / 16), np.inf)
        eps = float(max(limits.eps, SINGLE.eps) if self.coarse else limits.eps)
        return ULPS * eps * (sizes + self.coarse)

    def _is_lost(self, divisor):
        """Where it is nothing like what it was at this point of the run before."""
        self._divisors.append(divisor := np.array(divisor))
        earlier = next(self._earlier, divisor)
        if divisor.dtype.kind not in "fc" or earlier.shape != divisor.shape:
            return np.False_
        return np.abs(divisor - earlier) > CHAOS * np.abs(divisor)

    def _signs(self, like):
        return self.random.integers(2, size=np.shape(like), dtype=np.int8) * 2 - 1

    def _with_any_zeros(self, x):
        if not isinstance(x, np.ndarray | np.generic) or x.dtype.kind != "f":
            return x
        return x * np.where(x == 0, self._signs(x), 1).astype(x.dtype)

    def _moved(self, result, slack):
        if result.dtype.kind == "c":
            new = np.empty(result.shape, np.complex128)
            new.real, new.imag = self._moved(result.real, slack), self._moved(result.imag, slack)
            return new
        shake = self.random.random(result.shape, np.float32) * 2 - 1
        moved = result + slack * (shake + np.copysign(np.float32(1), shake))
        if (is_free := np.isinf(slack)).any():
            self.has_lost = True
            return np.where(is_free, np.where(shake > 0, np.nan, self._signs(result)), moved)
        return moved


class _Written:
    """Between a row and a column that cross, NumPy uses no buffer and may read what it wrote."""

    def __init__(self, target):
        self.target = target

    def __getitem__(self, index):
        return self.target[index]

    def __setitem__(self, index, value):
        is_vector = all(isinstance(x, np.ndarray) for x in (value, self.target)) and value.ndim == 1
        before = value.copy() if is_vector and np.shares_memory(value, self[index]) else None
        self.target[index] = value
        if before is not None and not np.allclose(self[index], before, 0, 0, equal_nan=True):
            raise FloatingPointError("the direction of NumPy's loop decides what this write gives")


def _is_two(exponent):
    return isinstance(exponent, int) and exponent == 2


def _finite_sizes(x):
    if isinstance(x, str):
        return x
    sizes = np.abs(np.asarray(x, np.result_type(x, np.float64)))
    return np.where(np.isfinite(sizes), sizes, 0)


def _has_negative_zero(numbers):
    return any(np.any((x == 0) & np.signbit(x)) for x in map(np.real, numbers))
