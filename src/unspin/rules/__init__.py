"""Rules judge a record. Each is one file that defines `RULE`."""

from unspin.rules._shared.ranking import judge, verdict
from unspin.rules._shared.rule import all_rules, find_rule

__all__ = ["all_rules", "find_rule", "judge", "verdict"]
