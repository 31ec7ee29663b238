"""``idealobserver dots``."""

from cyclopts import App

from idealobserver.cli.dots_make import make
from idealobserver.cli.dots_predict import fit, predict
from idealobserver.cli.dots_threshold import threshold

dots = App(name="dots", help="Random-dot motion: make stimuli, and run model observers on them.")
dots.command(predict)
dots.command(fit)
dots.command(make)
dots.command(threshold)
