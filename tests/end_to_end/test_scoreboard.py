"""A quick round of `./dev bench verdicts`: one program of each kind."""

import sys

from harness import BUILD, ROOT, if_present, simulator_only


@simulator_only
def test_programs_of_known_health_get_their_verdicts(vramtrace, monkeypatch):
    monkeypatch.setattr(
        sys, "path", [str(if_present(ROOT / "tests/verdicts", "the checkout")), *sys.path]
    )
    import scoreboard

    program = BUILD / "tests/verdicts/verdict_program"
    every_way = scoreboard.trials_of(program, first_seed=7, lengths=(200,))
    ways = len(scoreboard.WAYS)
    chosen = [every_way[kind * ways + kind % ways] for kind in range(len(every_way) // ways)]
    trials = [scoreboard.judge(vramtrace.program, program, each) for each in chosen]
    assert len(trials) > 100
    wrong = [each for each in trials if each.is_wrong]
    assert sum(each.leaks for each in wrong) <= 1, wrong
    assert sum(not each.leaks for each in wrong) == 0, wrong
    assert sum(each.status == scoreboard.UNDECIDED for each in trials) <= 3
