"""``idealobserver dots``."""

from cyclopts import App

from idealobserver.cli.motion.dots_energy import energy
from idealobserver.cli.motion.dots_make import make
from idealobserver.cli.motion.dots_predict import fit, predict
from idealobserver.cli.motion.dots_threshold import threshold

dots = App(name="dots", help="Random-dot motion: make stimuli, and run model observers on them.")
dots.command(predict)
dots.command(fit)
dots.command(energy)
dots.command(make)
dots.command(threshold)
