"""Write the two reference pages from the docstrings, and the README's picture. `make docs` runs this."""

import inspect
import io
from functools import cached_property
from pathlib import Path

from PIL import Image

import idealobserver as ido
from idealobserver.cli.main import app

HERE = Path(__file__).parent
SHARED = ("--out", "--seed", "--jobs", "--cluster")


def first_line(thing):
    """A docstring's opening paragraph."""
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def call(name, thing):
    """A signature without its annotations."""
    if isinstance(thing, type) and (
        issubclass(thing, BaseException) or getattr(thing, "_is_protocol", False)
    ):
        return name
    parameters = [
        each
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self" and each.name[0] != "_"
    ]
    return f"{name}{inspect.Signature([each.replace(annotation=each.empty) for each in parameters])}"


def api():
    """Every public name, with its own public methods."""
    lines = [
        "# Reference: Python",
        "",
        "`help(ido.NAME)` has each one's parameters, shapes, units and an example.",
    ]
    for lead, module in {
        "ido": ido,
        **{f"ido.{name}": getattr(ido, name) for name in ("cues", "dots", "energy", "fmri")},
    }.items():
        lines += ["", f"## {lead}", ""]
        for name in sorted(module.__all__, key=str.lower):
            if not callable(thing := getattr(module, name)):
                continue
            lines += [f"- **`{name}`** {first_line(thing)}"]
            lines += [f"  `{text}`"] if (text := call(name, thing)) != name else []
            for member, method in vars(thing).items() if isinstance(thing, type) else []:
                if member[0] != "_" and isinstance(method, property | cached_property) and method.__doc__:
                    lines.append(f"  - `{member}` {first_line(method)}")
                elif (
                    member[0] != "_"
                    and inspect.isroutine(method)
                    and getattr(getattr(thing, member), "__module__", "").startswith("idealobserver")
                ):
                    lines.append(f"  - `{member}()` {first_line(getattr(thing, member))}")
    return "\n".join(lines) + "\n"


def verbs(parent, lead=""):
    """Each command's words and its application."""
    for name in (each for each in parent if each[0] != "-"):
        if parent[name].default_command:
            yield lead + name, parent[name]
        else:
            yield from verbs(parent[name], f"{name} ")


def commands():
    """Every verb, with its own options."""
    lines = [
        "# Reference: commands",
        "",
        "Every verb takes `--out FOLDER`, `--seed` and `--jobs`, and the analyses take "
        "[`--cluster`](parallel.md). Several values",
        "are separated by spaces. Bad input exits with 2. `idealobserver VERB --help` also gives "
        "choices and defaults.",
    ]
    for name, verb in verbs(app):
        lines += ["", f"## {name}", "", first_line(verb.default_command), "", "| Argument | |", "|---|---|"]
        for each in verb.assemble_argument_collection(parse_docstring=True):
            if not each.children and each.name not in SHARED:
                lines.append(f"| `{each.name}` | {' '.join((each.parameter.help or '').split())} |")
    return "\n".join(lines) + "\n"


def picture():
    """Two figures of the tour, side by side."""
    tour, parts = ido.demo(), []
    for name in ("credit", "template"):
        ido.plot(tour, name).savefig(buffer := io.BytesIO(), dpi=120)
        parts.append(Image.open(buffer))
    whole = Image.new("RGB", (sum(each.width for each in parts), max(each.height for each in parts)), "white")
    whole.paste(parts[0])
    whole.paste(parts[1], (parts[0].width, 0))
    whole.save(HERE / "tour.png", optimize=True)


PAGES = {"api.md": api, "commands.md": commands}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (HERE / file).write_text(page(), "utf-8")
    picture()
