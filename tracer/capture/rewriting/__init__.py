"""Rewriting a function's source, so that it calls hooks where Python offers no protocol."""
