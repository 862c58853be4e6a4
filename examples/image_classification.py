"""A pretrained ResNet-18 in plain NumPy, as a `.tflite` file.

    python examples/image_classification.py [FOLDER]

The first run downloads timm/resnet18.a1_in1k (47 MB) from Hugging Face.
"""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

import tracer

MODEL = "timm/resnet18.a1_in1k"
MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


def load_weights():
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    return {name: array for name, array in weights.items() if array.dtype == np.float32}


def windows(x, size, stride, fill=0):
    border = (size // 2, size // 2)
    x = np.pad(x, [(0, 0), (0, 0), border, border], constant_values=fill)
    return sliding_window_view(x, (size, size), axis=(2, 3))[:, :, ::stride, ::stride]


def convolution(params, name, x, stride=1):
    kernel = params[f"{name}.weight"]
    return np.einsum(
        "nchwij,fcij->nfhw", windows(x, kernel.shape[-1], stride), kernel, optimize=True
    )


def batch_norm(params, name, x):
    gain, bias, mean, variance = (
        params[f"{name}.{part}"][:, None, None]
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias


def block(params, name, x, stride):
    y = convolution(params, f"{name}.conv1", x, stride)
    y = np.maximum(batch_norm(params, f"{name}.bn1", y), 0)
    y = batch_norm(params, f"{name}.bn2", convolution(params, f"{name}.conv2", y))
    if stride > 1:
        x = convolution(params, f"{name}.downsample.0", x, stride)
        x = batch_norm(params, f"{name}.downsample.1", x)
    return np.maximum(x + y, 0)


def classify(params, images):
    """The logits of ImageNet's classes, for RGB images from 0 to 1 with their channels first."""
    x = convolution(params, "conv1", (images - MEAN) / DEVIATION, stride=2)
    x = np.maximum(batch_norm(params, "bn1", x), 0)
    x = windows(x, 3, 2, fill=-np.inf).max(axis=(4, 5))
    for stage in (1, 2, 3, 4):
        x = block(params, f"layer{stage}.0", x, stride=1 if stage == 1 else 2)
        x = block(params, f"layer{stage}.1", x, stride=1)
    return x.mean(axis=(2, 3)) @ params["fc.weight"].T + params["fc.bias"]


def trace_model(params):
    images = tracer.spec("f32[batch, 3, 224, 224]")
    return tracer.trace(classify, params, images).bind(params=params)


def stripes(count):
    """Images of coloured waves, which stand in for photographs."""
    random = np.random.default_rng(0)
    across, down, phase = random.uniform(0, 0.3, (3, count, 3, 1, 1))
    rows, columns = np.ogrid[:224, :224]
    return (np.sin(across * columns + down * rows + 20 * phase) / 2 + 0.5).astype(np.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default="build", help="for the file")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    print(trace_model(load_weights()).save(folder / "resnet18.tflite", examples=[stripes(2)]))


if __name__ == "__main__":
    main()
