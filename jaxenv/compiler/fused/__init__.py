"""A compiler that makes one function of a lane's JAX code, for CPUs.

XLA runs a batch as many small kernels, each over all lanes. This runs each lane through the whole
function, with its arrays in registers or the nearest cache, and takes only the branch that it
needs. `reading` takes the code from JAX, `writing` turns it into LLVM's, and `primitive` calls it.
"""
