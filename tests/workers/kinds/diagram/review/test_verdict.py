import pytest

from workyard.workers.kinds.diagram.review import action_for


@pytest.mark.parametrize(
    ("lowest", "highest", "action"),
    [
        (90, 100, "proceed"),
        (85, 89, "proceed_with_note"),
        (70, 84, "fix_and_retry"),
        (50, 69, "auto_simplify"),
        (30, 49, "partial_success"),
        (0, 29, "escalate"),
    ],
)
def test_each_band_of_scores_has_its_action(lowest, highest, action):
    assert action_for(lowest) == action_for(highest) == action
