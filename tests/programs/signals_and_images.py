"""Audio features, transforms and image processing."""

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from ._inputs import seeded


def hz_to_mel(f):
    return 2595 * np.log10(1 + f / 700)


def mel_to_hz(m):
    return 700 * (10 ** (m / 2595) - 1)


def mfcc(signal, rate=8000, frame_len=200, hop=80, nfft=256, n_filters=16, n_ceps=10):
    signal = np.append(signal[0], signal[1:] - 0.97 * signal[:-1])
    n_frames = 1 + int(np.ceil((len(signal) - frame_len) / hop))
    signal = np.pad(signal, (0, (n_frames - 1) * hop + frame_len - len(signal)))
    index = np.arange(frame_len)[None, :] + hop * np.arange(n_frames)[:, None]
    frames = signal[index] * np.hamming(frame_len)
    power = np.abs(np.fft.rfft(frames, nfft)) ** 2 / nfft

    mels = np.linspace(0, hz_to_mel(rate / 2), n_filters + 2)
    bins = np.floor((nfft + 1) * mel_to_hz(mels) / rate).astype(int)
    bank = np.zeros((n_filters, nfft // 2 + 1))
    for m in range(n_filters):
        left, centre, right = bins[m : m + 3]
        for k in range(left, centre):
            bank[m, k] = (k - left) / (centre - left)
        for k in range(centre, right):
            bank[m, k] = (right - k) / (right - centre)

    energies = power @ bank.T
    energies[energies == 0] = np.finfo(float).eps
    ceps = dct(np.log(energies), type=2, axis=1, norm="ortho")[:, :n_ceps]
    ceps *= 1 + 11 * np.sin(np.pi * np.arange(n_ceps) / 22)
    return ceps - ceps.mean(axis=0)


def case_mfcc():
    """Mel cepstra with the filter bank built by loops and SciPy's DCT."""
    return mfcc, seeded(lambda rng, n=900: (rng.normal(size=n),), n=530)


def fft_recursive(x):
    n = len(x)
    if n == 1:
        return x.astype(complex)
    if n % 2:
        raise ValueError(f"length must be a power of two, got {n}")
    even = fft_recursive(x[::2])
    odd = fft_recursive(x[1::2])
    odd = odd * np.exp(-2j * np.pi * np.arange(n // 2) / n)
    return np.concatenate([even + odd, even - odd])


def case_fft_recursive():
    """Radix-2 Cooley-Tukey by recursion."""
    return fft_recursive, seeded(lambda rng, n=32: (rng.normal(size=n),), n=8)


def lpc(frame, order):
    frame = frame * np.hanning(frame.size)
    r = np.correlate(frame, frame, mode="full")[frame.size - 1 :]
    if r[0] == 0:
        return np.zeros(order + 1), 0.0
    a = np.array([1.0])
    error = r[0]
    for i in range(1, order + 1):
        k = -np.dot(a, r[i:0:-1]) / error
        a = np.hstack([a, 0.0])
        a = a + k * a[::-1]
        error *= 1 - k * k
    return a, error


def case_lpc():
    """Levinson-Durbin with a growing array, and an early return on silence."""
    calls = seeded(lambda rng: (rng.normal(size=96).cumsum(), 6))
    return lpc, [*calls, lambda: (np.zeros(96), 6)]


def mandelbrot(centre, radius, size=24, max_iter=20):
    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    c = centre + radius * (x + 1j * y)
    z = np.zeros_like(c)
    counts = np.full(c.shape, max_iter, dtype=np.int32)
    active = np.ones(c.shape, dtype=bool)
    for i in range(max_iter):
        z[active] = z[active] ** 2 + c[active]
        escaped = active & (np.abs(z) > 2)
        counts[escaped] = i
        active &= ~escaped
        if not active.any():
            break
    return counts


def case_mandelbrot():
    """Escape times under a shrinking mask; in the last call every point escapes."""
    calls = seeded(lambda rng: (complex(*rng.normal(-0.3, 0.2, 2)), rng.uniform(1, 1.5)))
    return mandelbrot, [*calls, lambda: (0.9 + 0.8j, 0.21)]


def filter2d(image, kernel):
    padded = np.pad(image, kernel.shape[0] // 2, mode="edge")
    return np.tensordot(sliding_window_view(padded, kernel.shape), kernel, axes=2)


def thin_edges(rgb):
    """Sobel gradients and non-maximum suppression, the first half of Canny."""
    gray = rgb[..., :3] @ [0.299, 0.587, 0.114]
    sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    gx, gy = filter2d(gray, sobel), filter2d(gray, sobel.T)
    mag = np.hypot(gx, gy)
    angle = np.rad2deg(np.arctan2(gy, gx))
    angle[angle < 0] += 180
    out = np.zeros_like(mag)
    rows, cols = mag.shape
    for i in range(1, rows - 1):
        for j in range(1, cols - 1):
            if 22.5 <= angle[i, j] < 67.5:
                p, q = mag[i + 1, j + 1], mag[i - 1, j - 1]
            elif 67.5 <= angle[i, j] < 112.5:
                p, q = mag[i + 1, j], mag[i - 1, j]
            elif 112.5 <= angle[i, j] < 157.5:
                p, q = mag[i + 1, j - 1], mag[i - 1, j + 1]
            else:
                p, q = mag[i, j + 1], mag[i, j - 1]
            if mag[i, j] >= p and mag[i, j] >= q:
                out[i, j] = mag[i, j]
    return out / out.max()


def case_thin_edges():
    """Edge thinning with an if-elif chain for each pixel."""
    return thin_edges, seeded(lambda rng: (rng.integers(0, 256, (14, 16, 3), dtype=np.uint8),))


def equalise(image):
    hist, _ = np.histogram(image.ravel(), bins=256, range=(0, 256))
    cdf = hist.cumsum()
    cdf_min = cdf[cdf > 0][0]
    if cdf_min == image.size:
        return image.copy()
    table = (cdf - cdf_min) * 255 // (image.size - cdf_min)
    table = table.clip(0, 255).astype(np.uint8)
    return table[image]


def case_equalise():
    """Histogram equalisation of an 8-bit image through a look-up table."""
    return equalise, seeded(lambda rng: (rng.integers(60, 150, (16, 20), dtype=np.uint8),))


def label_regions(mask):
    h, w = mask.shape
    labels = np.zeros((h, w), dtype=np.int32)
    count = 0
    for y, x in np.argwhere(mask):
        if labels[y, x]:
            continue
        count += 1
        labels[y, x] = count
        queue = deque([(y, x)])
        while queue:
            r, c = queue.popleft()
            for dr, dc in [(-1, 0), (1, 0), (0, -1), (0, 1)]:
                rr, cc = r + dr, c + dc
                if 0 <= rr < h and 0 <= cc < w and mask[rr, cc] and labels[rr, cc] == 0:
                    labels[rr, cc] = count
                    queue.append((rr, cc))
    return labels, np.bincount(labels.ravel())[1:]


def case_label_regions():
    """Connected components by flood fill, with short-circuit bounds checks."""
    return label_regions, seeded(lambda rng: (rng.random((10, 12)) < 0.45,))


def rotate_image(image, degrees):
    h, w = image.shape[:2]
    t = np.deg2rad(degrees)
    xs, ys = np.meshgrid(np.arange(w) - (w - 1) / 2, np.arange(h) - (h - 1) / 2)
    x = np.cos(t) * xs + np.sin(t) * ys + (w - 1) / 2
    y = -np.sin(t) * xs + np.cos(t) * ys + (h - 1) / 2
    inside = (x >= 0) & (x <= w - 1) & (y >= 0) & (y <= h - 1)
    x0 = np.clip(np.floor(x).astype(int), 0, w - 2)
    y0 = np.clip(np.floor(y).astype(int), 0, h - 2)
    fx, fy = x - x0, y - y0
    if image.ndim == 3:
        fx, fy = fx[..., None], fy[..., None]
    top = (1 - fx) * image[y0, x0] + fx * image[y0, x0 + 1]
    bottom = (1 - fx) * image[y0 + 1, x0] + fx * image[y0 + 1, x0 + 1]
    out = (1 - fy) * top + fy * bottom
    out[~inside] = 0
    return out.astype(image.dtype)


def case_rotate_image():
    """Bilinear rotation of a float32 image, in colour and then in grey."""

    def make(rng, shape=(12, 15, 3)):
        return rng.random(shape, dtype=np.float32), rng.uniform(10, 80)

    return rotate_image, seeded(make, shape=(9, 10))
