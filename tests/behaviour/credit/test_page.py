from dataclasses import replace

from idealobserver.behaviour.credit import page


def other_parameters(result):
    (grid,) = (
        grid for each in page.sections(result) for grid in each.grids if grid.title == "Other parameters"
    )
    return dict(zip(grid.header, grid.rows[0], strict=True))


def with_terms(result, terms, **estimates):
    columns = {}
    for name, value in estimates.items():
        columns |= {name: value, f"{name}_se": 0.05, f"{name}_low": value - 0.1, f"{name}_high": value + 0.1}
    tables = {**result.tables, "fit": result.tables["fit"].assign(**columns)}
    return replace(result, tables=tables, settings={**result.settings, "terms": terms})


def test_further_terms_reach_the_grid_and_the_methods(result):
    terms = [
        {"name": "gain", "label": "State gain", "sentence": "The state had a gain.", "parameters": ["gain"]},
        {
            "name": "past",
            "label": "History",
            "sentence": "The past counted.",
            "parameters": ["n_back", "p_win"],
        },
    ]
    extended = with_terms(result, terms, gain=0.5, n_back=0.25, p_win=-0.75)
    assert other_parameters(extended) == other_parameters(result) | {
        "State gain": "0.500",
        "State gain, 95% interval": "0.400 to 0.600",
        "n_back": "0.250",
        "n_back, 95% interval": "0.150 to 0.350",
        "p_win": "−0.750",
        "p_win, 95% interval": "−0.850 to −0.650",
    }
    added = "by maximum likelihood. The state had a gain. The past counted. The noise variance"
    assert added in " ".join(page.methods(extended))


def test_a_term_does_not_hide_a_parameter_with_the_same_heading(result):
    terms = [{"name": "side", "label": "Bias", "sentence": "", "parameters": ["side"]}]
    shown = other_parameters(with_terms(result, terms, side=0.5))
    assert shown["Bias"] == other_parameters(result)["Bias"]
    assert shown["Bias (side)"] == "0.500"


def test_a_result_that_lists_no_terms_gets_no_sentence_on_them(result):
    settings = {name: value for name, value in result.settings.items() if name != "terms"}
    assert list(page.methods(replace(result, settings=settings))) == list(
        page.methods(with_terms(result, []))
    )
