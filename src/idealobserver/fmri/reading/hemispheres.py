"""Joining the left and right surfaces of each run."""

from collections.abc import Sequence

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.fmri.reading.pairing import by_number
from idealobserver.io.media.images import SIDE_IN_PATH, BothHemispheres, Series


def joined(images: Sequence[Series]) -> list[Series]:
    """One series per run, if the images are of both hemispheres. Otherwise the images themselves."""
    lefts = [each for each in images if each.space.side == "L"]
    rights = [each for each in images if each.space.side == "R"]
    if not lefts or not rights:
        return list(images)
    come_in_pairs = len(lefts) == len(rights) == len(images) / 2
    order = _partners(lefts, rights) if come_in_pairs else None
    if order is None:
        sideless = [_sideless(each) for each in images]
        alone = [each.name for each, name in zip(images, sideless, strict=True) if sideless.count(name) != 2]
        raise InputError(
            f"The runs differ in their hemispheres: none goes with {listing(alone, quote='', most=2)}. "
            "Give both hemispheres of every run, named alike but for `hemi-L` and `hemi-R`, or only one."
        )
    return [BothHemispheres(left, rights[index]) for left, index in zip(lefts, order, strict=True)]


def _partners(lefts: list[Series], rights: list[Series]) -> list[int] | None:
    """The index of each left surface's right one."""
    if all(each.path is None for each in (*lefts, *rights)):
        return list(range(len(lefts)))
    names = [_sideless(each) for each in lefts]
    others = [_sideless(each) for each in rights]
    if set(names) == set(others) and len(set(names)) == len(names):
        return [others.index(name) for name in names]
    if all(each.path is not None and SIDE_IN_PATH.search(each.path.name) for each in lefts):
        return None
    if len(lefts) == 1:
        return [0]
    return by_number([each.path for each in lefts], [each.path for each in rights])


def _sideless(image: Series) -> str:
    return "" if image.path is None else SIDE_IN_PATH.sub("", str(image.path.absolute()))
