"""The same thousand tests, each a function of its own, so that all its Python stacks are new."""

from types import FunctionType

import suite

for width in suite.WIDTHS:
    name = f"test_step_{width}"
    code = suite.test_step.__code__.replace(co_name=name)
    globals()[name] = FunctionType(code, vars(suite), name, (width,))
