import os
import signal
import tempfile

# Set before anything is imported, and inherited by child processes: tests leave the user's
# cache of machine code alone.
_cache = tempfile.TemporaryDirectory(prefix="tracer-cache-", ignore_cleanup_errors=True)
os.environ["TRACER_CACHE_DIR"] = _cache.name

# A background job starts with Ctrl-C ignored, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
