"""What the page does with a Q-table from Share."""

import json

import numpy as np
from page_driver import PageDriver

import qcore
from qcore.formats import get_max_table_bytes

CLIFF = qcore.load_world("cliff")
EXACT = qcore.solve(CLIFF).q


def upload_table(table):
    driver = PageDriver("cliff", gamma=1.0).send_control("share")
    assert f'data-limit="{get_max_table_bytes(CLIFF)}"' in driver.frame["sharing"]
    return driver.upload_file("open_table", json.dumps(table.tolist()))


def test_an_exact_table_is_optimal_with_the_grid_in_sight():
    driver = upload_table(EXACT)
    assert "the policy is optimal" in driver.get_text("status") and not driver.frame["sharing"]


def test_reset_returns_to_the_table_even_after_a_reload_or_an_algorithm_without_one():
    driver = upload_table(EXACT).send_control("step").reload_page()
    np.testing.assert_array_equal(driver.send_control("reset").run.q, EXACT)
    assert "without your table" in driver.send_control("algorithm", "dqn").get_text("notice")
    assert "DQN keeps no Q-table" in driver.send_control("share").frame["sharing"]
    np.testing.assert_array_equal(driver.send_control("algorithm", "sarsa").run.q, EXACT)
    assert "without your table" in driver.send_control("world", "book").get_text("notice")


def test_the_offer_of_another_order_ends_with_its_world():
    driver = upload_table(EXACT[..., ::-1])
    assert "reorder_table" in driver.send_control("share").frame["sharing"]
    assert "reorder_table" not in driver.send_control("world", "book").send_control("share").frame["sharing"]


def test_an_oversized_upload_names_the_limit_and_changes_nothing():
    driver = PageDriver("cliff").upload_file("open_table", b"0" * (get_max_table_bytes(CLIFF) + 1))
    assert "176 kB" in driver.get_text("notice") and not driver.run.changes
