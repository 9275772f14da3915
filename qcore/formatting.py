"""Number formatting for messages."""


def format_significant(value: float, digits: int = 3) -> str:
    """Format `value` to `digits` significant digits, keeping every integer digit below 1e7."""
    text = f"{value:,.0f}" if 10**digits - 1 <= abs(value) < 1e7 else f"{value:.{digits}g}"
    return text.replace("inf", "∞").replace("-", "−")
