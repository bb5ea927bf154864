"""The machine-learning frameworks."""

from unspin.catalog import blas, openmp, values
from unspin.catalog.adapter import Pool, Variable

# The intra-op pool is its OpenMP runtime's. The inter-op pool has no variable.
PYTORCH = Pool(
    "pytorch",
    "PyTorch",
    "framework",
    linux=("libtorch_cpu.so*",),
    macos=("libtorch_cpu.dylib",),
    windows=("torch_cpu.dll",),
    thread_names=("pt_main_thread", "pt_thread_pool", "pt_data_worker", "pt_data_pin", "pt_autograd_*"),
    variables=(blas.MKL_NUM_THREADS, openmp.NUM_THREADS),
    module="torch",
)
TENSORFLOW = Pool(
    "tensorflow",
    "TensorFlow",
    "framework",
    linux=("libtensorflow*.so*",),
    macos=("libtensorflow*.dylib",),
    windows=("tensorflow*.dll", "_pywrap_tensorflow_internal.pyd"),
    thread_names=("tf_*",),
    variables=(
        Variable("TF_NUM_INTRAOP_THREADS", "count", values.NUMBER),
        Variable("TF_NUM_INTEROP_THREADS", "other", values.SIGNED_NUMBER),
    ),
    module="tensorflow",
)
JAX = Pool(
    "jax",
    "JAX/XLA",
    "framework",
    linux=("jaxlib/libjax_common.so", "jaxlib/xla_extension*.so"),
    macos=("jaxlib/libjax_common.dylib", "jaxlib/xla_extension*.so"),
    windows=("jaxlib/jax_common.dll", "jaxlib/xla_extension*.pyd"),
    thread_names=("tf_XLA*",),
    variables=(Variable("PJRT_NPROC", "count", values.COUNT), Variable("NPROC", "count", values.COUNT)),
    module="jax",
)
# One pool per session, set through that session's options. Only recent versions read the variables.
ONNX_RUNTIME = Pool(
    "onnxruntime",
    "ONNX Runtime",
    "framework",
    linux=("libonnxruntime.so*", "onnxruntime_pybind11_state*.so"),
    macos=("libonnxruntime.*dylib", "onnxruntime_pybind11_state*.so"),
    windows=("onnxruntime.dll", "onnxruntime_pybind11_state*.pyd"),
    variables=(
        Variable("ORT_INTRA_OP_NUM_THREADS", "count", values.NUMBER),
        Variable("ORT_INTER_OP_NUM_THREADS", "other", values.NUMBER),
    ),
    module="onnxruntime",
)
