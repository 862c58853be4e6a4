"""Making a failing program small."""

import ast
import copy
import re

MOST_ATTEMPTS = 400


def shrink(source, fails):
    """A program for which `fails` still holds, and which no single edit makes smaller."""
    source, tried, progress = _tidied(ast.parse(source)), set(), True
    while progress:
        progress = False
        for edits in _without_statements, _without_operations, _with_smaller_arrays:
            position = 0
            while position < len(candidates := list(edits(source))):
                candidate = candidates[position]()
                if candidate == source or candidate in tried or not _is_program(candidate):
                    position += 1
                    continue
                if len(tried) >= MOST_ATTEMPTS:
                    return source
                tried.add(candidate)
                if fails(candidate):
                    source, progress = candidate, True
    return source


def _is_program(source):
    try:
        compile(source, "<shrunk>", "exec")
    except SyntaxError:
        return False
    return True


def _functions(tree):
    """`arguments` and `f`, which follow any helpers."""
    return [node for node in tree.body if isinstance(node, ast.FunctionDef)][-2:]


def _tidied(tree):
    """The source, without the arguments that nothing uses."""
    arguments, f = _functions(tree)
    *recipes, given = arguments.body
    used = {node.id for node in ast.walk(f) if isinstance(node, ast.Name)}
    used |= {ast.unparse(x.value) for x in recipes if x.targets[0].id in used}
    arguments.body = [*(x for x in recipes if x.targets[0].id in used), given]
    given.value.elts = [x for x in given.value.elts if x.id in used]
    f.args.args = [x for x in f.args.args if x.arg in used]
    return ast.unparse(tree) + "\n"


def _replacing(tree, old, new):
    """A function that gives the source with `new`, a node or a list of them, in place of `old`."""

    class Replacer(ast.NodeTransformer):
        def visit(self, node):
            return copies[1] if node is copies[0] else self.generic_visit(node)

    def edited():
        whole, *copies[:] = copy.deepcopy((tree, old, new))
        return _tidied(Replacer().visit(whole))

    copies = []
    return edited


def _editable(function):
    """Outermost first. The test of a `while` and its first statement stay, as they make it end."""
    loops = [node for node in ast.walk(function) if isinstance(node, ast.While)]
    fixed = {x for loop in loops for part in (loop.test, loop.body[0]) for x in ast.walk(part)}
    return [node for node in ast.walk(function) if node not in fixed and node is not function]


def _without_statements(source):
    f = _functions(tree := ast.parse(source))[1]
    for result in f.body[-1].value.elts:
        yield _replacing(tree, result, [])
    for node in _editable(f):
        if isinstance(node, ast.stmt) and node is not f.body[-1]:
            yield _replacing(tree, node, [])
        if isinstance(node, ast.If | ast.For):
            yield from (_replacing(tree, node, arm) for arm in (node.body, node.orelse) if arm)


def _without_operations(source):
    f = _functions(tree := ast.parse(source))[1]
    for node in _editable(f):
        match node:
            case ast.Call(ast.Name("range" | "reversed")) | ast.Subscript(ctx=ast.Store()):
                parts = []
            case ast.Call(ast.Attribute(owner), arguments):
                parts = [owner, *arguments]
            case ast.Call(args=parts) | ast.BoolOp(values=parts):
                pass
            case ast.BinOp(a, _, b) | ast.IfExp(_, a, b):
                parts = [a, b]
            case ast.UnaryOp(_, a) | ast.Subscript(a):
                parts = [a]
            case _:
                parts = []
        for part in parts:
            if not re.fullmatch(r"np(\.\w+)*", ast.unparse(part)):
                yield _replacing(tree, node, part)


def _with_smaller_arrays(source):
    """Lengths that are near each other belong together, and so change together."""
    for layout in re.finditer(r"(?<=', ')(?!C)\w+(?='\)$)", source, re.MULTILINE):
        yield lambda at=layout: f"{source[: at.start()]}C{source[at.end() :]}"
    number = re.compile(r"(?<![\w.])(?<!array\()(?<!number\()(?<!indices\()\d+(?![\w.])")
    for length in sorted({int(n) for n in number.findall(source) if int(n) > 8}, reverse=True):
        for less in length - 7, length // 2:

            def lowered(match, length=length, less=less):
                return str(int(match[0]) - less * (abs(int(match[0]) - length) <= 4))

            yield lambda lowered=lowered: number.sub(lowered, source)
