"""Lines that a library prints about its own threading, which are no result of the program."""

THREADING_MESSAGES = (
    # LightGBM times two ways to share out its work, so which of these it prints follows the clock.
    r"\[LightGBM\] \[(?:Info|Warning)\] Auto-choosing (?:row|col)-wise multi-threading",
    r"(?:And if memory is not enough, y|Y)ou can set `force_(?:row|col)_wise=true`",
)
