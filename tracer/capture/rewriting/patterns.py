"""The patterns of `match` as conditions. Python's own would ask for a stand-in's real class."""

from __future__ import annotations

import ast
import copy

from tracer.capture.rewriting.nodes import hook, load


def test_of(pattern: ast.pattern, subject: ast.expr) -> ast.expr:
    """Whether `subject` matches. It sets the pattern's names as it goes."""
    match pattern:
        case ast.MatchValue(value):
            test: ast.expr = ast.Compare(subject, [ast.Eq()], [value])
        case ast.MatchSingleton(constant):
            test = ast.Compare(subject, [ast.Is()], [ast.Constant(constant)])
        case ast.MatchOr(options):
            test = ast.BoolOp(ast.Or(), [test_of(option, subject) for option in options])
        case ast.MatchAs(inner, name):
            test = _all(*([test_of(inner, subject)] if inner else []), *_naming(name, subject))
        case ast.MatchSequence(items):
            test = _of_sequence(items, subject)
        case ast.MatchMapping(keys, values, rest):
            tests: list[ast.expr] = [hook("is_mapping", subject, *keys)]
            tests += (test_of(x, _item(subject, key)) for key, x in zip(keys, values))
            test = _all(*tests, *_naming(rest, hook("other_items", subject, *keys)))
        case ast.MatchClass(kind, by_position, names, by_name):
            tests = [hook("is_instance", subject, kind)]
            fields: list[int | str] = [*range(len(by_position)), *names]
            for field, inner in zip(fields, by_position + by_name):
                value = hook("field_of", subject, kind, ast.Constant(field))
                is_there = ast.Compare(value, [ast.IsNot()], [load("NotImplemented")])
                tests += (is_there, test_of(inner, value))
            test = _all(*tests)
    return _unshared(test)


def _of_sequence(items: list[ast.pattern], subject: ast.expr) -> ast.expr:
    star = next((i for i, item in enumerate(items) if isinstance(item, ast.MatchStar)), None)
    count = len(items) - (star is not None)
    tests: list[ast.expr] = [
        hook("is_sequence", subject, ast.Constant(count), ast.Constant(star is not None))
    ]
    for position, item in enumerate(items):
        if isinstance(item, ast.MatchStar):
            bounds = map(ast.Constant, (position, position - count or None))
            tests += _naming(item.name, hook("middle_of", subject, *bounds))
        else:
            index = position if star is None or position < star else position - len(items)
            tests.append(test_of(item, _item(subject, ast.Constant(index))))
    return _all(*tests)


def _item(subject: ast.expr, key: ast.expr) -> ast.expr:
    return ast.Subscript(subject, key, ast.Load())


def _naming(name: str | None, value: ast.expr) -> list[ast.expr]:
    """A tuple is true whatever it holds."""
    if name is None:
        return []
    return [ast.Tuple([ast.NamedExpr(ast.Name(name, ast.Store()), value)], ast.Load())]


def _all(*tests: ast.expr) -> ast.expr:
    return ast.BoolOp(ast.And(), list(tests)) if tests[1:] else (*tests, ast.Constant(True))[0]


def _unshared(node: ast.expr) -> ast.expr:
    """The rewriter changes nodes in place, so none may stand in two places."""
    made = copy.copy(node)
    for name, part in ast.iter_fields(node):
        if isinstance(part, ast.expr):
            setattr(made, name, _unshared(part))
        elif isinstance(part, list):
            setattr(made, name, [_unshared(x) if isinstance(x, ast.expr) else x for x in part])
    return made
