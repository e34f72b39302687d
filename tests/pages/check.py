"""Opens a report in a real browser, and compiles two reports into one paper.

    check.py WICK [FOLDER]

The folder, if one is given, keeps the screenshots and the paper.
"""

import html
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# What a laptop and a phone leave to the page.
WINDOWS = [(1280, 720), (390, 660)]

MEASURE = """<script>
const faults = [], first = document.querySelector("table");
const width = document.documentElement.clientWidth;
if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
const bottom = first.getBoundingClientRect().bottom;
if (bottom > innerHeight) faults.push(`the first table ends at ${bottom}, below ${innerHeight}`);
for (const box of document.querySelectorAll(".scroll"))
  if (box.scrollWidth > box.clientWidth) faults.push(`${box.parentNode.id} is clipped`);
for (const text of document.querySelectorAll("svg text")) {
  const inner = text.getBoundingClientRect(), outer = text.closest("svg").getBoundingClientRect();
  if (inner.left < outer.left - 1 || inner.right > outer.right + 1)
    faults.push(`"${text.textContent}" is clipped`);
}
document.title = JSON.stringify({width: innerWidth, faults});
</script>"""

PAPER = r"""\documentclass[twocolumn]{article}
\usepackage{graphicx,booktabs}
\begin{document}
See Figures~\ref{fig:a-differences} and~\ref{fig:b-differences}, and Table~\ref{tab:a-answer}.
\input{figures/a-differences}\input{tables/a-answer}\input{tables/a-overview}\clearpage
\input{b-tables}\input{b-figures}
\end{document}
"""


def run(*command, folder):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, timeout=600)
    out = done.stdout.decode(errors="replace")
    assert done.returncode == 0, out[-3000:] + done.stderr.decode(errors="replace")[-3000:]
    return out


def browser_faults(folder):
    page = folder / "measured.html"
    page.write_text((folder / "a/report.html").read_text().replace("</body>", MEASURE + "</body>"))
    for width, height in WINDOWS:
        # Chromium's sandbox refuses to run as root, and this page is our own.
        browser = ["chromium-headless-shell", "--no-sandbox", "--hide-scrollbars"]
        browser += [f"--window-size={width},{height}", f"--screenshot={width}.png", "--dump-dom"]
        dom = run(*browser, page.as_uri(), folder=folder)
        found = json.loads(html.unescape(re.search("<title>(.*)</title>", dom)[1]))
        assert found["width"] == width
        yield from (f"at {width} pixels, {fault}" for fault in found["faults"])


def paper_faults(folder):
    paper = folder / "paper"
    for study in "ab":
        for part in ("tables", "figures"):
            shutil.copytree(folder / study / part, paper / part, dirs_exist_ok=True)
            shutil.copy(folder / study / f"{study}-{part}.tex", paper)
    (paper / "paper.tex").write_text(PAPER)
    for _ in range(2):
        run("pdflatex", "-interaction=nonstopmode", "-recorder", "paper", folder=paper)
    log = (paper / "paper.log").read_text(errors="replace")
    yield from re.findall(r"^.*(?:Overfull|multiply defined|undefined|too large).*", log, re.M)
    for study in "ab":
        if f"figures/{study}-differences.pdf" not in (paper / "paper.fls").read_text():
            yield f"the paper lacks the figure of study {study}"


def main(wick, folder):
    shutil.copy(Path(__file__).parents[2] / "docs/architecture.md", folder / "text.txt")
    tiny = "--limit 64 --test-limit 32 --batch-size 16 --threads 1 --no-weights"
    mine = "mine_1 = x*tanh(softplus(b*x)) where b=1 fixed"
    studies = {
        "a": "--data fashion-mnist text.txt --models mlp1x32 vit1x32 llama1x32 --context 8 "
        "--steps 2 --seeds 3 --timing-rounds 3 --baseline relu gelu silu --activations gelu silu",
        "b": "--data fashion-mnist --models mlp1x8 --epochs 2 --seeds 2 --timing-rounds 3 "
        "--lr-times 1 3 --vary b=1,2 dropout=0,0.1 --activations",
    }
    for name, flags in studies.items():
        run(wick, "study", *f"{tiny} --out {name} {flags} relu".split(), mine, folder=folder)
        run(wick, "report", name, "--prefix", f"{name}-", folder=folder)
    faults = [*browser_faults(folder), *paper_faults(folder)]
    print("\n".join(faults) or "Nothing is clipped, and the paper compiles.")
    return 1 if faults else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(sys.argv[2] if len(sys.argv) > 2 else scratch).resolve()
        kept.mkdir(exist_ok=True)
        sys.exit(main(Path(sys.argv[1]).resolve(), kept))
