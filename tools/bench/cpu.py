"""What the CPU is, and what it can do."""

import re
from pathlib import Path

FACTS = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
FLAGS = FACTS["flags"].split()

HAS_AMX = "amx_bf16" in FLAGS
HAS_BF16 = "avx512_bf16" in FLAGS
HAS_VNNI = "avx512_vnni" in FLAGS or "avx_vnni" in FLAGS
