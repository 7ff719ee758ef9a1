"""The short form of the soak."""

from bench.soak import soak


def test_a_short_soak_has_no_false_pass_no_double_turn_and_no_lost_record(tmp_path):
    found = soak(tmp_path, probes=120, seed=7, rate=0.06)
    assert (found["False passes"], found["Turns heard twice"], found["Records missing"]) == (0, 0, 0), found
    assert found["Statuses"].keys() >= {"pass", "fail", "error"}
