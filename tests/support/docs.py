"""The examples in the manual, so that tests run what readers see."""

import os
import re
import subprocess

from tests.support.cli import BIN, ROOT, environment


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def shell(script, folder):
    env = environment({"PATH": f"{BIN}:{os.environ['PATH']}"})
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)


def play(console, folder):
    """Types each `$` line of a console block, and holds its output against the lines below it. Gives the exit codes."""
    codes = []
    for typed, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", console, re.MULTILINE):
        # The journal goes to a pipe only, and the page shows a terminal.
        result = shell(f"{typed} 2>&1 | sed '/^{{\"type\"/d'; exit ${{PIPESTATUS[0]}}", folder)
        pattern = ".*".join(map(re.escape, _steady(shown).replace("...\n", "...").split("...")))
        assert re.search(pattern, _steady(result.stdout), re.DOTALL), f"$ {typed}\n{result.stdout}"
        codes.append(result.returncode)
    return codes


def _steady(text):
    """Without the nonces and durations, which differ from run to run."""
    return re.sub(r"\b[а-я]{11}\b|\b[\d.]+ m?s\b", "_", text)
