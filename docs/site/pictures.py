"""Follow the manual as a reader would, and save the figures that it shows. `make pictures` runs this.

Usage: python docs/site/pictures.py [PAGE.md ...]

Each page starts in an empty folder. Its `pycon` and `sh` blocks are run in order, and a `text` block must
quote what the command above it printed, with "…" for what is left out. `bash` blocks name a reader's own
files, and are not run. A link to `pictures/OUT-NAME.png` is the figure NAME of the result in the folder OUT.
"""

import contextlib
import doctest
import io
import re
import shlex
import sys
import tempfile
from pathlib import Path

from PIL import Image

import idealobserver as ido
from idealobserver.cli.main import main

DOCS = Path(__file__).parents[1].resolve()
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
DOTS_PER_INCH = 130  # a figure of two columns then fills the page's text


def printed_by(commands):
    """Run those of the shell's lines that are ours."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for arguments in re.findall(r"^idealobserver (.*)", commands.replace("\\\n", ""), re.MULTILINE):
            main(shlex.split(arguments, comments=True))
    return printed.getvalue()


def follow(page):
    """Run a page's blocks, and check its quotations."""
    variables = {}
    printed = ""
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "pycon":
            exec(doctest.script_from_examples(block), variables)
        elif language == "sh":
            printed = printed_by(block)
        elif language == "text":
            for quoted in " ".join(block.split()).split("…"):
                if quoted.strip() not in " ".join(printed.split()):
                    sys.exit(f"{page.name} quotes\n{quoted}\nbut the command printed\n{printed}")


def save_pictures(page):
    """Draw the figures to which a page links, from the results in this folder."""
    for folder, name in re.findall(r"pictures/(\w+)-(\w+)\.png", page.read_text("utf-8")):
        buffer = io.BytesIO()
        ido.load(folder).plot(name).savefig(buffer, dpi=DOTS_PER_INCH)
        with_palette = Image.open(buffer).convert("RGB").quantize(dither=Image.Dither.NONE)
        with_palette.save(DOCS / "pictures" / f"{folder}-{name}.png", optimize=True)


if __name__ == "__main__":
    named = [Path(each).resolve() for each in sys.argv[1:]]
    for page in named or [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        print(page.name, flush=True)
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            follow(page)
            save_pictures(page)
