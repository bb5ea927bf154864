"""A WSGI service that returns the sentence embedding of a request's body. It knows nothing of unspin."""

import json

import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_tokenizer = AutoTokenizer.from_pretrained(MODEL)
_model = AutoModel.from_pretrained(MODEL).eval()


@torch.inference_mode()
def embed(text):
    states = _model(**_tokenizer(text, truncation=True, return_tensors="pt")).last_hidden_state
    return torch.nn.functional.normalize(states.mean(dim=1))[0].tolist()


def application(environ, start_response):
    text = environ["wsgi.input"].read().decode()
    body = json.dumps(embed(text)).encode()
    start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
    return [body]
