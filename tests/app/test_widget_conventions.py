"""`Widget` follows Panel's conventions, and names a custom rule as such."""

import io

import panel as pn
import pytest
from bokeh.document import Document

from gridq import Widget
from gridq.comparison.experiment import Experiment
from gridq.comparison.form import PlanForm
from gridq.comparison.pair import LearnerPair
from qcore import InputError


def update_to_seven(q, state, action, reward, next_state, terminated, alpha, gamma):
    return 7.0


def test_layout_params_reach_the_model_and_stay_linked():
    assert Widget().__panel__().sizing_mode == "stretch_width"
    widget = Widget(width=400, margin=5, css_classes=["mine"])
    model = widget.__panel__().get_root(Document())
    assert (model.width, model.margin) == (400, 5) and "mine" in model.css_classes
    widget.param.update(width=300, visible=False)
    assert (model.width, model.visible) == (300, False)


def test_a_reference_is_followed_until_a_value_is_assigned():
    slider, select = pn.widgets.FloatSlider(value=0.25), pn.widgets.Select(options=["cliff", "book"])
    widget = Widget(select, alpha=slider, epsilon=slider.rx() / 2)
    assert (widget.run.alpha, widget.run.epsilon) == (0.25, 0.125)
    widget.run.alpha = 0.9  # as the page's own slider does
    widget.refresh()
    slider.value, select.value = 0.5, "book"
    assert (widget.run.alpha, widget.run.epsilon, widget.world.shape) == (0.5, 0.25, (3, 4))
    widget.alpha, widget.gamma = 0.1, slider.param.value
    slider.value = 0.75
    assert (widget.run.alpha, widget.run.gamma) == (0.1, 0.75)


def test_pick_is_synchronized_in_both_directions():
    widget, picks = Widget("cliff", pick=(2, 3)), []
    assert widget._session.selected_cell == (2, 3)
    widget.param.watch(lambda event: picks.append(event.new), "pick")
    widget._session.select_cell((0, 1))
    widget.refresh()
    with pytest.raises(InputError, match="row"):
        widget.pick = (4, 0)
    widget.pick = None
    assert picks == [(0, 1), None] and widget._session.selected_cell is None


@pytest.mark.parametrize(("theme", "expected"), [("dark", "dark"), ("default", "light")])
def test_a_template_sets_the_theme(theme, expected):
    display = Widget().__panel__()
    pn.template.BootstrapTemplate(theme=theme, main=[display]).server_doc(Document())
    assert display.host_theme == expected


@pytest.mark.parametrize("wrap", [pn.Column, lambda widget: pn.template.VanillaTemplate(main=[widget])])
def test_a_saved_page_has_a_picture_that_says_so(wrap):
    wrap(Widget("cliff")).save(file := io.StringIO())
    assert "a saved page has no Python" in file.getvalue() and "checking the policy" not in file.getvalue()


def test_a_custom_rule_is_assignable_and_is_named_and_run_everywhere():
    widget = Widget("cliff", view="page")
    widget.rule = update_to_seven
    assert widget.run.step().new == 7
    assert "Your rule" in str(widget._page.render_frame())
    with pytest.raises(TypeError):
        widget.rule = lambda q: 0
    assert widget.rule is update_to_seven

    pair = LearnerPair(widget.world, widget.run.settings)
    pair.sync_rule(widget._session)
    form = PlanForm(pair)
    experiment = Experiment(form.plan._replace(seeds=1, unit="step", length=300, measure="cumulative"))
    experiment.run_slice(float("inf"))
    assert [series.label for series in form.plan.series] == ["A Your rule", "B Q-learning"]
    (mine,), (stock,) = experiment.get_results()
    assert mine.cumulative[0, -1] != stock.cumulative[0, -1]
    pair.members[0].update_settings(algorithm="dqn")
    assert pair.members[0].run.rule is None
