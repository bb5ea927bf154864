"""Other libraries that keep a pool of their own."""

from unspin.catalog import openmp, values
from unspin.catalog.adapter import Pool, Variable

_RAYON_VARIABLES = (
    Variable("RAYON_NUM_THREADS", "count", values.NUMBER),
    Variable("RAYON_RS_NUM_CPUS", "count", values.NUMBER),
)

TBB = Pool(
    "tbb",
    "TBB",
    "library",
    linux=("libtbb.so*", "libtbb-*.so*"),
    macos=("libtbb.*dylib",),
    windows=("tbb.dll", "tbb12*.dll"),
)
OPENCV = Pool(
    "opencv",
    "OpenCV",
    "library",
    linux=("cv2*.so", "libopencv_core*.so*", "libopencv_world*.so*"),
    macos=("cv2*.so", "libopencv_core*.dylib", "libopencv_world*.dylib"),
    windows=("cv2*.pyd", "opencv_core*.dll", "opencv_world*.dll"),
    variables=(Variable("OPENCV_FOR_THREADS_NUM", "count", values.NUMBER),),
    module="cv2",
)
NUMBA = Pool(
    "numba",
    "numba",
    "library",
    linux=("omppool.*so", "tbbpool.*so", "ufunc/workqueue.*so"),
    macos=("omppool.*so", "tbbpool.*so", "ufunc/workqueue.*so"),
    windows=("omppool.*pyd", "tbbpool.*pyd", "ufunc/workqueue.*pyd"),
    variables=(
        Variable("NUMBA_NUM_THREADS", "count", values.COUNT),
        Variable(
            "NUMBA_THREADING_LAYER",
            "other",
            values.one_of("default", "safe", "forksafe", "threadsafe", "tbb", "omp", "workqueue"),
        ),
    ),
    module="numba",
)
NUMEXPR = Pool(
    "numexpr",
    "numexpr",
    "library",
    linux=("numexpr/interpreter*.so",),
    macos=("numexpr/interpreter*.so",),
    windows=("numexpr/interpreter*.pyd",),
    variables=(
        Variable("NUMEXPR_NUM_THREADS", "count", values.COUNT),
        openmp.NUM_THREADS,
        Variable("NUMEXPR_MAX_THREADS", "count", values.COUNT),
    ),
    module="numexpr",
)
POLARS = Pool(
    "polars",
    "polars",
    "library",
    linux=("polars.abi3.so", "_polars_runtime*.so"),
    macos=("polars.abi3.so", "_polars_runtime*.so"),
    windows=("polars.pyd", "_polars_runtime*.pyd"),
    thread_names=("polars-*", "async-executor-*"),
    variables=(Variable("POLARS_MAX_THREADS", "count", values.COUNT),),
    module="polars",
)
# Linked statically into Rust programs, so no file name reveals it.
RAYON = Pool("rayon", "rayon", "library", thread_names=("rayon-*",), variables=_RAYON_VARIABLES)
# From 1.0 on it has a setter instead of these variables.
TOKENIZERS = Pool(
    "tokenizers",
    "tokenizers",
    "library",
    linux=("tokenizers/tokenizers*.so",),
    macos=("tokenizers/tokenizers*.so",),
    windows=("tokenizers/tokenizers*.pyd",),
    variables=(*_RAYON_VARIABLES, Variable("TOKENIZERS_PARALLELISM", "other", values.SWITCH)),
    module="tokenizers",
)
PYARROW = Pool(
    "pyarrow",
    "pyarrow",
    "library",
    linux=("libarrow.so*",),
    macos=("libarrow.*dylib",),
    windows=("arrow.dll",),
    variables=(openmp.NUM_THREADS, openmp.THREAD_LIMIT, Variable("ARROW_IO_THREADS", "other", values.COUNT)),
    module="pyarrow",
)
