"""The BLAS libraries."""

from unspin.catalog import openmp, values
from unspin.catalog.adapter import Pool, Variable

MKL_NUM_THREADS = Variable("MKL_NUM_THREADS", "count", values.COUNT)
_IDLE_EXPONENT = values.Values("an exponent from 4 to 30", values.NUMBER.accepts)

# This is the order of the pthreads build, which the wheels ship. An OpenMP build follows its runtime alone.
OPENBLAS = Pool(
    "openblas",
    "OpenBLAS",
    "blas",
    linux=("libopenblas*.so*", "libscipy_openblas*.so*", "openblas-*/libblas.so*"),
    macos=("libopenblas*.dylib", "libscipy_openblas*.dylib"),
    windows=("libopenblas*.dll", "openblas*.dll", "libscipy_openblas*.dll"),
    variables=(
        Variable("OPENBLAS_NUM_THREADS", "count", values.COUNT),
        Variable("OPENBLAS_DEFAULT_NUM_THREADS", "count", values.COUNT),
        Variable("GOTO_NUM_THREADS", "count", values.COUNT),
        openmp.NUM_THREADS,
        Variable("OPENBLAS_THREAD_TIMEOUT", "wait", _IDLE_EXPONENT),
        Variable("OPENBLAS_MAIN_FREE", "binding", values.NUMBER),
    ),
)
MKL = Pool(
    "mkl",
    "MKL",
    "blas",
    linux=("libmkl_rt*.so*", "libmkl_core*.so*", "libmkl_*_thread*.so*"),
    macos=("libmkl_rt*.dylib", "libmkl_core*.dylib", "libmkl_*_thread*.dylib"),
    windows=("mkl_rt*.dll", "mkl_core*.dll", "mkl_*_thread*.dll"),
    variables=(
        MKL_NUM_THREADS,
        openmp.NUM_THREADS,
        Variable("MKL_DOMAIN_NUM_THREADS", "other", values.free_text("counts such as MKL_DOMAIN_BLAS=4")),
        Variable("MKL_DYNAMIC", "dynamic", values.SWITCH),
        Variable("MKL_THREADING_LAYER", "other", values.one_of("INTEL", "GNU", "TBB", "SEQUENTIAL", "PGI")),
        Variable("MKL_CBWR", "other", values.free_text("a code branch such as AVX2 or COMPATIBLE")),
    ),
)
# Serial unless one of these is set. Any count for a single loop replaces the total.
BLIS = Pool(
    "blis",
    "BLIS",
    "blas",
    linux=("libblis*.so*", "blis-*/libblas.so*"),
    macos=("libblis*.dylib",),
    windows=("libblis*.dll",),
    variables=(
        Variable("BLIS_NUM_THREADS", "count", values.COUNT),
        openmp.NUM_THREADS,
        *(Variable(f"BLIS_{loop}_NT", "other", values.COUNT) for loop in ("JC", "PC", "IC", "JR", "IR")),
    ),
)
ACCELERATE = Pool(
    "accelerate",
    "Accelerate",
    "blas",
    macos=("veclib.framework/*libblas.dylib", "accelerate.framework/*accelerate"),
    variables=(Variable("VECLIB_MAXIMUM_THREADS", "count", values.COUNT),),
)
