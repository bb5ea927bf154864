"""ONNX Runtime waits in our code, and gives stock's bits."""

import pytest

from tests.cure.support import on_cpus
from tests.support.commands import PYTHON, run, run_with_stats

pytestmark = pytest.mark.heavy

_SESSION = """
import glob, hashlib, time, numpy, onnx.parser, onnxruntime
model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
    square (float[300, 300] x) => (float[300, 300] y) { y = MatMul(x, x) }''')
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 3
session = onnxruntime.InferenceSession(model.SerializeToString(), options)
x = numpy.random.default_rng(0).random((300, 300), "f4")
print({hashlib.sha256(session.run(None, {"x": x})[0]).hexdigest() for _ in range(30)})
# A worker that got no CPU meanwhile has yet to spin.
while sum(open(path).read().rpartition(") ")[2][0] != "S" for path in glob.glob("/proc/self/task/*/stat")) > 1:
    time.sleep(0.005)
"""


def test_onnx_runtime():
    command, env = (*on_cpus(2), PYTHON, "-c", _SESSION), {"OPENBLAS_NUM_THREADS": 1}
    result, stats = run_with_stats(*command, env=env)
    assert [copy["cured"] for copy in stats["openblas"] if "onnxruntime" in copy["library"]] == [True]
    assert stats["openblas_waits"] > 0
    assert result.stdout == run(*command, env=env).stdout
