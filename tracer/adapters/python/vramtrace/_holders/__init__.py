"""Finds the references that keep device blocks alive. It runs only in a snapshot of the process.

The program's code could change what is being looked at, or wait for a thread that is not there. So
this package never uses isinstance (which asks for `__class__`), hashes or compares the program's
objects, or looks up an attribute on them. It keys them by id, and reads them through the
descriptors of built-in types. It makes no reference cycles, so one round of a search leaves nothing
for the next to find. It imports no extension module, as the loader may be locked for good.
"""
