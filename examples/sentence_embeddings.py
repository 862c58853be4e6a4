"""A pretrained sentence encoder in plain NumPy, compiled to native code and to files.

    python examples/sentence_embeddings.py [FOLDER]

The first run downloads all-MiniLM-L6-v2 (90 MB) from Hugging Face.
"""

import argparse
import timeit
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.special import erf
from tokenizers import Padding, Tokenizer, Truncation

import tracer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS = 6
HEADS = 12
MAX_TOKENS = 256

QUERY = "How can I make my Python code run faster?"
SENTENCES = [
    "The python is a large snake that lives in the tropics.",
    "A just-in-time compiler speeds up numerical programs.",
    "She ran faster than anyone else in the race.",
    "Profile a script first, then optimise its slowest loops.",
    "Bake the bread for forty minutes in a hot oven.",
]


def load_weights():
    """The encoder's float32 weights, by their names in the checkpoint."""
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    unused = ("pooler.", "embeddings.position_ids")
    return {name: array for name, array in weights.items() if not name.startswith(unused)}


def tokenize(sentences):
    """Token ids, padded to the longest sentence, and a mask that is 0 on the padding."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = Padding()
    tokenizer.truncation = Truncation(max_length=MAX_TOKENS)
    encodings = tokenizer.compile().encode_batch(sentences)
    ids = np.array([encoding.ids for encoding in encodings], dtype=np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], dtype=np.int64)
    return ids, mask


def linear(params, name, x):
    return x @ params[f"{name}.weight"].T + params[f"{name}.bias"]


def layer_norm(params, name, x):
    x = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-12)
    return x * params[f"{name}.weight"] + params[f"{name}.bias"]


def gelu(x):
    return 0.5 * x * (1 + erf(x / 2**0.5))


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def attention(params, name, x, padding):
    batch, tokens, width = x.shape
    depth = width // HEADS

    def heads(role):
        y = linear(params, f"{name}.{role}", x)
        return y.reshape(batch, tokens, HEADS, depth).transpose(0, 2, 1, 3)

    q, k, v = heads("query"), heads("key"), heads("value")
    scores = softmax(q @ k.transpose(0, 1, 3, 2) / depth**0.5 + padding)
    return (scores @ v).transpose(0, 2, 1, 3).reshape(batch, tokens, width)


def encoder_layer(params, name, x, padding):
    y = attention(params, f"{name}.attention.self", x, padding)
    y = linear(params, f"{name}.attention.output.dense", y)
    x = layer_norm(params, f"{name}.attention.output.LayerNorm", x + y)
    y = gelu(linear(params, f"{name}.intermediate.dense", x))
    y = linear(params, f"{name}.output.dense", y)
    return layer_norm(params, f"{name}.output.LayerNorm", x + y)


def embed(params, ids, mask):
    """One unit vector a sentence: the mean of its tokens' final states."""
    mask = mask.astype(np.float32)
    x = (
        params["embeddings.word_embeddings.weight"][ids]
        + params["embeddings.token_type_embeddings.weight"][0]
        + params["embeddings.position_embeddings.weight"][: ids.shape[1]]
    )
    x = layer_norm(params, "embeddings.LayerNorm", x)
    padding = (1 - mask[:, None, None, :]) * -1e9
    for layer in range(LAYERS):
        x = encoder_layer(params, f"encoder.layer.{layer}", x, padding)
    pooled = (x * mask[:, :, None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)
    return pooled / np.sqrt((pooled**2).sum(axis=1, keepdims=True))


def best_time(function, *args):
    return min(timeit.repeat(lambda: function(*args), number=1, repeat=10))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "folder", nargs="?", type=Path, default="build", help="for the files (default: build)"
    )
    folder = parser.parse_args().folder

    params = load_weights()
    ids, mask = tokenize([QUERY, *SENTENCES])
    fast_embed = tracer.jit(embed)

    embeddings = fast_embed(params, ids, mask)
    print(QUERY)
    for score, sentence in sorted(zip(embeddings[1:] @ embeddings[0], SENTENCES), reverse=True):
        print(f"  {score:5.2f}  {sentence}")

    # Ours goes first, since BLAS's threads keep spinning for a while after NumPy's turn.
    fast, plain = (best_time(function, params, ids, mask) for function in (fast_embed, embed))
    print(f"\nNumPy {plain * 1e3:.1f} ms, compiled {fast * 1e3:.1f} ms: {plain / fast:.1f}x\n")

    tokens = tracer.spec("i64[batch, tokens]")
    model = tracer.trace(embed, params, tokens, tokens).bind(params=params)
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("minilm.tir", "minilm.py", "minilm.tflite"):
        model.save(folder / name)
        print(f"Wrote {folder / name}")


if __name__ == "__main__":
    main()
