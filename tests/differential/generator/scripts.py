"""Programs that are mostly Python: its numbers, containers, closures, jumps and handlers.

They keep to a few variables of fixed types, so any statement fits anywhere. In a pattern, a word in
capitals stands for one of its `_WORDS`, `BLOCK` for statements, and `BODY` for those of a loop.
"""

import random
import re

_WORDS = {
    "I": "i; j; k",
    "F": "x; y",
    "A": "a; b; c",
    "AT": "0; -1; I % 5; I % 5; I % 5; I; I % 7 - 1",
    "INT": "I; I; I; 0; 1; 3; -2; int(p[AT]); int(p[AT]); len(items); table['n']; (INT + INT); "
    "(INT - INT); (INT * INT % 7); (INT // INT); (INT % INT); min(INT, INT); abs(INT); int(TEST); "
    "(INT if TEST else INT); (INT or INT); (INT and INT); int(A.argmax()); (INT >> 1); pair[0]; "
    "len(queue); notes.count(None); CODE",
    "CODE": "codes.get(I, 7); (codes[I % 2] if I % 2 in codes else 0); leaf(tree, A)",
    "REAL": "F; F; F; 0.5; -1.25; float(A[AT]); float(A[AT]); items[-1]; items[AT]; pair[1]; "
    "(REAL + REAL); (REAL - INT); (REAL * 0.5); (REAL / (INT + 0.5)); (REAL / INT); table['s']; "
    "max(REAL, REAL); (REAL if TEST else REAL); float(INT); (REAL if found is None else found); "
    "queue[0]; (notes[-1] or REAL); sum((w for v in notes if (w := v) is not None), 0.0)",
    "ARRAY": "A.copy(); (A + A); (A * REAL); (A - A[AT]); np.where(A > REAL, A, REAL); np.ones(5); "
    "np.roll(A, INT); (A if TEST else A)[::-1].copy(); np.array([REAL, x, y, 1.0, REAL])",
    "TEST": "INT < INT; INT == INT; I % 2 == 0; REAL > REAL; A[AT] > 0; A[AT] > 0; p[AT] > 1; "
    "(TEST and TEST); (TEST or TEST); (not TEST); flag; bool(items); found is None; "
    "INT < I <= INT; (A > REAL).any(); I in (0, 2, 3); any(v > REAL for v in A); "
    "found is not None; notes[AT] is None; key == 'n'",
    "STEPS": "range(3); range(5); range(I % 4); range(1, I % 5); range(I % 6, 0, -2); (0, 2)",
    "ERROR": "IndexError; IndexError; ZeroDivisionError; ValueError; (LookupError, ValueError)",
    "SIMPLE": "I = INT % 11; I = INT % 11 - 3; I += 1; I, I = I, INT % 5; F = REAL; F += REAL; "
    "flag = bool(TEST); A[AT] = REAL; A[AT] += REAL; A += A; A *= 0.5; A = ARRAY; A = A; "
    "A, A = A, A; A[I % 5 :] = REAL; A[: I % 5] += 1; p[AT] = INT % 5; items.append(REAL); "
    "items.append(REAL); F = items.pop(); items[AT] = REAL; table['n'] += 1; table['s'] = REAL; "
    "pair = (INT % 9, REAL); I, F = pair; found = REAL; found = None; F = step(A, INT % 3); "
    "F = float(sum(int(v) for v in p if v > I)); I, I = divmod(INT, 3); A = A if TEST else A; "
    "items = [REAL]; items.clear(); items = sorted(items, key=abs); log.append((REAL, I)); "
    "key = 'n' if TEST else 'm'; table[key] += 1; POOLED; "
    "LISTED; LISTED; LISTED; NOTED; NOTED; NOTED",
    "LISTED": "F = items.pop(0); items.insert(INT, REAL); del items[AT]; items = items[1:]; "
    "items.reverse(); items += [REAL, F]; items.extend(queue); queue.append(REAL); "
    "queue.append(REAL); queue.appendleft(REAL); F = queue.popleft(); queue[AT] = REAL; "
    "F, I = log.pop(0); log = log[::-1]; items = [v for v in items if v > F]; "
    "(items if TEST else queue).append(REAL); bins[I % 3].append(REAL); F = bins[I % 2].pop(); "
    "sums[I % 3] += A; sums[I % 2][AT] = REAL; (bins[0] if TEST else bins[1]).append(F)",
    "NOTED": "notes.append(found); notes.append(None); notes.append(REAL if TEST else None); "
    "found = notes.pop(0); found = notes[AT]; notes[AT] = found; found = REAL if TEST else None; "
    "A[AT] = REAL if found is None else found; F = found + 0.5; marks.append((key, I)); "
    "key, I = marks[-1]; items.append(found if found is not None and TEST else REAL)",
    "POOLED": "pool.sort(key=lambda v: v[0]); pool = sorted(pool, key=np.max); A = pool[ROW] + 0; "
    "pool[ROW] = ARRAY; pool[ROW] = pool[ROW]; pool[ROW][AT] += 1; A = pool[ROW]; pool[0] = A",
    "ROW": "0; -1; I % 3; int(p[AT]) % 3; int(A[:3].argmax())",
    # An error that nothing catches skips `finally`, which must therefore raise none of its own.
    "HARMLESS": "I += 1; F = 0.5; A[0] += 1; A, A = A, A; items.append(F); table['n'] = I",
    "EXIT": "return RESULTS; raise ValueError(I); assert TEST",
    "JUMP": "break; break; continue; continue; EXIT",
    "RESULTS": "(i, j, k, x, y, flag, a + 0, b + 0, c + 0, found is None, len(items), *pair, "
    "*table.values(), np.array(items), calls, np.ravel(log), np.array(pool), items, queue, "
    "[-9.0 if v is None else v for v in notes], [n + (v == 'n') for v, n in marks], "
    "*bins.values(), *sums.values())",
}
_RECURSIVE = re.compile("INT|REAL|TEST")
_COMPOUND = [
    *["if TEST:\n BLOCK", "if TEST:\n BLOCK\nelse:\n BLOCK"] * 2,
    "if TEST:\n BLOCK\nelif TEST:\n BLOCK\nelse:\n BLOCK",
    *["for I in STEPS:\n BODY", "for _ in STEPS:\n BODY", "for I in STEPS:\n BODY\nelse:\n BLOCK"],
    "for I, value in enumerate(A):\n F = float(value)\n BODY",
    "while fuel > 0 and TEST:\n fuel -= 1\n BODY",
    "while fuel > 0:\n fuel -= 1\n BODY\nelse:\n BLOCK",
    *["try:\n BLOCK\nexcept ERROR:\n BLOCK", "try:\n BLOCK\nfinally:\n HARMLESS"],
    "try:\n BLOCK\nexcept ERROR:\n BLOCK\nelse:\n BLOCK",
]
_SCRIPT = """\
import collections
import numpy as np
codes, tree = {0: 2, 3: 1}, (0, 1, (2, (1, 2, 3), 0))
def leaf(node, array):
    while isinstance(node, tuple):
        node = node[1] if array[node[0]] > 0 else node[2]
    return node
def arguments(draw):
    a = draw.array(0, 'float64', (5,), 'tame', 'C')
    b = draw.array(1, 'float64', (5,), 'tame', 'C')
    p = draw.indices(2, 'int64', (5,), 0, 4)
    i = draw.number(3, 0, 4)
    return [a, b, p, i]
def f(a, b, p, i):
    j, k, x, y, flag, fuel, calls = 1, int(p[0]), 0.5, float(a[0]), False, 9, 0
    c, items, table, pair, found = a * 2, [y, 1.0], {'n': 0, 'm': 0, 's': 0.0}, (2, y), None
    key, log, pool = 'n', [(x, 0)], [a + 1, b * 2, b - a]
    queue, notes, marks = collections.deque([y, x], 3), [found, y], [(key, i)]
    bins, sums = {0: [x], 1: [y]}, {0: a + 1, 1: b + 1}
    def step(array, by):
        nonlocal calls
        calls += 1
        if array[by] > 0:
            return float(array[by])
        array[by] += by
        return 0.25
    BLOCK
    BLOCK
    return RESULTS
"""
DEEPEST, MOST_NESTED_WORDS = 3, 4


def script(seed):
    return _Writer(random.Random(seed)).statements(_SCRIPT, 0, in_loop=False)


class _Writer:
    def __init__(self, dice):
        self.dice = dice

    def statements(self, pattern, depth, in_loop):
        def block(match):
            inner = in_loop or match[2] == "BODY"
            made = (self.statement(depth, inner) for _ in range(self.dice.choice([1, 1, 2, 3])))
            return "\n".join(f"    {line}" for text in made for line in text.splitlines())

        return re.sub(r"^( +)(BLOCK|BODY)$", block, self.filled(pattern), flags=re.MULTILINE)

    def statement(self, depth, in_loop):
        if self.dice.random() < 0.55 * (1 - depth / DEEPEST):
            pattern = self.dice.choice(_COMPOUND).replace("\n ", "\n    ")
            return self.statements(pattern, depth + 1, in_loop)
        if depth and self.dice.random() < (0.25 if in_loop else 0.1):
            return self.filled(f"if TEST:\n    {'JUMP' if in_loop else 'EXIT'}")
        return self.filled("SIMPLE")

    def filled(self, pattern, depth=0):
        def word(match):
            options = _WORDS.get(match[0], "").split("; ")
            if _RECURSIVE.match(match[0]) and depth >= self.dice.randint(1, MOST_NESTED_WORDS):
                options = [x for x in options if not _RECURSIVE.search(x)]
            return self.filled(self.dice.choice(options), depth + 1) if options[0] else match[0]

        return re.sub(r"\b[A-Z]+\b", word, pattern)
