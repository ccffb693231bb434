"""The tables and every statement. It knows no HTTP, and runs none of the host's code.

An operation is a plain coroutine function of a `Turn`. `store.Store` runs them.
"""
