"""What a program costs on an H100 or a TPU v5e, counted in the output of the vendor's compiler.

No such device is needed, and nothing here is a time.
"""
