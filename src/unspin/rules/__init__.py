"""Rules judge a record. Each is one file that defines `RULE`."""

from unspin.rules._shared.ranking import judge
from unspin.rules._shared.rule import all_rules, find_rule
from unspin.rules._shared.verdict import outcome, verdict

__all__ = ["all_rules", "find_rule", "judge", "outcome", "verdict"]
