"""Labels that are one word in several spellings."""

from collections import defaultdict
from unicodedata import normalize

from idealobserver.core.arrays import Labels
from idealobserver.core.columns import folded
from idealobserver.core.wording import listing
from idealobserver.io.tables.cells import MISSING, Table, text_places

_MOST_LABELS = 200


def one_spelling(table: Table, files: Labels | None = None) -> Table:
    """Read a slip of case as the usual spelling, and say where case may be the point.

    A slip is rare beside the usual spelling, or is in other ``files`` than that. A single letter is no slip.
    """
    for place in text_places(table.cells):
        column, name = table.cells.iloc[:, place], table.columns[place]
        if column.iloc[:2000].nunique() > _MOST_LABELS:
            continue
        known = name in table.coded and table.cells.columns.is_unique
        words, changed, apart = defaultdict(list), dict[str, str](), []
        for label in dict.fromkeys(table.coded[name][1]) if known else column.unique():
            if isinstance(label, str) and label not in MISSING:
                words[folded(normalize("NFKC", label)).removesuffix(".")].append(label)
        for word, spellings in (each for each in words.items() if len(each[1]) > 1):
            rows = {each: (column == each).to_numpy(bool, na_value=False) for each in spellings}
            *others, usual = sorted(spellings, key=lambda each: (rows[each].sum(), each == word, each))
            for other in others:
                rare = rows[other].sum() <= max(1, rows[usual].sum() / 10)
                elsewhere = files is not None and not set(files[rows[other]]) & set(files[rows[usual]])
                if word in ("true", "false") or (len(word) > 1 and (rare or elsewhere)):
                    changed[other] = usual
                else:
                    apart += [usual, other]
        if changed:
            table.coded.pop(name, None)
            table.cells.isetitem(place, column.astype(object).replace(changed))  # type: ignore[arg-type]
        table.notes += [f"In column `{name}`, `{old}` is read as `{new}`." for old, new in changed.items()][
            :3
        ]
        if apart:
            table.notes.append(
                f"In column `{name}`, {listing(dict.fromkeys(apart), most=4)} are kept apart. If their "
                "case means nothing, spell them alike."
            )
    return table
