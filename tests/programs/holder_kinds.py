"""Keeps a block in each way that plain Python offers. `make(name)` returns an owner of memory."""

import collections
import functools
import gc
import sys
import threading

CALLED = []  # any entry means that the search ran the program's code
SPYING = False


def spy(name, real=None):
    def method(*args):
        if SPYING:
            CALLED.append(name)
        if real is None:
            raise AttributeError(name)
        return real(*args)

    return method


class Watchful(type):
    __hash__ = spy("class hash", type.__hash__)
    __eq__ = spy("class eq", type.__eq__)
    __getattribute__ = spy("class attribute", type.__getattribute__)


class Touchy(metaclass=Watchful):
    __repr__ = spy("repr", object.__repr__)
    __hash__ = spy("hash", object.__hash__)
    __eq__ = spy("eq", object.__eq__)
    __getattribute__ = spy("attribute", object.__getattribute__)
    __bool__ = spy("bool", lambda self: True)


class TouchyList(list):
    __iter__ = spy("iter", list.__iter__)
    __len__ = spy("len", list.__len__)


class Lazy(type(sys)):
    __getattribute__ = spy("module attribute", object.__getattribute__)


class Slotted:
    __slots__ = ("unset", "value")


class Node:
    cached = {}  # noqa: RUF012


def keep_all(make):
    """Returns, by name, the code that lets go of each block."""
    global plain, history, alias, first, second, touchy, slotted, keyed, queue, members, pair
    global same_pair, closure, memoised, error, suspended, partial
    sys.modules["lazy"] = Lazy("lazy")
    plain = make("global")
    history = alias = TouchyList([None, {"loss": make("nested")}])
    first = make("twice")
    second = {("a", 1): first}
    Node.cached["x"] = make("class")
    touchy = Touchy()
    touchy.value = make("instance")
    slotted = Slotted()
    slotted.value = make("slot")
    keyed = {"other": 0, Touchy(): make("odd key")}
    queue = collections.deque([make("deque")])
    members = {make("set")}
    pair = same_pair = (make("tuple"),)
    closure = (lambda captured: lambda: captured)(make("closure"))
    partial = functools.partial(print, end=make("partial"))
    memoised = functools.lru_cache(lambda name: make(name))
    memoised("memoised")

    def fail():
        activations = make("traceback")  # noqa: F841
        raise ValueError

    def catch():
        try:
            fail()
        except ValueError as caught:
            return caught

    error = catch()

    def generate():
        batch = make("generator")
        yield  # suspended here
        yield batch

    suspended = generate()
    next(suspended)

    started, stop = threading.Event(), threading.Event()

    def work():
        scratch = [make("thread")]
        started.set()
        stop.wait()
        return lambda: scratch

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    started.wait()
    globals().update(stop=stop, worker=worker)

    gc.disable()
    node = Node()
    node.me, node.value = [node], make("garbage")
    del node

    return {
        "global": "del plain",
        "nested": "del history[1]['loss']",
        "twice": "del first, second[('a', 1)]",
        "class": "del Node.cached['x']",
        "instance": "del touchy.value",
        "slot": "del slotted.value",
        "odd key": "keyed.clear()",
        "deque": "del queue[0]",
        "set": "members.clear()",
        "tuple": "del pair, same_pair",
        "closure": "del closure.__closure__[0].cell_contents",
        "partial": "del partial.keywords['end']",
        "memoised": "memoised.cache_clear()",
        "traceback": "error.__traceback__.tb_next.tb_frame.clear()",
        "generator": "del suspended",
        "thread": "stop.set(); worker.join()",
        "garbage": "gc.collect()",
    }
