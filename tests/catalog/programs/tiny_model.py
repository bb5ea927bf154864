"""A CTranslate2 encoder of one layer, all of whose weights are ones."""

import tempfile

import ctranslate2
import numpy
from ctranslate2.specs import TransformerEncoderModelSpec, TransformerEncoderSpec

WIDTH, WORDS = 256, ["<unk>", "<s>", "</s>", "a"]


def load(**options):
    encoder = TransformerEncoderSpec(num_layers=1, num_heads=1)
    (layer,) = encoder.layer
    attention, ffn = layer.self_attention, layer.ffn
    for norm in (encoder.layer_norm, attention.layer_norm, ffn.layer_norm):
        norm.gamma, norm.beta = numpy.ones((2, WIDTH), "f4")
    parts = (encoder.embeddings[0], *attention.linear, ffn.linear_0, ffn.linear_1)
    for part, rows in zip(parts, (len(WORDS), 3 * WIDTH, WIDTH, WIDTH, WIDTH), strict=True):
        part.weight = numpy.ones((rows, WIDTH), "f4")
    model = TransformerEncoderModelSpec(encoder)
    model.register_vocabulary(WORDS)
    model.validate()
    model.optimize()
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        return ctranslate2.Encoder(folder, **options)
