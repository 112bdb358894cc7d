"""What a program costs on an H100, counted in the output of XLA's compiler for it.

No such device is needed, and nothing here is a time.
"""
