"""Finds the references that keep device blocks alive.

None of the program's code may run here. So this package never uses isinstance (which asks for
`__class__`), hashes or compares the program's objects, or looks up an attribute on them. It keys
them by id, and reads them through the descriptors of built-in types. It makes no reference cycles,
so all that it held is released the moment that it returns. It imports no extension module:
loading one under the GIL can deadlock with another thread that is loading a library.
"""
