#!/usr/bin/env python3
"""Kills relinks at seeded moments, going back and forth between part21.o and part23.o.

usage: kill_relinks.py XLD COUNT
"""

import collections
import os
import pathlib
import random
import shutil
import subprocess
import sys
import time

command = [sys.argv[1], "--incremental", "--build-id", "-o", "app", "start.o", "part.o"]
expected = {factor: pathlib.Path(f"expected{factor}").read_bytes() for factor in (21, 23)}
app = pathlib.Path("app")
rng = random.Random(1)
outcomes: collections.Counter[str] = collections.Counter()


def timed_link(factor: int) -> tuple[float, str]:
    shutil.copyfile(f"part{factor}.o", "part.o")
    start = time.monotonic()
    report = subprocess.run([*command, "--time"], check=True, capture_output=True, text=True).stdout
    assert app.read_bytes() == expected[factor], report
    assert not os.path.exists("app.xld-edit")
    return time.monotonic() - start, report


timed_link(23)
duration, report = timed_link(21)
assert "relinked 1" in report, report
for step in range(int(sys.argv[2])):
    factor = (23, 21)[step % 2]
    shutil.copyfile(f"part{factor}.o", "part.o")
    process = subprocess.Popen(command)
    time.sleep(rng.random() * duration)
    process.kill()
    process.wait()
    contents = app.read_bytes() if app.exists() else None
    assert contents is None or contents in expected.values(), f"step {step} left a wrong output"
    outcomes["none" if contents is None else "new" if contents == expected[factor] else "old"] += 1
    timed_link(factor)
print(dict(outcomes))
