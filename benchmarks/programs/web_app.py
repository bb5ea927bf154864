"""A WSGI service around a PyTorch model, which it warms up on import, as services do."""

from collections.abc import Callable

import torch

torch.manual_seed(1)
_model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.GELU(), torch.nn.Linear(512, 512)).requires_grad_(
    False
)
_batch = torch.randn(128, 512)
_model(_batch)


def application(environ: dict[str, object], start_response: Callable[..., object]) -> list[bytes]:
    body = b"ok" if environ["PATH_INFO"] == "/health" else b"%d" % _model(_batch).argmax()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
