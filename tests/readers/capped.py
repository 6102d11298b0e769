"""Reading in a child process, with limits on its memory and CPU time."""

import os
import subprocess
import sys

_CHILD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({megabytes} << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
import emocue, emocue.core.errors, emocue.readers.limits
path, *others = sys.argv[1:]
try:
    print({call})
except emocue.core.errors.InputError as error:
    print(error)
"""
_COUNT = "len(emocue.read(path)[0]), 'utterances'"


def read_with_limits(*paths, call=_COUNT, megabytes=500, **streams):
    """Return the result of `call`, or its InputError message. Any other exit fails the test."""
    child = subprocess.run(
        [sys.executable, "-c", _CHILD.format(call=call, megabytes=megabytes), *paths],
        capture_output=True,
        encoding="utf-8",
        timeout=300,  # a deadlock uses no CPU
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        **streams,
    )
    assert child.returncode == 0, (child.returncode, child.stderr[-2000:])
    return child.stdout
