"""distilgpt2 in plain NumPy, generating text from a `.tflite` file with a key-value cache.

    python examples/text_generation.py [PROMPT] [--folder FOLDER]

The file has two signatures that share their weights: `prefill` reads the prompt, and `decode` adds
one token. The first run downloads the model (350 MB) from Hugging Face.
"""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import tracer

MODEL = "distilbert/distilgpt2"
LAYERS, HEADS, DEPTH = 6, 12, 64
PROMPT = "The best way to learn a language is"


def load_weights():
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    return {
        name.removeprefix("transformer."): array
        for name, array in weights.items()
        if not name.endswith(".attn.bias")  # A stored causal mask.
    }


def load_tokenizer():
    return Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()


def linear(params, name, x):
    return x @ params[f"{name}.weight"] + params[f"{name}.bias"]


def layer_norm(params, name, x):
    x = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
    return x * params[f"{name}.weight"] + params[f"{name}.bias"]


def gelu(x):
    return 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))


def attend(q, k, v):
    """The queries are the last tokens, and each sees those up to itself."""
    new, total = q.shape[1], k.shape[1]
    is_future = np.arange(total) > np.arange(total - new, total)[:, None]
    scores = np.where(is_future, -1e9, q @ k.transpose(0, 2, 1) / DEPTH**0.5)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True) @ v


def forward(params, ids, keys, values):
    """The logits after the last token, and the caches: `[layer, head, token, depth]`."""
    past, caches = keys.shape[2], []
    x = params["wte.weight"][ids] + params["wpe.weight"][np.arange(past, past + len(ids))]
    for layer in range(LAYERS):
        name = f"h.{layer}"
        joint = linear(params, f"{name}.attn.c_attn", layer_norm(params, f"{name}.ln_1", x))
        q, k, v = joint.reshape(len(ids), 3, HEADS, DEPTH).transpose(1, 2, 0, 3)
        k, v = np.concatenate([keys[layer], k], axis=1), np.concatenate([values[layer], v], axis=1)
        caches.append((k, v))
        attended = attend(q, k, v).transpose(1, 0, 2).reshape(x.shape)
        x = x + linear(params, f"{name}.attn.c_proj", attended)
        hidden = gelu(linear(params, f"{name}.mlp.c_fc", layer_norm(params, f"{name}.ln_2", x)))
        x = x + linear(params, f"{name}.mlp.c_proj", hidden)
    return {
        "logits": params["wte.weight"] @ layer_norm(params, "ln_f", x[-1]),
        "keys": np.stack([k for k, _ in caches]),
        "values": np.stack([v for _, v in caches]),
    }


def prefill(params, ids):
    nothing = np.zeros((LAYERS, HEADS, 0, DEPTH), np.float32)
    return forward(params, ids, nothing, nothing)


def trace_signatures(params):
    cache = tracer.spec(f"f32[{LAYERS}, {HEADS}, past, {DEPTH}]")
    programs = {
        "prefill": tracer.trace(prefill, params, tracer.spec("i64[tokens]")),
        "decode": tracer.trace(forward, params, tracer.spec("i64[1]"), cache, cache),
    }
    return {name: program.bind(params=params) for name, program in programs.items()}


def generate(prefill, decode, prompt, count):
    """The likeliest token, again and again. The two steps may be NumPy's or the file's."""
    step, tokens = prefill(ids=np.array(prompt, np.int64)), []
    for _ in range(count):
        tokens.append(int(step["logits"].argmax()))
        step = decode(ids=np.array(tokens[-1:], np.int64), keys=step["keys"], values=step["values"])
    return tokens


def generate_in_litert(path, prompt, count):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(path))
    return generate(*map(interpreter.get_signature_runner, ("prefill", "decode")), prompt, count)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--folder", type=Path, default="build", help="for the file")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    path, tokenizer = arguments.folder / "distilgpt2.tflite", load_tokenizer()

    print(tracer.save(path, trace_signatures(load_weights())))
    prompt = tokenizer.encode(arguments.prompt).ids
    print(f"\n{tokenizer.decode([*prompt, *generate_in_litert(path, prompt, 30)]).strip()}")


if __name__ == "__main__":
    main()
