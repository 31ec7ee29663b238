"""Sphinx's settings. `make docs` builds the manual, the gallery and the reference as a site."""

import os
import shutil
import warnings
from pathlib import Path

from sphinx_gallery.scrapers import figure_rst

import idealobserver as ido
from idealobserver.cli.main import application

REFERENCE = Path(__file__).parents[1] / "reference"
REFERENCE.mkdir(exist_ok=True)
(REFERENCE / "verbs.md").write_text(application().generate_docs(), "utf-8")

project = "idealobserver"
release = ido.__version__
html_title = f"{project} {release}"
html_theme = "furo"
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["wrap.css"]

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["site", "reference/verbs.md"]  # the second is included in commands.md
myst_heading_anchors = 3
smartquotes = False  # they would turn the two hyphens of a flag into a dash

default_role = "py:obj"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    "exclude-members": "set_fit_request, set_score_request",  # scikit-learn adds these
}
autodoc_inherit_docstrings = False
numpydoc_show_class_members = False


def saved_figures(block, variables, settings):
    """Move the SVG files that an example has saved into its page."""
    saved = sorted(Path(variables["src_file"]).parent.glob("*.svg"))
    targets = [Path(next(variables["image_path_iterator"])).with_suffix(".svg") for _ in saved]
    for file, target in zip(saved, targets, strict=True):
        shutil.move(file, target)
    return figure_rst(targets, settings["src_dir"])


def plain_warnings(settings, script):
    """Show an example's warnings without the path at which the site was built."""
    warnings.formatwarning = lambda message, category, *_, **__: f"{category.__name__}: {message}\n"


suppress_warnings = ["config.cache"]  # that the functions above cannot be pickled
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    # Without a folder of real data, only the examples that need no network are run.
    "filename_pattern": "" if os.environ.get("IDEALOBSERVER_DATA") else "simulated",
    "image_scrapers": [saved_figures],
    "reset_modules": ("matplotlib", plain_warnings),
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}
