import os
import tempfile

# Set before anything is imported, and inherited by child processes: tests leave the user's
# cache of machine code alone.
_cache = tempfile.TemporaryDirectory(prefix="tracer-cache-", ignore_cleanup_errors=True)
os.environ["TRACER_CACHE_DIR"] = _cache.name
