"""Finds the rules, so that adding one is adding one file."""

import functools
import importlib
import pkgutil

from unspin.errors import UnspinError
from unspin.rules.base import Rule


@functools.cache
def all_rules() -> tuple[Rule, ...]:
    package = importlib.import_module("unspin.rules")
    modules = (
        importlib.import_module(f"unspin.rules.{found.name}") for found in pkgutil.iter_modules(package.__path__)
    )
    return tuple(sorted((module.RULE for module in modules if hasattr(module, "RULE")), key=lambda rule: rule.name))


def find_rule(name: str) -> Rule:
    rules = {rule.name: rule for rule in all_rules()}
    if name not in rules:
        raise UnspinError(f"there is no rule named {name!r}; the rules are {', '.join(rules)}")
    return rules[name]
