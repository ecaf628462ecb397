import os

# The matrices here are small, so more BLAS threads only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
