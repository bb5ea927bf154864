"""A WSGI service that knows nothing of unspin.

/embed returns the sentence embedding of a request's body, and /search its ten best scores in an index that NumPy holds.
"""

import json
import os

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_tokenizer = AutoTokenizer.from_pretrained(MODEL)
# Without kernels that transformers would download, so that PyTorch does the work.
_model = AutoModel.from_pretrained(MODEL, use_kernels=False).eval()
_index = np.random.default_rng(0).standard_normal((20_000, _model.config.hidden_size), dtype=np.float32)


@torch.inference_mode()
def embed(text):
    states = _model(**_tokenizer(text, truncation=True, return_tensors="pt")).last_hidden_state
    return torch.nn.functional.normalize(states.mean(dim=1))[0].numpy()


def search(text):
    return np.sort(np.partition(_index @ embed(text), -10)[-10:])


def application(environ, start_response):
    text = environ["wsgi.input"].read().decode()
    body = json.dumps({"/embed": embed, "/search": search}[environ["PATH_INFO"]](text).tolist()).encode()
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), "X-Worker": str(os.getpid())}
    start_response("200 OK", list(headers.items()))
    return [body]
