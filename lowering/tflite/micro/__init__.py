"""Files for TFLite Micro, which has fewer kernels than LiteRT, no `int64` and no dynamic shapes."""
