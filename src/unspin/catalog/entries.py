"""One entry for each library that keeps a thread pool. schema.py explains the fields, and why nothing is imported."""

from .schema import (
    COUNT,
    NUMBER,
    SIGNED_NUMBER,
    SIZE,
    SWITCH,
    TRUE_OR_FALSE,
    Accessors,
    Layer,
    Pool,
    Safety,
    Values,
    Variable,
    amount,
    free_text,
    list_of,
    one_of,
)


def _count(name: str, values: Values = COUNT) -> Variable:
    return Variable(name, "count", values, saved_as_count=True)


# Variables that several libraries read.
_OMP_NUM_THREADS = _count("OMP_NUM_THREADS", list_of(COUNT))
_OMP_THREAD_LIMIT = Variable("OMP_THREAD_LIMIT", "limit", COUNT)
_OMP_DYNAMIC = Variable("OMP_DYNAMIC", "dynamic", TRUE_OR_FALSE, ("false",))
_OMP_NESTED = Variable("OMP_NESTED", "other", TRUE_OR_FALSE)
_OMP_SCHEDULE = Variable("OMP_SCHEDULE", "other", free_text("a schedule such as static or dynamic,4"))
_OPENMP = (
    _OMP_NUM_THREADS,
    _OMP_THREAD_LIMIT,
    _OMP_DYNAMIC,
    Variable("OMP_WAIT_POLICY", "wait", one_of("active", "passive"), ("ACTIVE", "PASSIVE")),
    Variable(
        "OMP_PROC_BIND",
        "binding",
        list_of(one_of("true", "false", "primary", "master", "close", "spread")),
        ("true", "false", "close", "spread", "primary", "master"),
    ),
    Variable(
        "OMP_PLACES",
        "binding",
        free_text("threads, cores, sockets or a list such as {0,1},{2,3}"),
        ("threads", "cores", "sockets", "ll_caches", "numa_domains"),
    ),
    Variable("GOMP_CPU_AFFINITY", "binding", free_text("a list of CPUs such as 0-3 8")),
    Variable("OMP_MAX_ACTIVE_LEVELS", "other", NUMBER),
    _OMP_NESTED,
    _OMP_SCHEDULE,
    Variable("OMP_STACKSIZE", "other", SIZE),
    Variable("GOMP_STACKSIZE", "other", SIZE),
    Variable("OMP_CANCELLATION", "other", TRUE_OR_FALSE),
)
_ENDLESS = ("infinite", "infinity")
_KMP = (
    Variable(
        "KMP_BLOCKTIME",
        "wait",
        amount("milliseconds, or infinite", ("ms", "us", "s"), _ENDLESS),
        ("infinite",),
        range(10**6 + 1),
    ),
    Variable("KMP_LIBRARY", "wait", one_of("serial", "turnaround", "throughput")),
    Variable("KMP_USE_YIELD", "wait", one_of("0", "1", "2")),
    Variable("KMP_AFFINITY", "binding", free_text("a policy such as granularity=fine,compact")),
    Variable("KMP_HW_SUBSET", "binding", free_text("a subset such as 4c,1t")),
    Variable("KMP_DEVICE_THREAD_LIMIT", "limit", COUNT),
    Variable("KMP_STACKSIZE", "other", SIZE),
    Variable("KMP_DUPLICATE_LIB_OK", "other", SWITCH),
    Variable("KMP_INIT_AT_FORK", "other", SWITCH),
    *_OPENMP,
)
_KMP_WAITS = ({"KMP_BLOCKTIME": "0"}, {"KMP_BLOCKTIME": "200"})
_MKL_NUM_THREADS = _count("MKL_NUM_THREADS")
_RAYON = (_count("RAYON_NUM_THREADS", NUMBER), Variable("RAYON_RS_NUM_CPUS", "count", NUMBER))

# Where a file or a thread fits two entries, the first wins.
_ENTRIES = (
    Pool(
        "gnu-openmp",
        "GNU OpenMP",
        "openmp",
        linux=("libgomp*.so*",),
        macos=("libgomp*.dylib",),
        windows=("libgomp*.dll",),
        family="gnu",
        variables=(
            Variable(
                "GOMP_SPINCOUNT",
                "wait",
                amount("a number of turns (with k, M, G or T), or infinite", ("k", "m", "g", "t"), _ENDLESS),
                ("INFINITE",),
                range(10**12 + 1),
            ),
            *_OPENMP,
        ),
        count_kind="openmp",
        sized_by=("OMP_NUM_THREADS",),
        path_parts=("/libgomp.", "/libgomp-"),
        waits=({"OMP_WAIT_POLICY": "PASSIVE"}, {"GOMP_SPINCOUNT": "1000"}, {"OMP_WAIT_POLICY": "ACTIVE"}),
        safety=Safety("hangs", run_cures_fork=True),
    ),
    Pool(
        "llvm-openmp",
        "LLVM OpenMP",
        "openmp",
        linux=("libomp.so*", "libomp-*.so*"),
        macos=("libomp.dylib", "libomp[-.]*.dylib"),
        windows=("libomp.dll", "libomp-*.dll", "libomp140*.dll"),
        thread_names=("openmp_worker",),
        family="llvm",
        preloads=("libomp.so", "libomp.so.5"),
        variables=_KMP,
        count_kind="openmp",
        path_parts=("/libomp.", "/libomp-"),
        waits=_KMP_WAITS,
        safety=Safety("survives"),
    ),
    Pool(
        "intel-openmp",
        "Intel OpenMP",
        "openmp",
        linux=("libiomp5*.so*",),
        macos=("libiomp5*.dylib",),
        windows=("libiomp5md*.dll",),
        thread_names=("openmp_worker",),
        family="intel",
        preloads=("libiomp5.so",),
        variables=_KMP,
        count_kind="openmp",
        path_parts=("/libiomp5",),
        waits=_KMP_WAITS,
        safety=Safety("survives"),
    ),
    Pool(
        "microsoft-openmp",
        "Microsoft OpenMP",
        "openmp",
        windows=("vcomp*.dll",),
        variables=(_OMP_NUM_THREADS, _OMP_DYNAMIC, _OMP_NESTED, _OMP_SCHEDULE),
    ),
    Pool(
        "openblas",
        "OpenBLAS",
        "blas",
        linux=("libopenblas*.so*", "libscipy_openblas*.so*", "openblas-*/libblas.so*"),
        macos=("libopenblas*.dylib", "libscipy_openblas*.dylib"),
        windows=("libopenblas*.dll", "openblas*.dll", "libscipy_openblas*.dll"),
        # This is the order of the pthreads build, which the wheels ship. An OpenMP build follows its runtime alone.
        variables=(
            _count("OPENBLAS_NUM_THREADS"),
            Variable("OPENBLAS_DEFAULT_NUM_THREADS", "count", COUNT),
            Variable("GOTO_NUM_THREADS", "count", COUNT),
            _OMP_NUM_THREADS,
            Variable(
                "OPENBLAS_THREAD_TIMEOUT",
                "wait",
                Values("an exponent from 4 to 30", NUMBER.accepts),
                saved_numbers=range(4, 31),
                stock_spin="28",
            ),
            Variable("OPENBLAS_MAIN_FREE", "binding", NUMBER),
        ),
        count_kind="openblas",
        path_parts=("openblas",),
        wheels_maximum=64,
        safety=Safety("survives"),  # an OpenMP build does as its runtime does
    ),
    Pool(
        "mkl",
        "MKL",
        "blas",
        linux=("libmkl_rt*.so*", "libmkl_core*.so*", "libmkl_*_thread*.so*"),
        macos=("libmkl_rt*.dylib", "libmkl_core*.dylib", "libmkl_*_thread*.dylib"),
        windows=("mkl_rt*.dll", "mkl_core*.dll", "mkl_*_thread*.dll"),
        marker="MKL_DOMAIN_NUM_THREADS",
        variables=(
            _MKL_NUM_THREADS,
            _OMP_NUM_THREADS,
            Variable("MKL_DOMAIN_NUM_THREADS", "other", free_text("counts such as MKL_DOMAIN_BLAS=4")),
            Variable("MKL_DYNAMIC", "dynamic", SWITCH, ("TRUE", "FALSE")),
            Variable(
                "MKL_THREADING_LAYER",
                "other",
                one_of("INTEL", "GNU", "TBB", "SEQUENTIAL", "PGI"),
                ("INTEL", "GNU", "TBB", "SEQUENTIAL"),
            ),
            Variable("MKL_CBWR", "other", free_text("a code branch such as AVX2 or COMPATIBLE")),
        ),
        count_kind="openmp",
        path_parts=("/libmkl_rt",),
        fixed_teams={"MKL_DYNAMIC": "FALSE"},
        safety=Safety("survives"),  # on Intel's runtime, its default
    ),
    Pool(
        "blis",
        "BLIS",
        "blas",
        linux=("libblis*.so*", "blis-*/libblas.so*"),
        macos=("libblis*.dylib",),
        windows=("libblis*.dll",),
        # Serial unless one of these is set. Any count for a single loop replaces the total.
        variables=(
            _count("BLIS_NUM_THREADS"),
            _OMP_NUM_THREADS,
            *(Variable(f"BLIS_{loop}_NT", "other", COUNT) for loop in ("JC", "PC", "IC", "JR", "IR")),
        ),
        path_parts=("blis",),
        safety=Safety("survives"),  # an OpenMP build does as its runtime does
    ),
    Pool(
        "accelerate",
        "Accelerate",
        "blas",
        macos=("veclib.framework/*libblas.dylib", "accelerate.framework/*accelerate"),
        variables=(_count("VECLIB_MAXIMUM_THREADS"),),
    ),
    Pool(
        "pytorch",
        "PyTorch",
        "framework",
        linux=("libtorch_cpu.so*",),
        macos=("libtorch_cpu.dylib",),
        windows=("torch_cpu.dll",),
        thread_names=("pt_main_thread", "pt_thread_pool", "pt_data_worker", "pt_data_pin", "pt_autograd_*"),
        module="torch",
        variables=(_MKL_NUM_THREADS, _OMP_NUM_THREADS),  # the inter-op pool has none
        count_kind="openmp",
        hook=("torch", "size_torch"),
        accessors=Accessors("get_num_threads", "_C.set_num_threads"),  # the latter only in builds without OpenMP or MKL
        shares_openmp_pool=True,
        fixed_teams={"MKL_DYNAMIC": "FALSE"},  # for the MKL that its wheels hold
        safety=Safety("hangs", run_cures_fork=True),  # as the GNU OpenMP of its Linux wheels does
    ),
    Pool(
        "jax",
        "JAX/XLA",
        "framework",
        linux=("jaxlib/libjax_common.so", "jaxlib/xla_extension*.so"),
        macos=("jaxlib/libjax_common.dylib", "jaxlib/xla_extension*.so"),
        windows=("jaxlib/jax_common.dll", "jaxlib/xla_extension*.pyd"),
        thread_names=("tf_XLA*",),
        module="jax",
        variables=(_count("PJRT_NPROC"), Variable("NPROC", "count", COUNT)),
        sized_by=("NPROC",),  # the weaker of the two, so that the program can still set either
        safety=Safety("hangs"),
    ),
    Pool(
        "tensorflow",
        "TensorFlow",
        "framework",
        linux=("libtensorflow*.so*",),
        macos=("libtensorflow*.dylib",),
        windows=("tensorflow*.dll", "_pywrap_tensorflow_internal.pyd"),
        thread_names=("tf_*",),
        module="tensorflow",
        variables=(
            _count("TF_NUM_INTRAOP_THREADS", NUMBER),
            # An op that waits for another op, as py_function can, needs a second thread.
            Variable("TF_NUM_INTEROP_THREADS", "other", SIGNED_NUMBER, saved_as_count=True, least_default=2),
        ),
        sized_by=("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
        chosen_count="config.threading.get_intra_op_parallelism_threads",
        safety=Safety("hangs"),
    ),
    Pool(
        "onnxruntime",
        "ONNX Runtime",
        "framework",
        linux=("libonnxruntime.so*", "onnxruntime_pybind11_state*.so"),
        macos=("libonnxruntime.*dylib", "onnxruntime_pybind11_state*.so"),
        windows=("onnxruntime.dll", "onnxruntime_pybind11_state*.pyd"),
        module="onnxruntime",
        # One pool per session, set through that session's options. Only recent versions read the variables.
        variables=(_count("ORT_INTRA_OP_NUM_THREADS", NUMBER), Variable("ORT_INTER_OP_NUM_THREADS", "other", NUMBER)),
        hook=("onnxruntime.capi.onnxruntime_inference_collection", "size_onnx_sessions"),
        safety=Safety("serial"),  # and it hangs there when a session is freed, but not under `unspin run`
    ),
    Pool(
        "ggml",
        "ggml",
        "library",
        linux=("libggml-cpu*.so*",),
        macos=("libggml-cpu*.dylib", "libggml-cpu*.so"),
        windows=("ggml-cpu*.dll",),
        count_options=(
            "llama.cpp and whisper.cpp: -t {}",
            'Ollama: PARAMETER num_thread {0} in the Modelfile, or "options": {{"num_thread": {0}}} in a request',
            "llama-cpp-python: Llama(..., n_threads={0}, n_threads_batch={0})",
        ),
        hook=("llama_cpp.llama", "size_llama_models"),
    ),
    Pool(
        "ctranslate2",
        "CTranslate2",
        "framework",
        linux=("libctranslate2*.so*",),
        macos=("libctranslate2*.dylib",),
        windows=("ctranslate2.dll",),
        module="ctranslate2",
        variables=(_OMP_NUM_THREADS,),  # read for each model that is given no intra_threads
        count_kind="openmp",
        hook=("ctranslate2._ext", "cap_ctranslate2"),
        ceiling=4,
        shares_openmp_pool=True,
        safety=Safety("hangs"),  # each model has threads of its own, which start the teams
    ),
    Pool(
        "duckdb",
        "DuckDB",
        "library",
        linux=("_duckdb*.so", "duckdb*.so", "libduckdb*.so*"),
        macos=("_duckdb*.so", "duckdb*.so", "libduckdb*.dylib"),
        windows=("_duckdb*.pyd", "duckdb*.pyd", "duckdb.dll"),
        module="duckdb",
        sized_natively=True,
        count_options=("DuckDB: SET threads = {}",),
        safety=Safety("serial"),
    ),
    Pool(
        "julia",
        "Julia",
        "framework",
        linux=("libjulia-internal*.so*",),
        macos=("libjulia-internal*.dylib",),
        windows=("libjulia-internal*.dll",),
        # A program has one thread unless it is started with more, and may not be safe with those: it gets no default.
        variables=(
            Variable(
                "JULIA_NUM_THREADS",
                "count",
                list_of(amount("a whole number or auto", (), ("auto",))),
                saved_as_count=True,
                is_maximum=True,
            ),
            Variable("JULIA_NUM_GC_THREADS", "other", list_of(NUMBER)),
        ),
    ),
    Pool(
        "tbb",
        "TBB",
        "library",
        linux=("libtbb.so*", "libtbb-*.so*"),
        macos=("libtbb.*dylib",),
        windows=("tbb.dll", "tbb12*.dll"),
        safety=Safety("serial"),
    ),
    Pool(
        "opencv",
        "OpenCV",
        "library",
        linux=("cv2*.so", "libopencv_core*.so*", "libopencv_world*.so*"),
        macos=("cv2*.so", "libopencv_core*.dylib", "libopencv_world*.dylib"),
        windows=("cv2*.pyd", "opencv_core*.dll", "opencv_world*.dll"),
        module="cv2",
        variables=(_count("OPENCV_FOR_THREADS_NUM", NUMBER),),
        sized_by=("OPENCV_FOR_THREADS_NUM",),
        accessors=Accessors("getNumThreads", "setNumThreads"),
        safety=Safety("serial", run_cures_fork=True),  # and it hangs there once its count is lowered
    ),
    Pool(
        "numba",
        "numba",
        "library",
        linux=("omppool.*so", "tbbpool.*so", "ufunc/workqueue.*so"),
        macos=("omppool.*so", "tbbpool.*so", "ufunc/workqueue.*so"),
        windows=("omppool.*pyd", "tbbpool.*pyd", "ufunc/workqueue.*pyd"),
        module="numba",
        variables=(
            Variable("NUMBA_NUM_THREADS", "count", COUNT, saved_as_count=True, is_maximum=True),
            Variable(
                "NUMBA_THREADING_LAYER",
                "other",
                one_of("default", "safe", "forksafe", "threadsafe", "tbb", "omp", "workqueue"),
                ("omp", "tbb", "workqueue"),
            ),
        ),
        hook=("numba.np.ufunc.parallel", "size_numba"),
        accessors=Accessors(
            "_get_num_threads",
            "_set_num_threads",
            module="numba.np.ufunc.parallel",
            maximum="NUM_THREADS",
            come_late=True,
            per_thread=True,
        ),
        layers=(
            Layer("tbb", "tbbpool", Safety("survives")),
            Layer("omp", "omppool", Safety("aborts", run_cures_fork=True, last_words="already using GNU OpenMP")),
            Layer(
                "workqueue",
                "workqueue",
                Safety("survives", "aborts", run_cures_callers=True, last_words="threading layer is not threadsafe"),
            ),
        ),
    ),
    Pool(
        "numexpr",
        "numexpr",
        "library",
        linux=("numexpr/interpreter*.so",),
        macos=("numexpr/interpreter*.so",),
        windows=("numexpr/interpreter*.pyd",),
        module="numexpr",
        variables=(
            _count("NUMEXPR_NUM_THREADS"),
            _OMP_NUM_THREADS,
            Variable("NUMEXPR_MAX_THREADS", "count", COUNT, saved_as_count=True, is_maximum=True, stock_maximum=64),
        ),
        hook=("numexpr", "size_on_import"),
        accessors=Accessors(
            "get_num_threads",
            "set_num_threads",
            maximum="MAX_THREADS",
            first_uses=("utils._get_num_threads", "utils._set_num_threads", "necompiler.getType"),
        ),
        ceiling=16,
        safety=Safety("survives"),
    ),
    Pool(
        "polars",
        "polars",
        "library",
        linux=("polars.abi3.so", "_polars_runtime*.so"),
        macos=("polars.abi3.so", "_polars_runtime*.so"),
        windows=("polars.pyd", "_polars_runtime*.pyd"),
        thread_names=("polars-*", "async-executor-*"),
        module="polars",
        variables=(_count("POLARS_MAX_THREADS"),),
        sized_by=("POLARS_MAX_THREADS",),
        safety=Safety("hangs"),
    ),
    Pool(
        "rayon",
        "rayon",
        "library",
        thread_names=("rayon-*",),
        marker="RAYON_NUM_THREADS",  # it is linked into Rust programs, so no file name reveals it
        variables=_RAYON,
        sized_by=("RAYON_NUM_THREADS",),
        safety=Safety("hangs"),
    ),
    Pool(
        "tokenizers",
        "tokenizers",
        "library",
        linux=("tokenizers/tokenizers*.so",),
        macos=("tokenizers/tokenizers*.so",),
        windows=("tokenizers/tokenizers*.pyd",),
        module="tokenizers",
        variables=(*_RAYON, Variable("TOKENIZERS_PARALLELISM", "other", SWITCH, ("true", "false"))),
        sized_by=("RAYON_NUM_THREADS",),
        hook=("tokenizers", "size_on_import"),
        accessors=Accessors("get_max_threads", "set_max_threads", replace_variables=True),  # from 1.0
        safety=Safety("serial"),
    ),
    Pool(
        "pyarrow",
        "pyarrow",
        "library",
        linux=("libarrow.so*",),
        macos=("libarrow.*dylib",),
        windows=("arrow.dll",),
        module="pyarrow",
        variables=(
            _OMP_NUM_THREADS,
            _OMP_THREAD_LIMIT,
            Variable("ARROW_IO_THREADS", "other", COUNT, saved_as_count=True),
        ),
        accessors=Accessors("cpu_count", "set_cpu_count"),
        safety=Safety("survives"),
    ),
)

POOLS = {pool.name: pool for pool in _ENTRIES}
