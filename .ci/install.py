"""Installs Stagepost into the checkout's .venv, at the pinned versions. It does nothing when that is done already.

`python .ci/install.py dev` adds what the tests need.
"""

import hashlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONSTRAINTS = Path(".ci", "constraints.txt")

extras = "".join(f"[{extra}]" for extra in sys.argv[1:2])
stamp = Path(sys.prefix) / f"stagepost{extras}.installed"
wanted = hashlib.sha256(
    b"".join([bytes(ROOT), *((ROOT / name).read_bytes() for name in ("pyproject.toml", CONSTRAINTS))])
)
enough = (stamp, stamp.with_name("stagepost[dev].installed"))
if not any(one.exists() and one.read_text(encoding="utf-8") == wanted.hexdigest() for one in enough):
    print("Installing Stagepost and its libraries into .venv. This takes a minute, once.", file=sys.stderr)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", str(CONSTRAINTS), "--editable"]
    subprocess.run([*install, f".{extras}"], cwd=ROOT, stdout=sys.stderr, check=True)
    stamp.write_text(wanted.hexdigest(), encoding="utf-8")
