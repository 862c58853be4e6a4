"""Fresh virtual environments, for what must work outside the checkout."""

import os
import subprocess
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


class Environment:
    def __init__(self, folder, *requirements):
        venv.create(folder, with_pip=True)
        self.scripts = Path(sysconfig.get_path("scripts", "venv", {"base": str(folder)}))
        self.run("python", "-m", "pip", "install", "--quiet", *requirements, cwd=folder)

    def run(self, script, *words, cwd):
        """The output of one of the environment's scripts, which must succeed."""
        variables = {name: text for name, text in os.environ.items() if name != "PYTHONPATH"}
        command = [self.scripts / script, *words]
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
