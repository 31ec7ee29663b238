"""Write the two reference pages from the docstrings, and the README's picture. `make docs` runs this."""

import inspect
import io
from functools import cached_property
from pathlib import Path

from PIL import Image

import idealobserver as ido
from idealobserver.cli.main import application, verbs

HERE = Path(__file__).parent
PACKAGES = ("cues", "datasets", "dots", "energy", "fmri")
# The page of commands describes these once, at its top.
SHARED = ("--out", "--seed", "--jobs", "--cluster")


def first_line(thing):
    """A docstring's opening paragraph."""
    paragraphs = (inspect.getdoc(thing) or "").split("\n\n")
    return " ".join(paragraphs[0].split())


def is_constructed(thing):
    """Whether users call it. They catch errors and implement protocols, so neither needs a signature."""
    if not isinstance(thing, type):
        return True
    return not (issubclass(thing, BaseException) or getattr(thing, "_is_protocol", False))


def call(name, thing):
    """A signature without its annotations."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self" and not each.name.startswith("_")
    ]
    return f"{name}{inspect.Signature(parameters)}"


def members(cls):
    """A line for each public property and method that a class has from us."""
    ours = [each for each in reversed(cls.__mro__) if each.__module__.startswith("idealobserver")]
    for name, member in {name: member for each in ours for name, member in vars(each).items()}.items():
        if name.startswith("_"):
            continue
        if isinstance(member, property | cached_property) and member.__doc__:
            yield f"  - `{name}` {first_line(member)}"
        elif inspect.isroutine(member):
            method = getattr(cls, name)
            if getattr(method, "__module__", "").startswith("idealobserver"):  # scikit-learn adds its own
                yield f"  - `{name}()` {first_line(method)}"


def api():
    """Every public name, with its own public methods."""
    lines = [
        "# Reference: Python",
        "",
        "`help(ido.NAME)` has each one's parameters, shapes, units and an example.",
    ]
    modules = {"ido": ido} | {f"ido.{name}": getattr(ido, name) for name in PACKAGES}
    for title, module in modules.items():
        lines += ["", f"## {title}", ""]
        for name in sorted(module.__all__, key=str.lower):
            thing = getattr(module, name)
            if not callable(thing):
                continue
            lines.append(f"- **`{name}`** {first_line(thing)}")
            if is_constructed(thing):
                lines.append(f"  `{call(name, thing)}`")
            if isinstance(thing, type):
                lines += members(thing)
    return "\n".join(lines) + "\n"


def arguments(verb):
    """A verb's own arguments, in the order of its help: the positional ones, and then panel by panel."""
    own = [
        each
        for each in verb.assemble_argument_collection(parse_docstring=True)
        if not each.children and each.name not in SHARED
    ]

    def panel(argument):
        (group,) = argument.parameter.group
        return "" if group.name in ("Arguments", "Parameters") else group.name

    return sorted(own, key=panel)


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
    for name, verb in verbs(application()).items():
        lines += ["", f"## {name}", "", first_line(verb.default_command), "", "| Argument | |", "|---|---|"]
        for argument in arguments(verb):
            words = (argument.parameter.help or "").split()
            lines.append(f"| `{argument.name}` | {' '.join(words)} |")
    return "\n".join(lines) + "\n"


def picture():
    """Two figures of the tour, side by side."""
    tour = ido.demo()
    images = []
    for name in ("credit", "template"):
        buffer = io.BytesIO()
        ido.plot(tour, name).savefig(buffer, dpi=120)
        images.append(Image.open(buffer))
    left, right = images
    whole = Image.new("RGB", (left.width + right.width, max(left.height, right.height)), "white")
    whole.paste(left)
    whole.paste(right, (left.width, 0))
    whole.save(HERE / "tour.png", optimize=True)


PAGES = {"api.md": api, "commands.md": commands}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (HERE / file).write_text(page(), "utf-8")
    picture()
