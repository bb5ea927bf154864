"""Small real programs. Each function imports and sets up, untimed, and returns a job of about 0.15 s.

A job starts from the same state every time, so its result is comparable between runs. It calls `tick` after each
step, which lets a run that is a hundred times too slow be cut short.
"""

import hashlib
import math
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

Tick = Callable[[], None]
BOOSTING_ROUNDS = 40


class Job(NamedTuple):
    run: Callable[[Tick], Any]  # returns a NumPy array
    steps: int
    timed_part: Callable[[], float] | None = None  # the seconds that count of the last run, where not all do


class Sample(NamedTuple):
    wall: float
    cpu: float
    digest: str | None  # None for a run that was cut short, whose times are then projected
    p99: float | None = None  # the latency of a server


class _CutShortError(Exception):
    pass


def measure(job: Job, limit: float = math.inf, repeats: int = 1) -> Sample:
    ticks: list[float] = []

    def tick() -> None:
        ticks.append(time.perf_counter())
        if ticks[-1] - start > limit and 2 <= len(ticks) < job.steps * repeats:
            raise _CutShortError

    start, cpu_start = time.perf_counter(), time.process_time()
    try:
        for _ in range(repeats):
            result = job.run(tick)
    except _CutShortError:
        elapsed = ticks[-1] - start
        # The first step holds the job's own set-up, so the pace comes from the later ones.
        wall = elapsed + (ticks[-1] - ticks[0]) / (len(ticks) - 1) * (job.steps * repeats - len(ticks))
        return Sample(wall, (time.process_time() - cpu_start) * wall / elapsed, None)
    wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    if job.timed_part:
        wall = job.timed_part() * repeats
    return Sample(wall, cpu, hashlib.sha256(result.tobytes()).hexdigest()[:12])


def repeating(step: Callable[[], Any], steps: int, reset: Callable[[], object] = lambda: None) -> Job:
    def run(tick: Tick) -> Any:
        reset()
        for _ in range(steps):
            result = step()
            tick()
        return result

    return Job(run, steps)


def _seeded_torch() -> Any:
    import torch

    torch.manual_seed(1)
    return torch


def _training(model: Any, loss: Callable[[], Any], steps: int) -> Job:
    import torch

    initial = {name: value.clone() for name, value in model.state_dict().items()}

    def step() -> Any:
        model.zero_grad()
        loss().backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.add_(parameter.grad, alpha=-0.01)
        return next(model.parameters()).detach().numpy()

    return repeating(step, steps, reset=lambda: model.load_state_dict(initial))


def copy() -> Job:
    """A copy just big enough for PyTorch to share out, with some Python between copies."""
    torch = _seeded_torch()
    source = torch.rand(33 * 1024)
    target = torch.empty_like(source)

    def step() -> Any:
        target.copy_(source)
        sum(range(3000))
        return target.numpy()

    return repeating(step, 2500, reset=target.zero_)


def _convolutional(channels: tuple[int, int], kernel: int, hidden: int, batch: int, steps: int) -> Job:
    torch = _seeded_torch()
    nn = torch.nn
    images, digits = torch.rand(batch, 1, 28, 28), torch.randint(10, (batch,))
    model = nn.Sequential()
    for before, after in zip((1, channels[0]), channels, strict=True):
        model.extend([nn.Conv2d(before, after, kernel), nn.MaxPool2d(2), nn.ReLU()])
    model.append(nn.Flatten())
    model.extend([nn.Linear(model(images[:1]).shape[1], hidden), nn.ReLU(), nn.Linear(hidden, 10)])
    return _training(model, lambda: nn.functional.cross_entropy(model(images), digits), steps)


def cnn() -> Job:
    """Training a small convolutional network."""
    return _convolutional((10, 20), kernel=5, hidden=50, batch=64, steps=12)


def gemm() -> Job:
    """Large products in PyTorch, which gain from every thread."""
    matrix = _seeded_torch().randn(1024, 1024)
    return repeating(lambda: matrix.mm(matrix).numpy(), 8)


def mixed() -> Job:
    """OpenBLAS's pool and the OpenMP pool taking turns."""
    tensor = _seeded_torch().randn(200, 200)
    array = tensor.double().numpy()

    def step() -> Any:
        product = array @ array
        return tensor.mm(tensor).tanh().numpy()[0] + product[0]

    return repeating(step, 200)


def numpy() -> Job:
    """NumPy alone, with no OpenMP: products and a solve, with serial work between them."""
    import numpy as np

    matrix = np.random.default_rng(1).normal(size=(300, 300))
    return repeating(lambda: np.linalg.solve(matrix, np.tanh(matrix @ matrix / 20) @ matrix[:, :50]), 40)


def table() -> tuple[Any, Any]:
    import numpy as np

    features = np.random.default_rng(1).normal(size=(5000, 20))
    return features, (features[:, 0] * features[:, 1] > features[:, 2]).astype(int)


def lgb() -> Job:
    import lightgbm

    features, labels = table()
    parameters = {"objective": "binary", "force_col_wise": True, "verbosity": -1}

    def run(tick: Tick) -> Any:
        data = lightgbm.Dataset(features, labels)
        return lightgbm.train(parameters, data, BOOSTING_ROUNDS, callbacks=[lambda _: tick()]).predict(features)

    return Job(run, BOOSTING_ROUNDS)


def xgb() -> Job:
    import xgboost

    features, labels = table()
    data = xgboost.DMatrix(features, labels, nthread=1)

    def run(tick: Tick) -> Any:
        booster = xgboost.Booster({"objective": "binary:logistic"}, [data])
        for iteration in range(BOOSTING_ROUNDS):
            booster.update(data, iteration)
            tick()
        return booster.predict(data)

    return Job(run, BOOSTING_ROUNDS)


def hgb() -> Job:
    """scikit-learn's histogram gradient boosting."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, labels = table()
    trees = BOOSTING_ROUNDS * 3 // 4

    def run(tick: Tick) -> Any:
        # A scorer is the one hook that it calls for every tree, and once before the first.
        model = HistGradientBoostingClassifier(
            max_iter=trees,
            early_stopping=True,
            scoring=lambda *_: tick() or 0.0,
            validation_fraction=None,
            n_iter_no_change=trees + 1,
            random_state=1,
        )
        return model.fit(features, labels).predict_proba(features)

    return Job(run, trees + 1)


def rnn() -> Job:
    """A character RNN that learns from one name at a time, letter by letter."""
    torch = _seeded_torch()
    letters, hidden_size, languages = 57, 128, 18
    model = torch.nn.ModuleList(torch.nn.Linear(letters + hidden_size, size) for size in (hidden_size, languages))
    name, language = torch.eye(letters)[torch.randint(letters, (8, 1))], torch.tensor([3])

    def loss() -> Any:
        hidden = torch.zeros(1, hidden_size)
        for letter in name:
            joined = torch.cat((letter, hidden), 1)
            hidden, guess = model[0](joined), model[1](joined).log_softmax(1)
        return torch.nn.functional.nll_loss(guess, language)

    return _training(model, loss, 120)


def policy() -> Job:
    """An 80x256x256x10 policy network on small batches."""
    torch = _seeded_torch()
    nn = torch.nn
    model = nn.Sequential(nn.Linear(80, 256), nn.Tanh(), nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 10))
    states, actions = torch.randn(64, 80), torch.randint(10, (64,))
    return _training(model, lambda: nn.functional.cross_entropy(model(states), actions), 120)


def mnist() -> Job:
    """A wider network than `cnn`, on synthetic images of MNIST's shape."""
    return _convolutional((32, 64), kernel=3, hidden=128, batch=32, steps=8)


def encoder() -> Job:
    """Inference in a small transformer layer, on one text of 64 tokens."""
    torch = _seeded_torch()
    layer = torch.nn.TransformerEncoderLayer(d_model=256, nhead=4, dim_feedforward=1024, batch_first=True).eval()
    tokens = torch.randn(1, 64, 256)
    return repeating(torch.inference_mode()(lambda: layer(tokens).numpy()), 120)


def dataloader() -> Job:
    """A DataLoader's batches, each copied once more, as pinning memory does where there is a GPU."""
    torch = _seeded_torch()
    images = torch.rand(512, 3, 32, 32)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images), batch_size=16)
    staging = torch.empty(16, 3, 32, 32)

    def epoch() -> Any:
        for (batch,) in loader:
            staging.copy_(batch)
        return staging.numpy()

    return repeating(epoch, 30)


def scipy() -> Job:
    """NumPy and SciPy taking turns, each with its own copy of OpenBLAS."""
    import numpy as np
    from scipy import linalg

    matrix = np.random.default_rng(1).normal(size=(300, 300))
    return repeating(lambda: linalg.lu_factor(matrix @ matrix)[0], 80)


def onnx_square() -> Callable[[Any], Any]:
    """An ONNX Runtime session that squares a matrix. ONNX_SPINS and ONNX_THREADS stand for edits made by hand."""
    import onnxruntime
    from onnx import parser

    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]>square (float[256, 256] x) => (float[256, 256] y) { y = MatMul(x, x) }'
    )
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("ONNX_THREADS", 0))
    if "ONNX_SPINS" in os.environ:
        options.add_session_config_entry("session.intra_op.allow_spinning", os.environ["ONNX_SPINS"])
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return lambda matrix: session.run(None, {"x": matrix})[0]


def onnx() -> Job:
    """ONNX Runtime taking turns with PyTorch."""
    tensor, square = _seeded_torch().randn(256, 256), onnx_square()
    return repeating(lambda: square(tensor.mm(tensor).tanh().numpy()), 300)


MAIN = {workload.__name__: workload for workload in (copy, cnn, gemm, mixed, lgb, xgb, hgb, numpy)}
FOUNDING = {workload.__name__: workload for workload in (rnn, policy, mnist, dataloader)}
WORKLOADS = MAIN | FOUNDING | {workload.__name__: workload for workload in (encoder, scipy, onnx)}
# The RNN's tensors are too small for today's PyTorch to start a region.
WITHOUT_OPENMP = ("numpy", "rnn")
