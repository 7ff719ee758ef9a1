"""The short form of the soak."""

from bench.simulation import FAULTS, simulate
from bench.soak import soak


def test_a_short_soak_has_no_false_pass_no_double_turn_and_no_lost_record(tmp_path):
    found = soak(tmp_path, probes=120, seed=7, rate=0.06)
    assert (found["False passes"], found["Turns heard twice"], found["Records missing"]) == (0, 0, 0), found
    assert found["Statuses"].keys() >= {"pass", "fail", "error"}


def test_a_short_simulation_of_late_writes_and_planted_bugs(tmp_path):
    found = simulate(tmp_path, count=120, seed=2)
    assert (found["Probes"], len(found["Planted bugs"])) == (120, 5)
    assert {name: found[name] for name in FAULTS} == dict.fromkeys(FAULTS, 0)
