import re
import shlex
from pathlib import Path

import pytest

import idealobserver as ido
from idealobserver.cli.main import application

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def public_names():
    modules = {"": ido} | {
        f"{name}.": getattr(ido, name) for name in ("cues", "datasets", "dots", "energy", "fmri")
    }
    everything = {
        prefix + name: getattr(module, name) for prefix, module in modules.items() for name in module.__all__
    }
    return {name: thing for name, thing in everything.items() if callable(thing)}


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^   ([\w.]+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(public_names())


def test_every_public_name_has_an_example():
    assert not [name for name, thing in public_names().items() if ">>>" not in thing.__doc__]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
        ]
    for command in re.findall(r"^idealobserver ([a-z].*)", text.replace("\\\n", ""), re.MULTILINE):
        assert callable(application().parse_args(shlex.split(command, comments=True), exit_on_error=False)[0])


def test_the_methods_page_names_real_functions_and_the_citation_this_version():
    for name in re.findall(r"`ido\.([\w.]+)`", (ROOT / "docs/methods.md").read_text("utf-8")):
        thing = ido
        for part in name.split("."):
            thing = getattr(thing, part)
    assert f"version: {ido.__version__}" in (ROOT / "CITATION.cff").read_text("utf-8")
